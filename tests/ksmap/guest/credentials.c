// SPDX-License-Identifier: GPL-2.0
/* Each way in which a process changes its credentials has its effect, and no other. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cases.h"

void become_user(void)
{
	expect(!setgroups(0, NULL) && !setresgid(USER, USER, USER));
	expect(!setresuid(USER, USER, USER));
}

bool can_read_secret(void)
{
	int file = open("secret", O_RDONLY);

	return file >= 0 && !close(file);
}

bool in_child(void (*work)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		work();
		_exit(0);
	}
	return waitpid(child, &status, 0) == child && !status;
}

static void read_by_copy(void)
{
	become_user();
	execl("./copy", "copy", "read-secret", NULL);
	err(1, "exec");
}

static void copy_self(mode_t mode)
{
	expect(!system("rm -f copy && cp credentials copy") && !chmod("copy", mode));
}

static void dropping_privileges(void)
{
	pid_t parent = getppid();

	expect(can_read_secret() && !kill(parent, 0));
	become_user();
	expect(!can_read_secret() && kill(parent, 0) && ptrace(PTRACE_SEIZE, parent, 0, 0));
	expect(sethostname("x", 1) && setuid(0) && getuid() == USER);
}

static void setuid_program(void)
{
	copy_self(0755);
	expect(!in_child(read_by_copy));
	copy_self(04755);
	expect(in_child(read_by_copy));
}

static void file_capability(void)
{
	struct vfs_cap_data caps = {
		.magic_etc = VFS_CAP_REVISION_2 | VFS_CAP_FLAGS_EFFECTIVE,
		.data[0].permitted = 1 << CAP_DAC_READ_SEARCH,
	};

	copy_self(0755);
	expect(!setxattr("copy", "security.capability", &caps, sizeof(caps), 0));
	expect(in_child(read_by_copy));
	expect(!prctl(PR_CAPBSET_DROP, CAP_DAC_READ_SEARCH) && !in_child(read_by_copy));
}

static void ambient_capability(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = {
		{ .permitted = 1 << CAP_DAC_READ_SEARCH, .inheritable = 1 << CAP_DAC_READ_SEARCH },
	};

	copy_self(0755);
	expect(!prctl(PR_SET_KEEPCAPS, 1));
	become_user();
	expect(!syscall(SYS_capset, &header, sets) && !can_read_secret());
	expect(!prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_READ_SEARCH, 0, 0));
	expect(!system("./copy read-secret"));
	expect(!prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_LOWER, CAP_DAC_READ_SEARCH, 0, 0));
	expect(system("./copy read-secret"));
}

static void supplementary_groups(void)
{
	gid_t groups[] = { 9, READERS, 3 }, seen[4];

	expect(!setgroups(3, groups) && !setgid(USER) && !seteuid(USER) && can_read_secret());
	expect(getgroups(4, seen) == 3 && seen[0] == 3 && seen[1] == READERS && seen[2] == 9);
	expect(!seteuid(0) && !setgroups(1, groups) && !seteuid(USER) && !can_read_secret());
}

static void user_namespace(void)
{
	int map;

	become_user();
	expect(!prctl(PR_SET_DUMPABLE, 1) && !unshare(CLONE_NEWUSER | CLONE_NEWUTS));
	map = open("/proc/self/uid_map", O_WRONLY);
	expect(dprintf(map, "0 %d 1", USER) > 0 && getuid() == 0);
	expect(!sethostname("x", 1) && !can_read_secret());
}

/* With these IDs apart, access() acts with credentials of its own. */
static void real_and_effective_ids(void)
{
	expect(!setgroups(0, NULL) && !setresgid(USER, USER, USER) && !setresuid(USER, 0, 0));
	for (int i = 0; i < 200; i++)
		expect(access("secret", R_OK) && errno == EACCES && can_read_secret());
	expect(!setresuid(0, USER, 0) && !access("secret", R_OK) && !can_read_secret());
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "dropping-privileges", dropping_privileges },
	{ "setuid-program", setuid_program },
	{ "file-capability", file_capability },
	{ "ambient-capability", ambient_capability },
	{ "supplementary-groups", supplementary_groups },
	{ "user-namespace", user_namespace },
	{ "faccessat", real_and_effective_ids },
	{ "keyrings", keyrings },
	{ "io-uring-personality", io_uring_personality },
	{}
};

int main(int argc, char **argv)
{
	const char *command = argc > 1 ? argv[1] : "";

	for (int i = 0; cases[i].name; i++) {
		if (!strcmp(command, "list"))
			puts(cases[i].name);
		if (!strcmp(command, cases[i].name))
			return !in_child(cases[i].run);
	}
	if (!strcmp(command, "read-secret"))
		return !can_read_secret();
	if (!strcmp(command, "as-user") && argc > 2) {
		become_user();
		execvp(argv[2], argv + 2);
		err(1, "%s", argv[2]);
	}
	if (!strcmp(command, "hold-groups") && argc > 2)
		hold_groups(atoi(argv[2]));
	else if (!strcmp(command, "exhaust-groups"))
		exhaust_groups();
	else if (strcmp(command, "list"))
		errx(2, "there is no case `%s`", command);
	return 0;
}
