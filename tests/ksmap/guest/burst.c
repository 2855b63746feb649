// SPDX-License-Identifier: GPL-2.0
/*
 * burst credentials|tasks COUNT CGROUP_PROCS: joins that cgroup, makes so many with as little
 * else as it can, prints a line, and holds them until it is killed.
 */

#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cases.h"

#define PERSONALITIES_IN_RING 50000
#define STACK_BYTES	32768L
#define THREAD		(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)

/* A ring's table of personalities is charged to nobody. */
static void make_credentials(int count)
{
	int file = -1;

	expect(!setfsuid(USER));
	for (int i = 0; i < count; i++) {
		struct io_uring_params ring = {};

		if (i % PERSONALITIES_IN_RING == 0)
			file = syscall(SYS_io_uring_setup, 1, &ring);
		expect(setfsuid(USER + i + 1) == USER + i);
		expect(syscall(SYS_io_uring_register, file, IORING_REGISTER_PERSONALITY, 0, 0) > 0);
	}
}

static int sleep_until_killed(void *unused)
{
	(void)unused;
	return syscall(SYS_pause);
}

/* Their stacks share one mapping, which those of pthreads would not. */
static void make_tasks(int count)
{
	char *stacks = mmap(NULL, count * STACK_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	expect(stacks != MAP_FAILED);
	for (int i = 1; i <= count; i++)
		expect(clone(sleep_until_killed, stacks + i * STACK_BYTES, THREAD, NULL) > 0);
}

int main(int argc, char **argv)
{
	expect(argc == 4 && write(open(argv[3], O_WRONLY), "0", 1) == 1);
	if (!strcmp(argv[1], "credentials"))
		make_credentials(atoi(argv[2]));
	else if (!strcmp(argv[1], "tasks"))
		make_tasks(atoi(argv[2]));
	else
		errx(2, "there is no burst of `%s`", argv[1]);
	expect(write(STDOUT_FILENO, "\n", 1) == 1);
	return sleep_until_killed(NULL);
}
