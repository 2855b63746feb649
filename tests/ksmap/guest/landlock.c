// SPDX-License-Identifier: GPL-2.0
/*
 * A Landlock domain follows a process through each way in which it gets new credentials.
 * Each case starts as root, beside the file "secret".
 */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <linux/landlock.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static void forbid(__u64 access)
{
	struct landlock_ruleset_attr attributes = { .handled_access_fs = access };
	int ruleset = syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0);

	expect(ruleset >= 0 && !syscall(SYS_landlock_restrict_self, ruleset, 0));
	close(ruleset);
}

static bool is_denied(const char *path, int flags)
{
	int file = open(path, flags);

	expect(file >= 0 ? !close(file) : errno == EACCES);
	return file < 0;
}

static void expect_confined(void)
{
	expect(is_denied(".", O_RDONLY));
}

static void confine(void)
{
	expect(!is_denied(".", O_RDONLY));
	forbid(LANDLOCK_ACCESS_FS_READ_DIR);
	expect_confined();
}

static void run_child(void (*work)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		work();
		_exit(0);
	}
	expect(child > 0 && waitpid(child, &status, 0) == child && !status);
}

static void over_fork(void)
{
	confine();
	run_child(expect_confined);
}

static void over_exec(void)
{
	confine();
	execl("/proc/self/exe", "landlock", "confined", NULL);
	err(1, "exec");
}

static void over_setuid(void)
{
	confine();
	expect(!setresuid(USER, USER, USER));
	expect_confined();
}

static void forbid_writing_too(void)
{
	forbid(LANDLOCK_ACCESS_FS_WRITE_FILE);
	expect(is_denied("secret", O_WRONLY));
	expect_confined();
}

static void nested(void)
{
	confine();
	run_child(forbid_writing_too);
	expect(!is_denied("secret", O_WRONLY));
	expect_confined();
}

static long session_keyring(void)
{
	return syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_SESSION_KEYRING, 0);
}

static void join_new_session(void)
{
	expect(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) > 0);
}

static void give_parent_a_session(void)
{
	join_new_session();
	expect(!syscall(SYS_keyctl, KEYCTL_SESSION_TO_PARENT));
}

/* The one way to credentials that start blank, and not as a copy. */
static void over_new_session(void)
{
	long before;

	join_new_session();
	before = session_keyring();
	confine();
	run_child(give_parent_a_session);
	expect(session_keyring() != before);
	expect_confined();
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "restricts", confine },
	{ "over-fork", over_fork },
	{ "over-exec", over_exec },
	{ "over-setuid", over_setuid },
	{ "over-new-session", over_new_session },
	{ "nested", nested },
};

int main(int argc, char **argv)
{
	bool lists;

	expect(argc == 2);
	if (!strcmp(argv[1], "confined")) {
		expect_confined();
		return 0;
	}
	lists = !strcmp(argv[1], "list");
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		if (lists) {
			puts(cases[i].name);
		} else if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	}
	return !lists;
}
