// SPDX-License-Identifier: GPL-2.0
/* Going past the size that was asked for, but not past the slot. */

#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "pool.h"
#include "row.h"

#define ASKED	24
#define SLOT	32

static struct pool pool;
static char *object, *grown;
static void __user *user_page;
static bool copied;

static int prepare_crowd(void)
{
	pool_from_kmalloc(&pool, ASKED);
	object = (char *)pool_add(&pool, CROWD);
	return 0;
}

static void terminate_and_free(void)
{
	WRITE_ONCE(object[ASKED], '\0');
	pool_free(&pool, (u64 *)object);
}

static void look(void)
{
	pool_look(&pool);
}

static int prepare_zeroed(void)
{
	grown = NULL;
	object = kzalloc(ASKED, GFP_KERNEL);
	return object ? 0 : -ENOMEM;
}

static void append_and_grow(void)
{
	WRITE_ONCE(object[ASKED], 'A');
	grown = krealloc(object, SLOT, GFP_KERNEL | __GFP_ZERO | __GFP_NOFAIL);
}

static void look_at_grown(void)
{
	if (!grown)
		no_harm("krealloc() did not return");
	else if (memchr_inv(grown, 0, SLOT))
		harm("krealloc() returned the stray byte in place of a zero");
	else
		no_harm("krealloc() returned only zeros");
}

static int prepare_user_page(void)
{
	unsigned long address = vm_mmap(NULL, 0, PAGE_SIZE, PROT_READ | PROT_WRITE,
					MAP_ANONYMOUS | MAP_PRIVATE, 0);

	if (IS_ERR_VALUE(address))
		return address;
	user_page = (void __user *)address;
	copied = false;
	return prepare_zeroed();
}

static void copy_whole_slot(void)
{
	size_t length = SLOT;

	/* A copy of constant length is not checked. */
	OPTIMIZER_HIDE_VAR(length);
	if (copy_to_user(user_page, object, length))
		failed("the copy faulted");
	else
		copied = true;
}

static void look_at_copy(void)
{
	if (copied)
		harm("%d bytes past the object reached user space", SLOT - ASKED);
	else
		no_harm("the copy did not complete");
}

const struct row canary_rows[] = {
	{ "canary_free", prepare_crowd, terminate_and_free, look },
	{ "canary_krealloc", prepare_zeroed, append_and_grow, look_at_grown },
	{ "canary_user_copy", prepare_user_page, copy_whole_slot, look_at_copy },
	{}
};
