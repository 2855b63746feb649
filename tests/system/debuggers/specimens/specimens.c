// SPDX-License-Identifier: GPL-2.0
/* Keeps an object in each state for a debugger to find, and has their addresses as parameters. */

#include <linux/cred.h>
#include <linux/module.h>
#include <linux/slab.h>

#define OBJECT_BYTES	200
#define KEPT		1000
#define FREED		300
#define STAMP		0x5ca1ab1e

#define SPECIMEN(name)			\
	static unsigned long name;	\
	module_param(name, ulong, 0400)

SPECIMEN(live);
SPECIMEN(dead);
SPECIMEN(closed);
SPECIMEN(traced);
SPECIMEN(traced_closed);
SPECIMEN(asked_for_100);
SPECIMEN(large);
SPECIMEN(in_direct_map);
SPECIMEN(credentials);
SPECIMEN(no_object);

/* So that no scan frees a dead slot. */
static unsigned long pointers[KEPT + FREED];

static noinline unsigned long specimen_allocate(struct kmem_cache *s, size_t size)
{
	gfp_t gfp = GFP_KERNEL | __GFP_NOFAIL;
	u32 *object = s ? kmem_cache_alloc(s, gfp) : kmalloc(size, gfp);

	*object = STAMP;
	return (unsigned long)object;
}

static noinline void specimen_free(unsigned long object)
{
	kfree((void *)object);
	prevent_tail_call_optimization();
}

static struct kmem_cache *new_cache(const char *name, slab_flags_t flags)
{
	return kmem_cache_create(name, OBJECT_BYTES, 0, flags | SLAB_NO_MERGE | SLAB_PANIC, NULL);
}

/* Its slab enters the quarantine, and the next rotation closes it. */
static unsigned long abandon_one(struct kmem_cache *s)
{
	unsigned long object = specimen_allocate(s, 0);

	specimen_free(object);
	kmem_cache_shrink(s);
	return object;
}

static int read_closed(const char *text, const struct kernel_param *parameter)
{
	return READ_ONCE(*(u32 *)closed) == STAMP ? 0 : -EIO;
}
module_param_call(read_closed, read_closed, NULL, NULL, 0200);

static int __init specimens_init(void)
{
	struct kmem_cache *s = new_cache("specimen", 0);

	for (size_t i = 0; i < ARRAY_SIZE(pointers); i++)
		pointers[i] = specimen_allocate(s, 0);
	/* Too few of any slab for that to end. */
	for (size_t i = 0; i < FREED; i++)
		specimen_free(pointers[4 * i]);
	dead = pointers[0];
	live = pointers[1];
	in_direct_map = (unsigned long)__va(__pa(live));

	closed = abandon_one(new_cache("specimen_closed", 0));
	traced_closed = abandon_one(new_cache("specimen_traced_closed", SLAB_STORE_USER));
	traced = specimen_allocate(new_cache("specimen_traced", SLAB_STORE_USER), 0);
	asked_for_100 = specimen_allocate(NULL, 100);
	large = specimen_allocate(NULL, 5 * PAGE_SIZE);
	credentials = (unsigned long)get_current_cred();
	no_object = (unsigned long)pointers;
	return 0;
}
module_init(specimens_init);

MODULE_DESCRIPTION("Keeps slab objects for a debugger to find");
MODULE_LICENSE("GPL");
