// SPDX-License-Identifier: GPL-2.0
/*
 * stepped pkey_set|return
 *
 * Stops a thread after each instruction in turn of pkey_set(), or of the way
 * back from a handler, and closes a group just then. It must stay closed.
 */

#include <dlfcn.h>
#include <err.h>
#include <mpk.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "reach.h"

#define RW (PROT_READ | PROT_WRITE)
/* So that a stock kernel changes the key, and not the page tables. */
#define LARGE (16UL << 20)
#define TRAP_FLAG 0x100
#define LIBRARYS_SIGNAL (1UL << 32)

#define LOOK_UP(library, name) ((typeof(&name))dlsym(library, #name))

static typeof(&mpk_mprotect) protect;
static typeof(&pkey_set) found_before, found_after;
static char *pages;
static int own_key, steps_left;
/* The change comes when the trap's handler has returned, and not within it. */
static bool afterwards;
static atomic_bool stopped, closed;
static int requests[2];

static __always_inline void set_trap_flag(unsigned long flag)
{
	/* The compiler may have put variables just below the stack pointer. */
	asm volatile("lea -128(%%rsp), %%rsp; pushfq; andq %0, (%%rsp); orq %1, (%%rsp);"
		     "popfq; lea 128(%%rsp), %%rsp"
		     : : "i"(~TRAP_FLAG), "r"(flag) : "memory", "cc");
}

static void *close_on_request(void *unused)
{
	char request;

	while (read(requests[0], &request, 1) == 1) {
		if (protect(1, PROT_NONE))
			err(1, "mpk_mprotect");
		closed = true;
	}
	return NULL;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	unsigned long blocked = afterwards ? LIBRARYS_SIGNAL : 0, pending = 0;

	if (steps_left--)
		return;
	registers[REG_EFL] &= ~TRAP_FLAG;
	stopped = true;
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, NULL, sizeof(blocked));
	if (write(requests[1], "", 1) != 1)
		abort();
	while (!closed && !(pending & blocked)) {
		usleep(100);
		syscall(SYS_rt_sigpending, &pending, sizeof(pending));
	}
}

static void call_by_name(void)
{
	set_trap_flag(TRAP_FLAG);
	pkey_set(own_key, PKEY_DISABLE_WRITE);
	set_trap_flag(0);
}

static void call_as_found_before(void)
{
	set_trap_flag(TRAP_FLAG);
	found_before(own_key, PKEY_DISABLE_WRITE);
	set_trap_flag(0);
}

static void call_as_found_after(void)
{
	set_trap_flag(TRAP_FLAG);
	found_after(own_key, PKEY_DISABLE_WRITE);
	set_trap_flag(0);
}

/* sigreturn ends the stepping. */
static void step_out(int number)
{
	set_trap_flag(TRAP_FLAG);
}

static void return_from_a_handler(void)
{
	pkey_set(own_key, PKEY_DISABLE_WRITE);
	raise(SIGUSR1);
}

/* Returns false if the subject has fewer steps. */
static bool close_at(int step, const char *name, void (*subject)(void))
{
	if (pkey_set(own_key, 0) || protect(1, RW) || reach(pages) != RW)
		errx(1, "%s: the group does not open", name);
	steps_left = step;
	stopped = closed = false;
	subject();
	if (!stopped)
		return false;
	while (!closed)
		usleep(100);
	if (reach(pages) != PROT_NONE)
		errx(1, "%s undid a change at step %d", name, step);
	if (pkey_get(own_key) != PKEY_DISABLE_WRITE)
		errx(1, "%s lost its own change at step %d", name, step);
	return true;
}

static void close_at_each_step(const char *name, void (*subject)(void))
{
	for (int pass = 0; pass < 2; pass++) {
		int step = 0;

		afterwards = pass;
		while (close_at(step, name, subject))
			step++;
		if (step < 2)
			errx(1, "%s was not stepped", name);
	}
}

static void start_library(void)
{
	void *library = dlopen("libmpk.so.1", RTLD_NOW);

	if (!library)
		errx(1, "%s", dlerror());
	protect = LOOK_UP(library, mpk_mprotect);
	if (LOOK_UP(library, mpk_init)(-1))
		err(1, "mpk_init");
	if (getenv("MPK_EXPECT_HELPER") &&
	    LOOK_UP(library, mpk_query)(MPK_QUERY_BACKEND) != MPK_BACKEND_HELPER)
		errx(1, "the helper is not used");
	pages = LOOK_UP(library, mpk_mmap)(1, NULL, LARGE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		err(1, "mpk_mmap");
}

int main(int argc, char **argv)
{
	struct sigaction trap = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };
	pthread_t closer;

	if (argc != 2)
		errx(2, "usage: stepped pkey_set|return");
	alarm(60);
	own_key = pkey_alloc(0, 0);
	/* As V8 does. */
	found_before = LOOK_UP(RTLD_DEFAULT, pkey_set);
	start_library();
	found_after = LOOK_UP(RTLD_DEFAULT, pkey_set);
	signal(SIGUSR1, step_out);
	if (own_key < 0 || sigaction(SIGTRAP, &trap, NULL) || pipe(requests) ||
	    pthread_create(&closer, NULL, close_on_request, NULL))
		err(1, "cannot prepare");

	if (!strcmp(argv[1], "return")) {
		close_at_each_step("the return", return_from_a_handler);
		return 0;
	}
	close_at_each_step("pkey_set", call_by_name);
	close_at_each_step("pkey_set from an earlier dlsym", call_as_found_before);
	close_at_each_step("pkey_set from a later dlsym", call_as_found_after);
	return 0;
}
