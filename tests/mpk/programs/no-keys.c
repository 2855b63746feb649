// SPDX-License-Identifier: GPL-2.0
/* Preloaded: takes every protection key before the program starts. */

#include <sys/mman.h>

static void __attribute__((constructor)) take_all_keys(void)
{
	while (pkey_alloc(0, 0) > 0)
		;
}
