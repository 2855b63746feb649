// SPDX-License-Identifier: GPL-2.0
/* The cases for seccomp and no_new_privs. Filters act on getppid and getpgrp alone. */

#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "confinement.h"

#define RACERS	4
#define RACES	40
#define SYNCS	8

static int filter(int call, unsigned int verdict, unsigned int flags)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(*code), code };

	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static void refuse(int call, int error)
{
	expect(!filter(call, SECCOMP_RET_ERRNO | error, 0));
}

static int error_of(int call)
{
	return syscall(call) < 0 ? errno : 0;
}

static bool has_no_new_privs(void)
{
	return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
}

static void forbid_new_privs(void)
{
	expect(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && has_no_new_privs());
}

static void exit_strictly(void)
{
	expect(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	syscall(SYS_exit, write(STDERR_FILENO, "", 0));
}

static void break_strict_mode(void)
{
	expect(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	syscall(SYS_getppid);
	syscall(SYS_exit, 0);
}

static void strict_mode(void)
{
	expect(!status_of(start(exit_strictly)));
	expect(status_of(start(break_strict_mode)) == SIGKILL);
}

static void make_fatal_call(void)
{
	expect(!setrlimit(RLIMIT_CORE, &(struct rlimit){}));
	expect(!filter(SYS_getppid, SECCOMP_RET_KILL_PROCESS, 0));
	refuse(SYS_getppid, EBADF);
	syscall(SYS_getppid);
}

static void stacked_filters(void)
{
	refuse(SYS_getppid, EDOM);
	expect(error_of(SYS_getppid) == EDOM && !error_of(SYS_getpgrp));
	refuse(SYS_getpgrp, ERANGE);
	expect(!filter(SYS_getppid, SECCOMP_RET_ALLOW, 0));
	expect(error_of(SYS_getppid) == EDOM && error_of(SYS_getpgrp) == ERANGE);
	refuse(SYS_getppid, EBADF);
	expect(error_of(SYS_getppid) == EBADF && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER);
	expect(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) && errno == EINVAL);
	expect(WTERMSIG(status_of(start(make_fatal_call))) == SIGSYS);
}

/* How many filters have reached every thread. The nth refuses getppid with error n. */
static atomic_int synced;
static atomic_int racing;

static void *check_synced(void *unused)
{
	int at_least = synced;

	expect(error_of(SYS_getppid) >= at_least);
	expect(has_no_new_privs() || !at_least);
	return unused;
}

static void *race(void *makes_threads)
{
	racing++;
	while (synced < SYNCS) {
		pthread_t thread;

		if (makes_threads)
			expect(!pthread_create(&thread, NULL, check_synced, NULL) &&
			       !pthread_join(thread, NULL));
		check_synced(NULL);
	}
	return check_synced(NULL);
}

static void sync_once(void)
{
	pthread_t racers[RACERS];

	for (long i = 0; i < RACERS; i++)
		expect(!pthread_create(&racers[i], NULL, race, (void *)(i % 2)));
	while (racing < RACERS)
		sched_yield();
	forbid_new_privs();
	for (; synced < SYNCS; synced++)
		expect(!filter(SYS_getppid, SECCOMP_RET_ERRNO | (synced + 1),
			       SECCOMP_FILTER_FLAG_TSYNC));
	for (int i = 0; i < RACERS; i++)
		expect(!pthread_join(racers[i], NULL));
}

/* Only a process's first filter changes its mode, so each race needs a new one. */
static void racing_sync(void)
{
	for (int i = 0; i < RACES; i++)
		expect(!status_of(start(sync_once)));
}

static atomic_int diverged;

static void *diverge(void *unused)
{
	refuse(SYS_getpgrp, EDOM);
	diverged = syscall(SYS_gettid);
	pause();
	return unused;
}

static void refused_sync(void)
{
	pthread_t thread;

	expect(!pthread_create(&thread, NULL, diverge, NULL));
	while (!diverged)
		sched_yield();
	expect(filter(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, SECCOMP_FILTER_FLAG_TSYNC) ==
	       diverged);
	expect(!error_of(SYS_getppid) && !prctl(PR_GET_SECCOMP));
}

static int listen_to(int call)
{
	return filter(call, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
}

static void ask_listener(void)
{
	expect(syscall(SYS_getppid) == 4242);
}

static void user_notification(void)
{
	int listener = listen_to(SYS_getppid);
	struct seccomp_notif_resp answer = { .val = 4242 };
	struct seccomp_notif question = {};
	pid_t child;

	expect(listener >= 0 && listen_to(SYS_getpgrp) < 0 && errno == EBUSY);
	/* So that the listener's filter is not the newest. */
	refuse(SYS_getpgrp, EDOM);
	child = start(ask_listener);
	expect(!ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &question));
	expect(question.pid == (unsigned int)child && question.data.nr == SYS_getppid);
	answer.id = question.id;
	expect(!ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) && !status_of(child));
	/* With nobody to ask, it fails as a call that does not exist. */
	expect(!close(listener) && error_of(SYS_getppid) == error_of(-1));
	expect(listen_to(SYS_getpgrp) >= 0);
}

bool is_still_filtered(void)
{
	return error_of(SYS_getppid) == EDOM && has_no_new_privs();
}

static void add_filter_and_exec(void)
{
	expect(is_still_filtered());
	refuse(SYS_getpgrp, ERANGE);
	execl("/proc/self/exe", "confinement", "is-filtered", NULL);
	err(1, "exec");
}

static void inheritance(void)
{
	forbid_new_privs();
	refuse(SYS_getppid, EDOM);
	expect(!status_of(start(add_filter_and_exec)));
	expect(is_still_filtered() && !error_of(SYS_getpgrp));
}

static bool can_suspend;

static void be_suspended(void)
{
	refuse(SYS_getppid, EDOM);
	expect(!ptrace(PTRACE_TRACEME, 0, 0, 0) && !raise(SIGSTOP));
	expect(error_of(SYS_getppid) == (can_suspend ? 0 : EDOM) && !raise(SIGSTOP));
	expect(error_of(SYS_getppid) == EDOM);
}

/* Without CONFIG_CHECKPOINT_RESTORE the option is refused, and the filter stays. */
static void suspension(void)
{
	pid_t child;

	can_suspend = !access("/proc/sys/kernel/ns_last_pid", F_OK);
	child = start(be_suspended);
	expect(WIFSTOPPED(status_of(child)));
	expect(!ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_SUSPEND_SECCOMP) == can_suspend);
	expect(!ptrace(PTRACE_CONT, child, 0, 0) && WIFSTOPPED(status_of(child)));
	expect(!ptrace(PTRACE_DETACH, child, 0, 0) && !status_of(child));
}

static void run_setuid_copy(void)
{
	execl("./setuid", "setuid", "is-root", NULL);
	err(1, "exec");
}

static void setuid_program(void)
{
	expect(!system("cp confinement setuid") && !chmod("setuid", 04755) && !setuid(USER));
	expect(!has_no_new_privs() && !status_of(start(run_setuid_copy)));
	expect(filter(SYS_getppid, SECCOMP_RET_ALLOW, 0) && errno == EACCES);
	forbid_new_privs();
	expect(WEXITSTATUS(status_of(start(run_setuid_copy))) == 3);
	expect(!filter(SYS_getppid, SECCOMP_RET_ALLOW, 0));
}

const struct confinement_case seccomp_cases[] = {
	{ "strict-mode", strict_mode },
	{ "stacked-filters", stacked_filters },
	{ "racing-sync", racing_sync },
	{ "refused-sync", refused_sync },
	{ "user-notification", user_notification },
	{ "inheritance", inheritance },
	{ "suspension", suspension },
	{ "no-new-privs", setuid_program },
	{}
};
