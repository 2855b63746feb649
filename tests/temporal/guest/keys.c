// SPDX-License-Identifier: GPL-2.0
/*
 * keys [CASE]: under the pku method, a program has keys 0 to 11, and what it writes
 * for the others comes back but means nothing to the kernel. It needs the module
 * alias_probe. With no argument, it lists its cases.
 */

#define _GNU_SOURCE
#include <cpuid.h>
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define USER_KEYS	12
#define KERNEL_KEYS_SHIFT	(2 * USER_KEYS)
#define USER_MASK	((1U << KERNEL_KEYS_SHIFT) - 1)

#define XFEATURE_PKRU	9
#define XSAVE_HEADER	512
#define XSAVE_BYTES	16384

/* The kernel's keys all open, all closed, unreadable and unwritable. Key 0 stays open. */
static const uint32_t attempts[] = { 0x00555504, 0xff555510, 0x55aaaa00, 0xaa000000, 0 };

#define ATTEMPTS	((int)(sizeof(attempts) / sizeof(uint32_t)))

static void expect_at(bool holds, const char *text, int line)
{
	if (!holds)
		err(1, "line %d: %s", line, text);
}

#define expect(condition) expect_at(condition, #condition, __LINE__)

static uint32_t read_pkru(void)
{
	uint32_t pkru;

	asm volatile("rdpkru" : "=a" (pkru) : "c" (0) : "rdx");
	return pkru;
}

static void by_wrpkru(uint32_t pkru)
{
	asm volatile("wrpkru" : : "a" (pkru), "c" (0), "d" (0) : "memory");
}

struct probe {
	int live, stale;
	uint32_t pkru;
	char *address;
};

static struct probe probe_kernel(void)
{
	FILE *file = fopen("/sys/kernel/debug/alias_probe/state", "r");
	struct probe seen;

	expect(file);
	expect(fscanf(file, "live %d stale %d pkru %x address %p", &seen.live, &seen.stale,
		      &seen.pkru, (void **)&seen.address) == 4);
	fclose(file);
	return seen;
}

/* @pkru has just been set. Which of the kernel's keys are closed changes with each rotation. */
static void expect_only_the_users_part_to_count(uint32_t pkru)
{
	for (int slept = 0; slept < 2; slept++) {
		struct probe kernel = probe_kernel();
		uint32_t rights = kernel.pkru >> KERNEL_KEYS_SHIFT;

		expect(kernel.live && !kernel.stale);
		expect(rights != 0 && rights != 0xff);
		expect((kernel.pkru & USER_MASK) == (pkru & USER_MASK));
		expect(read_pkru() == pkru);
		usleep(2000);
	}
}

static void put_in_xsave_area(char *area, uint32_t pkru)
{
	unsigned int size, offset, unused;

	__cpuid_count(0xd, XFEATURE_PKRU, size, offset, unused, unused);
	expect(offset && offset + size <= XSAVE_BYTES);
	memcpy(area + offset, &pkru, sizeof(pkru));
	area[XSAVE_HEADER + XFEATURE_PKRU / 8] |= 1 << XFEATURE_PKRU % 8;
}

static void by_xrstor(uint32_t pkru)
{
	static _Alignas(64) char area[XSAVE_BYTES];

	put_in_xsave_area(area, pkru);
	asm volatile("xrstor %0" : : "m" (area), "a" (1 << XFEATURE_PKRU), "d" (0) : "memory");
}

static uint32_t for_the_frame;

static void edit_frame(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	(void)info;
	put_in_xsave_area((char *)((ucontext_t *)context)->uc_mcontext.fpregs, for_the_frame);
}

static void by_signal_frame(uint32_t pkru)
{
	struct sigaction action = { .sa_sigaction = edit_frame, .sa_flags = SA_SIGINFO };

	for_the_frame = pkru;
	expect(!sigaction(SIGUSR1, &action, NULL) && !kill(getpid(), SIGUSR1));
}

static void try_each(void (*set)(uint32_t pkru))
{
	for (int i = 0; i < ATTEMPTS; i++) {
		set(attempts[i]);
		expect_only_the_users_part_to_count(attempts[i]);
	}
}

static void with_wrpkru(void)
{
	try_each(by_wrpkru);
}

static void with_xrstor(void)
{
	try_each(by_xrstor);
}

static void with_signal_frame(void)
{
	try_each(by_signal_frame);
}

/* The tracer knows the order of the attempts. */
static void by_tracer(uint32_t pkru)
{
	(void)pkru;
	raise(SIGSTOP);
}

static void with_ptrace(void)
{
	static char area[XSAVE_BYTES];
	pid_t child = fork();
	int status;

	if (!child) {
		expect(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		try_each(by_tracer);
		_exit(0);
	}
	for (int i = 0; i < ATTEMPTS; i++) {
		struct iovec state = { area, sizeof(area) };

		expect(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
		expect(!ptrace(PTRACE_GETREGSET, child, NT_X86_XSTATE, &state));
		put_in_xsave_area(area, attempts[i]);
		expect(!ptrace(PTRACE_SETREGSET, child, NT_X86_XSTATE, &state));
		expect(!ptrace(PTRACE_CONT, child, NULL, NULL));
	}
	expect(waitpid(child, &status, 0) == child && status == 0);
}

static sigjmp_buf after_fault;

static void on_fault(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	(void)context;
	siglongjmp(after_fault, info->si_code);
}

/* The si_code of the fault, or 0. A fault leaves PKRU as a signal handler gets it. */
static int fault_of_read(const char *address)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	int code;

	expect(!sigaction(SIGSEGV, &action, NULL));
	code = sigsetjmp(after_fault, 1);
	if (!code)
		asm volatile("cmpb $0, %0" : : "m" (*address) : "cc");
	return code;
}

static void user_keys(void)
{
	const int access = PROT_READ | PROT_WRITE;
	char *page = mmap(NULL, 4096, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int zeros = open("/dev/zero", O_RDONLY);

	expect(page != MAP_FAILED && zeros >= 0);
	for (int key = 1; key < USER_KEYS; key++) {
		expect(pkey_alloc(0, 0) == key && !pkey_mprotect(page, 4096, access, key));
		expect(read(zeros, page, 1) == 1 && !fault_of_read(page));

		expect(!pkey_set(key, PKEY_DISABLE_WRITE) && !fault_of_read(page));
		expect(read(zeros, page, 1) < 0 && errno == EFAULT);

		expect(!pkey_set(key, PKEY_DISABLE_ACCESS));
		expect(fault_of_read(page) == SEGV_PKUERR);
	}
	expect(pkey_alloc(0, 0) < 0 && errno == ENOSPC);
	for (int key = USER_KEYS; key < 16; key++) {
		expect(pkey_mprotect(page, 4096, access, key) && errno == EINVAL);
		expect(pkey_free(key) && errno == EINVAL);
	}
}

/* Aliases are user pages, so only PTI and access_ok() keep a program from them. */
static void object_is_out_of_reach(void)
{
	const char *object = probe_kernel().address;
	int ends[2];

	by_wrpkru(0);
	expect(!pipe(ends) && write(ends[1], object, 1) < 0 && errno == EFAULT);
	expect(fault_of_read(object));
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "user-keys", user_keys },
	{ "wrpkru", with_wrpkru },
	{ "xrstor", with_xrstor },
	{ "signal-frame", with_signal_frame },
	{ "ptrace", with_ptrace },
	{ "object-is-out-of-reach", object_is_out_of_reach },
	{}
};

int main(int argc, char **argv)
{
	for (int i = 0; cases[i].name; i++) {
		if (argc == 1) {
			puts(cases[i].name);
		} else if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	}
	if (argc > 1)
		errx(2, "there is no case `%s`", argv[1]);
	return 0;
}
