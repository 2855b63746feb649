// SPDX-License-Identifier: GPL-2.0
/* Preloaded into memcached: adds the address of each large array of pointers to $TABLES. */

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../../../rust/mpk/examples/memcached/glibc.h"

static typeof(calloc) *next = __libc_calloc;

static void __attribute__((constructor)) start(void)
{
	next = dlsym(RTLD_NEXT, "calloc");
}

void *calloc(size_t count, size_t size)
{
	void *array = next(count, size);

	if (count >= 4096 && size == sizeof(void *)) {
		int log = open(getenv("TABLES"), O_WRONLY | O_APPEND | O_CREAT, 0600);

		dprintf(log, "%p %zu\n", array, count);
		close(log);
	}
	return array;
}
