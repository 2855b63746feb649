// SPDX-License-Identifier: GPL-2.0
/* Makes the mistake that its parameter names, with an object of kmalloc-128. */

#include <linux/module.h>
#include <linux/slab.h>

#define ASKED 100
#define SLOT 128

static char *mistake = "none";
module_param(mistake, charp, 0);

static unsigned int leaks;
module_param(leaks, uint, 0);

static noinline char *slips_allocate(void)
{
	char *object = kmalloc(ASKED, GFP_KERNEL | __GFP_NOFAIL);

	OPTIMIZER_HIDE_VAR(object);
	return object;
}

static noinline void slips_free(char *object)
{
	kfree(object);
	prevent_tail_call_optimization();
}

static noinline void slips_free_again(char *object)
{
	kfree(object);
	prevent_tail_call_optimization();
}

/* Leaves slots that have been freed, in slabs that stay. */
static noinline void slips_make_holes(void)
{
	char *objects[100];

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		objects[i] = slips_allocate();
	for (size_t i = 0; i < ARRAY_SIZE(objects); i += 2)
		slips_free(objects[i]);
}

static noinline void slips_leak(unsigned int count)
{
	while (count--)
		slips_allocate();
	prevent_tail_call_optimization();
}

static int __init slips_init(void)
{
	char *object = slips_allocate();

	if (!strcmp(mistake, "past-the-request"))
		WRITE_ONCE(object[ASKED], 1);
	else if (!strcmp(mistake, "past-the-slot"))
		WRITE_ONCE(object[SLOT], 1);
	else if (!strcmp(mistake, "none"))
		memset(object, 1, ksize(object));

	/* The guest has one CPU, so nobody is given the slot between the two. */
	local_irq_disable();
	slips_free(object);
	if (!strcmp(mistake, "double-free"))
		slips_free_again(object);
	local_irq_enable();
	if (leaks)
		slips_make_holes();
	slips_leak(leaks);
	return 0;
}
module_init(slips_init);

static void __exit slips_exit(void)
{
}
module_exit(slips_exit);

MODULE_DESCRIPTION("Makes one mistake with kmalloc(), for slab_debug= to find");
MODULE_LICENSE("GPL");
