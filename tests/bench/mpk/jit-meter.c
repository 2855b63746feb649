// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into LuaJIT: times its calls that map and protect memory. At exit it
 * prints samples for record.py on standard error, for $METER_MODE and $METER_ROW.
 */

#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>

#include "../common/clock.h"

static typeof(mmap64) *next_mmap;
static typeof(mprotect) *next_mprotect;
static long long spent, worst;

static void __attribute__((constructor)) start(void)
{
	next_mmap = dlsym(RTLD_NEXT, "mmap64");
	next_mprotect = dlsym(RTLD_NEXT, "mprotect");
}

static void count_since(long long start)
{
	long long elapsed = nanoseconds() - start;

	spent += elapsed;
	worst = elapsed > worst ? elapsed : worst;
}

/* A new area is writable, so making one is a switch too. Only those have a hint. */
void *mmap64(void *hint, size_t size, int prot, int flags, int file, off64_t offset)
{
	long long start = nanoseconds();
	void *pages = next_mmap(hint, size, prot, flags, file, offset);

	if (hint)
		count_since(start);
	return pages;
}

int mprotect(void *address, size_t size, int prot)
{
	long long start = nanoseconds();
	int result = next_mprotect(address, size, prot);

	count_since(start);
	return result;
}

static void print(const char *what, const char *unit, double value)
{
	fprintf(stderr, "%s %s_%s %s %.3f\n", getenv("METER_MODE"), what, getenv("METER_ROW"),
		unit, value);
}

static void __attribute__((destructor)) report(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	struct timespec cpu;
	char line[256];
	long peak;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
	print("cpu", "us", cpu.tv_sec * 1e6 + cpu.tv_nsec / 1e3);
	print("switches", "us", spent / 1e3);
	print("worst", "us", worst / 1e3);
	while (fgets(line, sizeof(line), status))
		if (sscanf(line, "VmHWM: %ld", &peak) == 1)
			print("peak", "KiB", peak);
}
