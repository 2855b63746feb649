// SPDX-License-Identifier: GPL-2.0
/* Rows that share or change credentials. Each starts as root. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../syscalls/rows.h"

#define USER		1000
#define GROUP_COUNT	8
#define SECRET		"/tmp/secret"

static struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
static struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];

static void *return_at_once(void *argument)
{
	return argument;
}

static void run_thread(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, return_at_once, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

static void change_euid(void)
{
	CHECK(seteuid(USER) == 0);
	CHECK(seteuid(0) == 0);
}

/* It returns the old ID, even if it fails. */
static void change_fsuid(void)
{
	CHECK(setfsuid(USER) == 0);
	CHECK(setfsuid(0) == USER);
}

/* Two lists take turns, so that each call changes something. */
static void change_groups(void)
{
	static const gid_t groups[GROUP_COUNT + 1] = { 24, 4, 27, 100, 30, 46, 20, 110, 25 };
	static int first;

	first = !first;
	CHECK(setgroups(GROUP_COUNT, groups + first) == 0);
}

static void get_capabilities(int unused)
{
	(void)unused;
	CHECK(syscall(SYS_capget, &header, capabilities) == 0);
}

static void change_capabilities(void)
{
	capabilities[0].effective ^= CAP_TO_MASK(CAP_CHOWN);
	CHECK(syscall(SYS_capset, &header, capabilities) == 0);
}

static void make_secret_and_part_ids(int unused)
{
	int file = open(SECRET, O_CREAT | O_WRONLY, 0600);

	(void)unused;
	CHECK(file >= 0 && close(file) == 0);
	CHECK(setresuid(USER, 0, 0) == 0);
	CHECK(access(SECRET, R_OK) < 0 && errno == EACCES);
}

static void access_as_real_user(void)
{
	CHECK(access(SECRET, F_OK) == 0);
}

static void unshare_in_child(void)
{
	pid_t child = fork();
	int status;

	CHECK(child >= 0);
	if (child == 0) {
		CHECK(unshare(CLONE_NEWUSER) == 0);
		_exit(EXIT_SUCCESS);
	}
	CHECK(waitpid(child, &status, 0) == child);
	CHECK(status == 0);
}

const struct row credential_rows[] = {
	{ "thread", 1500, run_thread, NULL, 0 },
	{ "seteuid", 6000, change_euid, NULL, 0 },
	{ "setfsuid", 6000, change_fsuid, NULL, 0 },
	{ "setgroups", 8000, change_groups, NULL, 0 },
	{ "capset", 12000, change_capabilities, get_capabilities, 0 },
	{ "access", 8000, access_as_real_user, make_secret_and_part_ids, 0 },
	{ "user_namespace", 400, unshare_in_child, NULL, 0 },
	{ 0 }
};
