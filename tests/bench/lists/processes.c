// SPDX-License-Identifier: GPL-2.0
/* Rows that lean on anon_vma chains, the binary formats and the names of keyrings. */

#include <linux/keyctl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../syscalls/rows.h"

#define PAGE	4096
#define MANY	64

static char *area;
static char last_name[32];

static char *map_written(size_t pages)
{
	char *start = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(start != MAP_FAILED);
	*start = 1;
	return start;
}

static void map_and_unmap(void)
{
	CHECK(munmap(map_written(1), PAGE) == 0);
}

static void map_area(int pages)
{
	area = map_written(pages);
}

static void split_and_merge(void)
{
	CHECK(mprotect(area + PAGE, PAGE, PROT_READ) == 0);
	CHECK(mprotect(area + PAGE, PAGE, PROT_READ | PROT_WRITE) == 0);
}

/* Neighbours that differ in their protection stay apart. */
static void map_areas(int count)
{
	map_area(count);
	for (int i = 1; i < count; i += 2)
		CHECK(mprotect(area + i * PAGE, PAGE, PROT_READ) == 0);
}

static void run_child(const char *program)
{
	pid_t child = fork();
	int status;

	CHECK(child >= 0);
	if (child == 0) {
		if (program)
			CHECK(execl(program, program, NULL) == 0);
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void fork_exit(void)
{
	run_child(NULL);
}

static void fork_exec(void)
{
	run_child("/bin/true");
}

static void make_keyrings(int count)
{
	for (int i = 0; i < count; i++) {
		long keyring;

		snprintf(last_name, sizeof(last_name), "lists-%d-%d", getpid(), i);
		keyring = syscall(SYS_add_key, "keyring", last_name, NULL, 0,
				  KEY_SPEC_PROCESS_KEYRING);
		/* Everything, for its possessor and its owner. */
		CHECK(syscall(SYS_keyctl, KEYCTL_SETPERM, keyring, 0x3f3f0000) == 0);
	}
}

static void join_keyring(void)
{
	CHECK(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, last_name) >= 0);
}

const struct row process_rows[] = {
	{ "anon_map", 1000, map_and_unmap, NULL, 0 },
	{ "anon_split", 1000, split_and_merge, map_area, 3 },
	{ "anon_fork", 100, fork_exit, map_areas, MANY },
	{ "exec", 40, fork_exec, NULL, 0 },
	{ "keyring_join", 1000, join_keyring, make_keyrings, MANY },
	{}
};
