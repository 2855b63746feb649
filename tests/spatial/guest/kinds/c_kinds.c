// SPDX-License-Identifier: GPL-2.0
/* Logs which of a module's allocations share a page. It knows nothing of Ironheap. */

#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>

#define COUNT	64
#define WORDS	8

struct with_pointer {
	void *pointer;
	u64 rest[WORDS - 1];
};

struct pure_data {
	u64 words[WORDS];
};

static void *pointers[COUNT], *data[COUNT], *buffers[COUNT];

static void compare(const char *names, void **some, void **others)
{
	bool is_shared = false;

	for (size_t i = 0; i < COUNT; i++) {
		for (size_t j = 0; j < COUNT; j++)
			is_shared |= virt_to_page(some[i]) == virt_to_page(others[j]);
	}
	pr_info("c_kinds: %s: %s\n", names, is_shared ? "together" : "apart");
}

static int __init c_kinds_init(void)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_NOFAIL;
	size_t words = WORDS;

	OPTIMIZER_HIDE_VAR(words);
	for (size_t i = 0; i < COUNT; i++) {
		pointers[i] = kmalloc(sizeof(struct with_pointer), gfp);
		data[i] = kmalloc(sizeof(struct pure_data), gfp);
		buffers[i] = kmalloc_array(words, sizeof(u64), gfp);
	}
	compare("data and pointer", data, pointers);
	compare("fixed and variable", data, buffers);
	kfree_bulk(COUNT, pointers);
	kfree_bulk(COUNT, data);
	kfree_bulk(COUNT, buffers);
	return 0;
}
module_init(c_kinds_init);

MODULE_DESCRIPTION("Shows which kinds of C objects share a page");
MODULE_LICENSE("GPL");
