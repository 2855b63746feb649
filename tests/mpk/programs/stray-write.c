// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into LuaJIT: makes one stray write to its code, says what came of
 * it, and exits. $STRAY_WRITE is `during`, for a write by another thread while
 * LuaJIT compiles, or `after`, for one by its own thread when it has finished.
 * That comes once LuaJIT has called mprotect() $STRAY_WRITE_DELAY times.
 */

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static sem_t is_due;
static pthread_t other;
static char *code, *newest_area;

static void end_with(const char *outcome)
{
	_exit(write(STDOUT_FILENO, outcome, strlen(outcome)) < 0);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	if (info->si_addr != code)
		end_with("something else faulted\n");
	end_with(info->si_code == SEGV_PKUERR ? "a protection key stopped the write\n" :
						"the page tables stopped the write\n");
}

static void write_to_the_code(void)
{
	/* Adding zero changes no byte. */
	asm volatile("lock addb $0, %0" : "+m"(*code));
	end_with("the write went through\n");
}

static void *write_when_due(void *unused)
{
	while (sem_wait(&is_due))
		;
	write_to_the_code();
	return NULL;
}

static void __attribute__((constructor)) start(void)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	if (sigaction(SIGSEGV, &action, NULL) || sem_init(&is_due, 0, 0) ||
	    pthread_create(&other, NULL, write_when_due, NULL))
		abort();
}

void *mmap64(void *hint, size_t size, int prot, int flags, int file, off64_t offset)
{
	typeof(mmap64) *next = dlsym(RTLD_NEXT, "mmap64");
	void *pages = next(hint, size, prot, flags, file, offset);

	if (hint)
		newest_area = pages;
	return pages;
}

int mprotect(void *address, size_t size, int prot)
{
	typeof(mprotect) *next = dlsym(RTLD_NEXT, "mprotect");
	int result = next(address, size, prot);
	static int calls;

	if (result || ++calls < atoi(getenv("STRAY_WRITE_DELAY")))
		return result;
	code = address;
	/* It patches older areas in the midst of compiling into the newest. */
	if (prot & PROT_EXEC && code == newest_area &&
	    !strcmp(getenv("STRAY_WRITE"), "after"))
		write_to_the_code();
	if (prot & PROT_WRITE && !strcmp(getenv("STRAY_WRITE"), "during")) {
		sem_post(&is_due);
		pthread_join(other, NULL);
	}
	return 0;
}
