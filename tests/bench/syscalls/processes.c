// SPDX-License-Identifier: GPL-2.0
/* Rows on processes and signals. */

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rows.h"

static pid_t self;
static _Atomic int signalled;

static void null_call(void)
{
	CHECK(getppid() > 0);
}

static void note_signal(int number)
{
	signalled = number;
}

static void catch_signal(int unused)
{
	struct sigaction action = { .sa_handler = note_signal };

	(void)unused;
	self = getpid();
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
}

static void deliver_signal(void)
{
	signalled = 0;
	CHECK(kill(self, SIGUSR1) == 0);
	CHECK(signalled == SIGUSR1);
}

/* Without @argv the child exits at once. */
static void run_child(char *const argv[])
{
	static char *const no_environment[] = { NULL };
	pid_t child = fork();
	int status;

	CHECK(child >= 0);
	if (child == 0) {
		if (argv)
			CHECK(execve(argv[0], argv, no_environment) == 0);
		_exit(EXIT_SUCCESS);
	}
	CHECK(waitpid(child, &status, 0) == child);
	CHECK(status == 0);
}

static void fork_exit(void)
{
	run_child(NULL);
}

static void fork_exec(void)
{
	run_child((char *[]){ "/bin/true", NULL });
}

static void fork_sh(void)
{
	run_child((char *[]){ "/bin/sh", "-c", "/bin/true", NULL });
}

const struct row process_rows[] = {
	{ "null", 30000, null_call, NULL, 0 },
	{ "signal", 3000, deliver_signal, catch_signal, 0 },
	{ "fork_exit", 600, fork_exit, NULL, 0 },
	{ "fork_exec", 80, fork_exec, NULL, 0 },
	{ "fork_sh", 40, fork_sh, NULL, 0 },
	{ 0 }
};
