// SPDX-License-Identifier: GPL-2.0
/* Coroutines, generated code and alternate stacks, through which no unwinder finds its way. */

#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "harness.h"

#define STACK (16 * PAGE)
#define PAINT 0xa5

typedef void (*job)(void);

static char *pages;
static atomic_int stage;

/* With a guard page below. */
static char *new_stack(size_t size)
{
	char *guard = mmap(NULL, PAGE + size, RW, ANONYMOUS, -1, 0);

	OK(mprotect(guard, PAGE, NONE));
	return guard + PAGE;
}

static void use_an_alternate_stack(size_t size)
{
	OK(sigaltstack(&(stack_t){ .ss_sp = new_stack(size), .ss_size = size }, NULL));
}

static void run_on_stack(char *stack, size_t size, job body)
{
	ucontext_t caller, coroutine;

	OK(getcontext(&coroutine));
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, body, 0);
	OK(swapcontext(&caller, &coroutine));
}

static void in_a_coroutine(job body)
{
	run_on_stack(new_stack(STACK), STACK, body);
}

static void below_generated_code(job body)
{
	/* push %rax; call *%rdi; pop %rax; ret */
	static const unsigned char code[] = { 0x50, 0xff, 0xd7, 0x58, 0xc3 };
	void *copy = memcpy(new_stack(PAGE), code, sizeof(code));

	OK(mprotect(copy, PAGE, R | PROT_EXEC));
	((void (*)(job))copy)(body);
}

static void directly(job body)
{
	body();
}

/* A thread that runs a body in some place. */
struct visit {
	void (*place)(job body);
	job body;
};

static void *pay_visit(void *argument)
{
	struct visit *visit = argument;

	visit->place(visit->body);
	return NULL;
}

static void meet_the_other_thread(void)
{
	stage = 1;
	await(&stage, 2);
}

static void meanwhile(struct visit visit, job change)
{
	stage = 0;
	pthread_t thread = spawn(pay_visit, &visit);

	await(&stage, 1);
	change();
	stage = 2;
	OK(pthread_join(thread, NULL));
}

static void start_with_a_readable_group(void)
{
	start_with(-1, 1);
	pages = new_group(1, LARGE);
	OK(mpk_mprotect(1, R));
	CHECK(key_of(pages));
}

static void follow_and_then_lead(void)
{
	meet_the_other_thread();
	CHECK(access_to(pages) == R);
	cycle_keys(10, 2);
	OK(mpk_begin(1, RW));
	CHECK(access_to(pages) == RW);
	OK(mpk_end(1));
	CHECK(access_to(pages) == R);
}

TEST(an_older_thread_may_be_in_a_coroutine)
{
	need_keys();
	meanwhile((struct visit){ in_a_coroutine, follow_and_then_lead },
		  start_with_a_readable_group);
}

TEST(an_older_thread_may_be_below_generated_code)
{
	need_keys();
	meanwhile((struct visit){ below_generated_code, follow_and_then_lead },
		  start_with_a_readable_group);
}

static sigjmp_buf escape;

static void jump_out(int number)
{
	siglongjmp(escape, 1);
}

static void take_a_trap_and_open_groups(void)
{
	signal(SIGUSR1, jump_out);
	if (!sigsetjmp(escape, 1))
		raise(SIGUSR1);
	cycle_keys(10, 2);
}

TEST(a_coroutine_may_jump_out_of_a_handler)
{
	start();
	in_a_coroutine(take_a_trap_and_open_groups);
}

enum { TINY = 512 };
static char *painted;

static void spin(void)
{
	stage = 1;
	while (stage != 2)
		;
}

static void on_a_tiny_stack(job body)
{
	use_an_alternate_stack(getauxval(AT_MINSIGSTKSZ) + 1024);
	run_on_stack(painted + STACK - TINY, TINY, body);
}

static void start_and_set_uid(void)
{
	/* Whether or not this succeeds, nothing may be overwritten. */
	int failed = mpk_init(-1);

	OK(setuid(getuid()));
	for (size_t i = 0; i < STACK - TINY; i++)
		CHECK(painted[i] == (char)PAINT);
	CHECK(!failed);
	cycle_keys(0, 2);
}

TEST(no_signal_lands_on_a_tiny_stack)
{
	need_keys();
	painted = memset(new_stack(STACK), PAINT, STACK);
	meanwhile((struct visit){ on_a_tiny_stack, spin }, start_and_set_uid);
	for (size_t i = 0; i < STACK - TINY; i++)
		CHECK(painted[i] == (char)PAINT);
}

static struct visit in_the_handler;

static void handle(int number)
{
	pay_visit(&in_the_handler);
}

static void take_a_signal(void)
{
	signal(SIGUSR1, handle);
	raise(SIGUSR1);
}

static void write_until_a_signal(void)
{
	CHECK(access_to(pages) == RW);
	OK(mpk_begin(2, RW));
	take_a_signal();
	/* It has the change that it missed, and what it had opened. */
	CHECK(access_to(pages) == R && access_to(pages + LARGE) == RW);
	OK(mpk_end(2));
}

static void make_read_only(void)
{
	OK(mpk_mprotect(1, R));
	CHECK(key_of(pages));
}

static void make_two_groups(void)
{
	start();
	pages = mmap(NULL, LARGE + PAGE, NONE, ANONYMOUS, -1, 0);
	OK(munmap(pages, LARGE + PAGE));
	CHECK(mpk_mmap(1, pages, LARGE, RW, ANONYMOUS, -1, 0) == pages);
	CHECK(mpk_mmap(2, pages + LARGE, PAGE, RW, ANONYMOUS, -1, 0) == pages + LARGE);
}

/* A thread in one place takes a signal, whose handler goes on to another. */
static void expect_a_change_to_outlast(void (*thread)(job), void (*handler)(job))
{
	OK(mpk_mprotect(1, RW));
	in_the_handler = (struct visit){ handler, meet_the_other_thread };
	meanwhile((struct visit){ thread, write_until_a_signal }, make_read_only);

	/* The same if the handler makes the change itself. */
	OK(mpk_mprotect(1, RW));
	in_the_handler.body = make_read_only;
	thread(write_until_a_signal);
}

static job nested_body;

static void handle_nested(int number)
{
	nested_body();
}

static void in_a_handler_on_an_alternate_stack(job body)
{
	struct sigaction action = { .sa_handler = handle_nested, .sa_flags = SA_ONSTACK };

	nested_body = body;
	use_an_alternate_stack(STACK);
	OK(sigaction(SIGUSR2, &action, NULL));
	raise(SIGUSR2);
}

static void far_down_the_stack(job body)
{
	char ballast[2 << 20];

	asm volatile("" : : "r"(ballast) : "memory");
	body();
	asm volatile("" : : "r"(ballast) : "memory");
}

TEST(a_change_outlasts_a_handler_in_a_coroutine)
{
	make_two_groups();
	expect_a_change_to_outlast(in_a_coroutine, directly);
	expect_a_change_to_outlast(in_a_coroutine, in_a_handler_on_an_alternate_stack);
}

TEST(a_change_outlasts_a_handler_wherever_that_goes)
{
	make_two_groups();
	expect_a_change_to_outlast(directly, below_generated_code);
	expect_a_change_to_outlast(directly, in_a_coroutine);
	expect_a_change_to_outlast(directly, far_down_the_stack);
}

TEST(a_change_outlasts_a_handler_in_a_sandbox)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	make_two_groups();
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }));
	expect_a_change_to_outlast(directly, below_generated_code);
}

static void be_in_a_handler_with_every_key_open(void)
{
	for (int key = 1; key < 16; key++)
		OK(pkey_set(key, 0));
	in_the_handler = (struct visit){ below_generated_code, meet_the_other_thread };
	take_a_signal();
	CHECK(access_to(pages) == R);
}

TEST(an_older_thread_may_be_in_a_handler)
{
	need_keys();
	meanwhile((struct visit){ in_a_coroutine, be_in_a_handler_with_every_key_open },
		  start_with_a_readable_group);
}

static void compare_backtraces(void)
{
	void *before[32], *after[32];
	int depth = backtrace(before, 32);

	make_read_only();
	CHECK(backtrace(after, 32) == depth && after[depth - 1] == before[depth - 1]);
}

TEST(a_handler_can_be_unwound_after_a_change)
{
	make_two_groups();
	OK(mpk_mprotect(1, RW));
	in_the_handler = (struct visit){ directly, compare_backtraces };
	write_until_a_signal();
}

static ucontext_t *dead_context;

static void note_the_context(int number, siginfo_t *info, void *context)
{
	dead_context = context;
}

static void leave_a_frame_behind(void)
{
	struct sigaction action = { .sa_sigaction = note_the_context, .sa_flags = SA_SIGINFO };

	OK(sigaction(SIGUSR1, &action, NULL));
	raise(SIGUSR1);
}

static void below_a_dead_frame(job body)
{
	static char before[2 * PAGE];
	char *stack = new_stack(2 * STACK);

	run_on_stack(stack + STACK, STACK, leave_a_frame_behind);
	/* Variables have since taken the place of its registers, PKRU among them. */
	char *variables = (char *)dead_context->uc_mcontext.fpregs + 512;
	size_t size = stack + 2 * STACK - variables;

	size = size < sizeof(before) ? size : sizeof(before);
	memcpy(before, memset(variables, PAINT, size), size);
	run_on_stack(stack, STACK, body);
	OK(memcmp(before, variables, size));
}

TEST(variables_in_the_remains_of_a_frame_are_left_alone)
{
	need_keys();
	meanwhile((struct visit){ below_a_dead_frame, follow_and_then_lead },
		  start_with_a_readable_group);
}
