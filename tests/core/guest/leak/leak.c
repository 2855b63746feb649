// SPDX-License-Identifier: GPL-2.0
/* Leaks slab objects, for kmemleak to find. */

#include <linux/module.h>
#include <linux/slab.h>

/* Many, since a stale pointer on some stack can hide a few. */
#define LEAKS 32

static void *last;

/* Not __init: kmemleak's backtraces must still be able to name it. */
static noinline void leak_objects(void)
{
	for (int i = 0; i < LEAKS; i++)
		WRITE_ONCE(last, kzalloc(200, GFP_KERNEL));
	WRITE_ONCE(last, NULL);
}

static int __init leak_init(void)
{
	leak_objects();
	return 0;
}
module_init(leak_init);

MODULE_DESCRIPTION("Leaks slab objects, for kmemleak to find");
MODULE_LICENSE("GPL");
