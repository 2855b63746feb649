// SPDX-License-Identifier: GPL-2.0
/* Runs the named case, and checks that it leaves no magazine behind. With no name, lists them. */

#include "calls.h"

static long magazines_held(void)
{
	return usage("listed") + usage("reserved") + usage("retired");
}

static void run_and_count(void (*run)(void))
{
	long before;
	pid_t child;

	/* The first reading touches its buffer, whose VMA then takes a magazine. */
	magazines_held();
	before = magazines_held();
	/* The case gets a session keyring, and a task, that end with it. */
	child = fork();
	CHECK(child >= 0);
	if (!child) {
		CHECK(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) > 0);
		run();
		exit(EXIT_SUCCESS);
	}
	reap(1);

	/* Keyrings, namespaces and retired magazines go in their own time. */
	for (int tries = 0; magazines_held() > before; tries++) {
		if (tries == 200)
			errx(EXIT_FAILURE, "%ld magazines leaked", magazines_held() - before);
		usleep(100000);
	}
}

int main(int argc, char **argv)
{
	const bool can_inject = !access("/sys/kernel/debug/fail_ilist", F_OK);
	const struct test_case *const groups[] = {
		order_cases, can_inject ? failure_cases : NULL, NULL
	};

	for (const struct test_case *const *group = groups; *group; group++) {
		for (const struct test_case *test = *group; test->name; test++) {
			if (argc == 1) {
				puts(test->name);
			} else if (!strcmp(argv[1], test->name)) {
				run_and_count(test->run);
				return EXIT_SUCCESS;
			}
		}
	}
	return argc == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
