// SPDX-License-Identifier: GPL-2.0
/* Runs the cases, or those whose names contain an argument, and prints KTAP. */

#include <cpuid.h>
#include <sys/resource.h>

#include "harness.h"

#define SKIPPED 77
#define SECONDS_FOR_A_CASE 120

static struct {
	const char *name;
	void (*body)(void);
} cases[256];
static int case_count;

/* Shared with the case's process. */
static char *skip_reason;
static unsigned int init_flags;

void add_case(const char *name, void (*body)(void))
{
	cases[case_count].name = name;
	cases[case_count++].body = body;
}

void check_at(bool holds, const char *text, const char *file, int line)
{
	if (holds)
		return;
	dprintf(STDOUT_FILENO, "# %s:%d: not true: %s (errno %d; libmpk: %s)\n",
		file, line, text, errno, mpk_last_error());
	_exit(1);
}

void skip(const char *why)
{
	snprintf(skip_reason, PAGE, "%s", why);
	_exit(SKIPPED);
}

bool has_keys(void)
{
	unsigned int a, b, c, d;

	return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (c & bit_OSPKE);
}

void need_keys(void)
{
	if (!has_keys())
		skip("this machine has no protection keys");
}

void start_with(double rate, unsigned int max_keys)
{
	need_keys();
	OK(mpk_init_with(rate, max_keys, init_flags));
}

void start(void)
{
	start_with(-1, 0);
}

bool has_helper(void)
{
	return mpk_query(MPK_QUERY_BACKEND) == MPK_BACKEND_HELPER;
}

static void run(int index, int number)
{
	const char *name = cases[index].name;
	int status;
	pid_t child = fork();

	if (!child) {
		alarm(SECONDS_FOR_A_CASE);
		install_probes();
		cases[index].body();
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child);
	if (WIFSIGNALED(status))
		printf("# killed by: %s\n", strsignal(WTERMSIG(status)));
	if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
		printf("ok %d %s # SKIP %s\n", number, name, skip_reason);
	else
		printf("%s %d %s\n", status ? "not ok" : "ok", number, name);
}

/* A pattern that begins with ! leaves cases out. */
static bool is_chosen(const char *name, char **patterns)
{
	bool all = true, named = false;

	for (; *patterns; patterns++) {
		if (**patterns != '!') {
			all = false;
			named |= !!strstr(name, *patterns);
		} else if (strstr(name, *patterns + 1)) {
			return false;
		}
	}
	return all || named;
}

int main(int argc, char **argv)
{
	int number = 0;

	if (argc > 1 && !strcmp(argv[1], "--has-keys"))
		return !has_keys();
	if (argc > 1 && !strcmp(argv[1], "--is-detached"))
		return !is_detached();
	if (argc > 1 && !strcmp(argv[1], "--no-helper")) {
		init_flags = MPK_NO_HELPER;
		argv++;
	}
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	skip_reason = mmap(NULL, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("KTAP version 1");
	for (int index = 0; index < case_count; index++)
		if (is_chosen(cases[index].name, argv + 1))
			run(index, ++number);
	printf("1..%d\n", number);
	return 0;
}
