// SPDX-License-Identifier: GPL-2.0
/* How often the gates that are dear to open are opened. */

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/ironheap_temporal.h>
#include <linux/smp.h>

#include "protected.h"

#define TRIES 200

static void need_dear_gate(struct kunit *test)
{
	if (!ksmap_enabled() || ksmap_uses_smap())
		kunit_skip(test, "only the PKS gate and the private one count their windows");
}

static bool protects_all(void)
{
	return !strcmp(ironheap_ksmap_mode(), "all");
}

/* The fewest of many tries, as interrupts and refills open some too. */
static unsigned long windows_of(void (*work)(void *), void *argument)
{
	unsigned long fewest = ULONG_MAX;

	migrate_disable();
	for (int i = 0; i < TRIES; i++) {
		unsigned long before = ksmap_windows_here();

		work(argument);
		fewest = min(fewest, ksmap_windows_here() - before);
	}
	migrate_enable();
	return fewest;
}

static void override_twice(void *cred)
{
	const struct cred *own = override_creds(cred);

	revert_creds(override_creds(kernel_cred()));
	put_cred(get_current_cred());
	revert_creds(own);
}

static void an_override_opens_none(struct kunit *test)
{
	struct cred *cred;

	need_dear_gate(test);
	cred = prepare_creds();
	KUNIT_ASSERT_NOT_NULL(test, cred);
	KUNIT_EXPECT_EQ(test, windows_of(override_twice, cred), 0);
	put_cred(cred);
}

static void open_and_close(void *argument)
{
	struct kunit *test = argument;
	static const struct file_operations none;
	struct file *file = anon_inode_getfile("ksmap", &none, NULL, O_RDONLY);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, file);
	KUNIT_EXPECT_PTR_EQ(test, file_cred(file), current_cred());
	__fput_sync(file);
}

static void a_file_opens_none(struct kunit *test)
{
	need_dear_gate(test);
	if (protects_all())
		kunit_skip(test, "each of its allocations opens one");
	KUNIT_EXPECT_EQ(test, windows_of(open_and_close, test), 0);
}

static void change_ids(void *argument)
{
	struct kunit *test = argument;
	struct cred *cred = prepare_creds();
	kuid_t next;

	KUNIT_ASSERT_NOT_NULL(test, cred);
	next = KUIDT_INIT(cred->suid.val + 1);
	cred_set(cred, gid, cred->gid);
	cred_batch() {
		cred_set(cred, euid, next);
		cred_set(cred, suid, next);
		cred_set(cred, fsuid, next);
	}
	commit_creds(cred);
}

static void a_change_of_credentials_opens_three(struct kunit *test)
{
	need_dear_gate(test);
	/* The count is an allocation. */
	KUNIT_EXPECT_EQ(test, windows_of(change_ids, test), 3 + protects_all());
	KUNIT_EXPECT_EQ(test, current_euid().val, TRIES);
}

static void allocate_and_free(void *cache)
{
	kmem_cache_free(cache, kmem_cache_alloc(cache, GFP_KERNEL | __GFP_NOFAIL));
}

static void an_allocation_and_a_free_open_one_each(struct kunit *test)
{
	struct kmem_cache *plain = test_cache(test, "plain", 64, 0);
	struct kmem_cache *protected = test_cache(test, "secret", 64, SLAB_KSMAP);

	need_dear_gate(test);
	if (temporal_enabled())
		kunit_skip(test, "temporal records and counts each object too");
	KUNIT_EXPECT_EQ(test, windows_of(allocate_and_free, plain), protects_all() ? 2 : 0);
	KUNIT_EXPECT_EQ(test, windows_of(allocate_and_free, protected), 2);
}

static void probe_mapping(void *is_open)
{
	*(bool *)is_open = stray_read(writable_of(current_real_cred()->group_info));
}

static void a_window_ends_and_no_cpu_is_left_open(struct kunit *test)
{
	unsigned long flags;
	bool is_open;
	int cpu;

	need_dear_gate(test);
	flags = ksmap_begin_batch();
	probe_mapping(&is_open);
	ksmap_end_batch(flags);
	KUNIT_EXPECT_TRUE(test, is_open);
	for_each_online_cpu(cpu) {
		smp_call_function_single(cpu, probe_mapping, &is_open, true);
		KUNIT_EXPECT_FALSE(test, is_open);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(an_override_opens_none),
	KUNIT_CASE(a_file_opens_none),
	KUNIT_CASE(a_change_of_credentials_opens_three),
	KUNIT_CASE(an_allocation_and_a_free_open_one_each),
	KUNIT_CASE(a_window_ends_and_no_cpu_is_left_open),
	{}
};

IRONHEAP_SUITE(ksmap_windows, cases);
