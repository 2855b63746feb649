// SPDX-License-Identifier: GPL-2.0
/* The cases for user namespaces. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "confinement.h"

#define MOST_EXTENTS	340
#define MOST_LEVELS	33
#define LINE		"%10u %10u %10u\n"
#define LINE_BYTES	33

static int open_proc(pid_t process, const char *name, int flags)
{
	char path[64];
	int file;

	snprintf(path, sizeof(path), "/proc/%d/%s", process, name);
	file = open(path, flags);
	expect(file >= 0);
	return file;
}

/* Returns 0 or the error. */
static int put(pid_t process, const char *name, const char *text)
{
	int file = open_proc(process, name, O_WRONLY);
	int error = write(file, text, strlen(text)) < 0 ? errno : 0;

	close(file);
	return error;
}

static bool reads(pid_t process, const char *name, const char *expected)
{
	static char text[MOST_EXTENTS * LINE_BYTES + 1];
	FILE *file = fdopen(open_proc(process, name, O_RDONLY), "r");

	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return !strcmp(text, expected);
}

static bool is_owned_by(int file, unsigned int id)
{
	struct stat status;

	return !fstat(file, &status) && status.st_uid == id && status.st_gid == id;
}

static int extents;
/* The nth belongs to the id that is n in the namespace, until that passes it on. */
static int files[MOST_EXTENTS];

/* Falling, so that a map sorts differently in its two directions. */
static unsigned int outside(int id)
{
	return 999 - id;
}

static int next(int id)
{
	return (id + 1) % extents;
}

static void pass_files_on(void)
{
	expect(!unshare(CLONE_NEWUSER) && !is_owned_by(files[0], 0) && !raise(SIGSTOP));
	for (int id = 0; id < extents; id++)
		expect(is_owned_by(files[id], id) && !fchown(files[id], next(id), next(id)));
	expect(fchown(files[0], extents, -1) && errno == EINVAL);
	expect(!setgroups(1, &(gid_t){ 0 }));
}

static void map_of(int count)
{
	static const char *const names[] = { "uid_map", "gid_map", "projid_map" };
	static char written[4096], shown[MOST_EXTENTS * LINE_BYTES + 1];
	pid_t child;

	extents = count;
	for (int id = 0; id < extents; id++) {
		files[id] = memfd_create("owned", 0);
		expect(!fchown(files[id], outside(id), outside(id)));
		sprintf(written + strlen(written), "%d %u 1\n", id, outside(id));
		sprintf(shown + id * LINE_BYTES, LINE, id, outside(id), 1);
	}
	child = start(pass_files_on);
	expect(WIFSTOPPED(status_of(child)));
	for (int i = 0; i < 3; i++) {
		expect(put(child, names[i], "0 0 1\n1 1 1\n2 2 1\n3 3 1\n4 4 1\n5 5 1\n5 6 1\n") ==
		       EINVAL);
		expect(reads(child, names[i], "") && !put(child, names[i], written));
		expect(put(child, names[i], "0 0 1\n") == EPERM && reads(child, names[i], shown));
	}
	expect(put(child, "setgroups", "deny") == EPERM && reads(child, "setgroups", "allow\n"));
	expect(!kill(child, SIGCONT) && !status_of(child));
	for (int id = 0; id < extents; id++)
		expect(is_owned_by(files[id], outside(next(id))));
}

static void map_of_1(void) { map_of(1); }
static void map_of_5(void) { map_of(5); }
static void map_of_6(void) { map_of(6); }
static void map_of_340(void) { map_of(MOST_EXTENTS); }

static void initial_namespace(void)
{
	char identity[LINE_BYTES + 1];

	sprintf(identity, LINE, 0, 0, -1U);
	expect(reads(getpid(), "uid_map", identity) && reads(getpid(), "projid_map", identity));
	expect(put(getpid(), "uid_map", "0 0 1") == EPERM);
	expect(put(getpid(), "setgroups", "deny") == EPERM);
	expect(!setuid(-2U) && getuid() == -2U && setuid(-1U) && errno == EINVAL);
}

static void become(unsigned int id)
{
	expect(!setgid(id) && !setuid(id) && !prctl(PR_SET_DUMPABLE, 1));
}

/* As a user may without privileges: it becomes @id in a new namespace. */
static void descend(unsigned int id)
{
	char uids[32], gids[32];

	sprintf(uids, "%u %u 1", id, getuid());
	sprintf(gids, "%u %u 1", id, getgid());
	expect(!unshare(CLONE_NEWUSER) && !put(getpid(), "setgroups", "deny"));
	expect(!put(getpid(), "uid_map", uids) && !put(getpid(), "gid_map", gids));
	expect(getuid() == id && getgid() == id);
}

static void descend_to_the_limit(void)
{
	become(USER);
	for (int level = 1; level <= MOST_LEVELS; level++)
		descend(level);
	expect(unshare(CLONE_NEWUSER) && errno == ENOSPC && !raise(SIGSTOP));
}

static int deepest;

static void join_as_owner(void)
{
	become(USER);
	expect(!setns(deepest, CLONE_NEWUSER) && getuid() == MOST_LEVELS);
}

static void join_as_stranger(void)
{
	become(USER + 1);
	expect(setns(deepest, CLONE_NEWUSER) && errno == EPERM);
}

static void nested_namespaces(void)
{
	pid_t child = start(descend_to_the_limit);
	int levels = 0;
	uid_t owner;

	expect(WIFSTOPPED(status_of(child)));
	deepest = open_proc(child, "ns/user", O_RDONLY);
	expect(!kill(child, SIGCONT) && !status_of(child));
	expect(!ioctl(deepest, NS_GET_OWNER_UID, &owner) && owner == USER);
	for (int each = deepest; (each = ioctl(each, NS_GET_PARENT)) >= 0;)
		levels++;
	expect(levels == MOST_LEVELS);
	expect(!status_of(start(join_as_owner)) && !status_of(start(join_as_stranger)));
}

static void denied_setgroups(void)
{
	pid_t self = getpid();

	become(USER);
	expect(!unshare(CLONE_NEWUSER) && reads(self, "setgroups", "allow\n"));
	expect(put(self, "uid_map", "0 0 1") == EPERM && !put(self, "uid_map", "0 1000 1"));
	expect(put(self, "gid_map", "0 1000 1") == EPERM && !put(self, "setgroups", "deny"));
	expect(!put(self, "gid_map", "0 1000 1") && put(self, "setgroups", "allow") == EPERM);
	expect(setgroups(0, NULL) && errno == EPERM);
	expect(!unshare(CLONE_NEWUSER) && reads(self, "setgroups", "deny\n"));
}

const struct confinement_case namespace_cases[] = {
	{ "initial-namespace", initial_namespace },
	{ "map-of-1", map_of_1 },
	{ "map-of-5", map_of_5 },
	{ "map-of-6", map_of_6 },
	{ "map-of-340", map_of_340 },
	{ "nested-namespaces", nested_namespaces },
	{ "denied-setgroups", denied_setgroups },
	{}
};
