// SPDX-License-Identifier: GPL-2.0
/* Credentials that something other than their task holds: a keyring's work, a ring, a file. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cases.h"

#define MOST_GROUPS 65536

static bool has_key(int keyring)
{
	return syscall(SYS_keyctl, KEYCTL_SEARCH, keyring, "user", "ksmap", 0) > 0;
}

static void add_key(int keyring)
{
	expect(syscall(SYS_add_key, "user", "ksmap", "x", 1, keyring) > 0 && has_key(keyring));
}

static void give_session_to_parent(void)
{
	expect(!has_key(KEY_SPEC_PROCESS_KEYRING) && !has_key(KEY_SPEC_THREAD_KEYRING));
	expect(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) > 0);
	add_key(KEY_SPEC_SESSION_KEYRING);
	/* The second may cancel the first. */
	for (int i = 0; i < 2; i++)
		expect(!syscall(SYS_keyctl, KEYCTL_SESSION_TO_PARENT));
}

void keyrings(void)
{
	become_user();
	add_key(KEY_SPEC_THREAD_KEYRING);
	add_key(KEY_SPEC_PROCESS_KEYRING);
	expect(!has_key(KEY_SPEC_SESSION_KEYRING) && in_child(give_session_to_parent));
	expect(has_key(KEY_SPEC_SESSION_KEYRING) && has_key(KEY_SPEC_THREAD_KEYRING));
	expect(getuid() == USER && !can_read_secret());
}

/* What opening the secret gives in a worker of a new ring, which root has registered with. */
static int open_in_ring(bool as_root)
{
	struct io_uring_params ring = {};
	int file = syscall(SYS_io_uring_setup, 1, &ring);
	int root = syscall(SYS_io_uring_register, file, IORING_REGISTER_PERSONALITY, NULL, 0);
	char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	struct io_uring_sqe *request =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, IORING_OFF_SQES);

	expect(root > 0 && queues != MAP_FAILED && request != MAP_FAILED);
	become_user();
	*request = (struct io_uring_sqe){
		.opcode = IORING_OP_OPENAT,
		.flags = IOSQE_ASYNC,
		.fd = AT_FDCWD,
		.addr = (uintptr_t)"secret",
		.personality = as_root ? root : 0,
	};
	*(unsigned int *)(queues + ring.sq_off.tail) = 1;
	expect(syscall(SYS_io_uring_enter, file, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	expect(!can_read_secret());
	return ((struct io_uring_cqe *)(queues + ring.cq_off.cqes))->res;
}

static void user_is_refused(void)
{
	expect(open_in_ring(false) == -EACCES);
}

void io_uring_personality(void)
{
	expect(in_child(user_is_refused) && open_in_ring(true) >= 0);
}

/* An open file keeps the credentials, and with them the groups. */
static bool hold_one(int groups)
{
	static gid_t ids[MOST_GROUPS];

	return !setgroups(groups, ids) && open("/dev/null", O_RDONLY) >= 0;
}

void hold_groups(int count)
{
	while (count--)
		expect(hold_one(MOST_GROUPS));
}

/* Small lists need no new ordinary pages, so it is protected memory that runs out. */
void exhaust_groups(void)
{
	int switch_file = open("/proc/self/make-it-fail", O_WRONLY), held = 0;

	expect(hold_one(1000) && write(switch_file, "1", 1) == 1);
	while (hold_one(1000))
		held++;
	expect(errno == ENOMEM && held > 0 && getgroups(0, NULL) == 1000);
	expect(write(switch_file, "0", 1) == 1 && hold_one(1000));
}
