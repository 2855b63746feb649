// SPDX-License-Identifier: GPL-2.0
/* Seccomp, no_new_privs and user namespaces confine as they do on stock Linux. */

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "confinement.h"

pid_t start(void (*work)(void))
{
	pid_t child = fork();

	expect(child >= 0);
	if (!child) {
		work();
		_exit(0);
	}
	return child;
}

int status_of(pid_t child)
{
	int status;

	expect(waitpid(child, &status, WUNTRACED) == child);
	return status;
}

int main(int argc, char **argv)
{
	const struct confinement_case *const tables[] = { seccomp_cases, namespace_cases, NULL };
	const char *command = argc > 1 ? argv[1] : "";

	if (!strcmp(command, "is-root"))
		return geteuid() ? 3 : 0;
	if (!strcmp(command, "is-filtered"))
		return !is_still_filtered();
	for (int i = 0; tables[i]; i++) {
		for (const struct confinement_case *each = tables[i]; each->name; each++) {
			if (!strcmp(command, "list"))
				puts(each->name);
			if (!strcmp(command, each->name))
				return status_of(start(each->run)) != 0;
		}
	}
	if (strcmp(command, "list"))
		errx(2, "there is no case `%s`", command);
	return 0;
}
