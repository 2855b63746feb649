// SPDX-License-Identifier: GPL-2.0

// Goroutines whose threads are older than the library follow its changes, make their own, and find
// their small stacks intact.
package main

/*
#cgo LDFLAGS: -lmpk
#include <mpk.h>
#include "../reach.h"

static void *new_group(int id, size_t size)
{
	void *pages = mpk_mmap(id, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return pages == MAP_FAILED ? NULL : pages;
}
*/
import "C"

import (
	"log"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"
)

const (
	readWrite = C.PROT_READ | C.PROT_WRITE
	// So that a stock kernel changes the key, and not the page tables.
	large = 16 << 20
	// More than there are keys.
	groups = 18
)

func check(holds bool, what string) {
	if !holds {
		log.Fatalf("not true: %s (libmpk: %s)", what, C.GoString(C.mpk_last_error()))
	}
}

// A thread runs what it is handed. A busy one waits in Go code, on its goroutine's stack.
type thread struct {
	jobs chan func()
	done chan struct{}
}

func newThread(busy bool) thread {
	it := thread{make(chan func(), 1), make(chan struct{})}
	go func() {
		runtime.LockOSThread()
		for {
			if busy {
				for len(it.jobs) == 0 {
					atomic.AddUint64(&spins, 1)
				}
			}
			(<-it.jobs)()
			it.done <- struct{}{}
		}
	}()
	it.run(func() {})
	return it
}

var spins uint64

func (it thread) run(job func()) {
	it.jobs <- job
	<-it.done
}

// Parks goroutines with a pattern on their stacks, which lie next to those of the busy ones.
func watchStacks(count int, wake chan struct{}, checked *sync.WaitGroup) {
	var parked sync.WaitGroup
	parked.Add(count)
	checked.Add(count)
	for i := 0; i < count; i++ {
		go func() {
			var pattern [64]uint64
			for place := range pattern {
				pattern[place] = ^uint64(place)
			}
			parked.Done()
			<-wake
			for place, word := range pattern {
				check(word == ^uint64(place), "a parked goroutine's stack is intact")
			}
			checked.Done()
		}()
	}
	parked.Wait()
}

func main() {
	runtime.GOMAXPROCS(4)
	runtime.LockOSThread()
	var checked sync.WaitGroup
	wake := make(chan struct{})
	watchStacks(50, wake, &checked)
	threads := []thread{newThread(true), newThread(false), newThread(false)}
	watchStacks(50, wake, &checked)

	check(C.mpk_init(-1) == 0, "mpk_init")
	expect := func(pages unsafe.Pointer, rights C.int, except int) {
		for number, it := range threads {
			if number != except {
				it.run(func() { check(C.reach(pages) == rights, "a thread has the common rights") })
			}
		}
	}
	shared := C.new_group(groups, large)
	for _, rights := range []C.int{readWrite, C.PROT_READ, C.PROT_NONE} {
		check(C.mpk_mprotect(groups, rights) == 0, "mpk_mprotect")
		expect(shared, rights, -1)
	}

	for id := C.int(0); id < groups; id++ {
		opener := int(id) % len(threads)
		pages := C.new_group(id, 4096)
		threads[opener].run(func() {
			check(C.mpk_begin(id, readWrite) == 0 && C.reach(pages) == readWrite, "mpk_begin")
		})
		expect(pages, C.PROT_NONE, opener)
		threads[opener].run(func() {
			check(C.mpk_end(id) == 0 && C.reach(pages) == C.PROT_NONE, "mpk_end")
		})
	}
	check(C.mpk_query(C.MPK_QUERY_EVICTIONS) > 0, "keys were reused")

	// With cgo, this is glibc's, which sends the signal that the library shares.
	check(syscall.Setuid(syscall.Getuid()) == nil, "setuid")
	runtime.GC()
	close(wake)
	checked.Wait()
}
