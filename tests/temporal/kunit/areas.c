// SPDX-License-Identifier: GPL-2.0
/* What kvmalloc() takes from vmalloc has the same protection as a slab's objects. */

#include <linux/delay.h>
#include <linux/mman.h>
#include <linux/vmalloc.h>

#include "../core/logged.h"
#include "dangling.h"

/* Too much for kmalloc(). */
#define SIZE		(KMALLOC_MAX_SIZE + PAGE_SIZE)
#define PAGES		(SIZE / PAGE_SIZE)
#define SECRET		0x5ec2e75ec2e75ec2ULL

/* A pointer is kept to every other one. */
#define VICTIMS		12
#define SCANS		3
/* Few enough to fit where a victim was, and too many for vmalloc's pools. */
#define PROBE_PAGES	(PAGES / 2)
#define MAX_PROBES	1024

static noinline void *take_area(struct kunit *test)
{
	void *area = kvmalloc(SIZE, GFP_KERNEL);

	KUNIT_ASSERT_TRUE(test, is_vmalloc_addr(area));
	return area;
}

static void *take_secret_area(struct kunit *test)
{
	return memset64(take_area(test), SECRET, SIZE / sizeof(u64));
}

static noinline void drop_area(const void *area)
{
	kvfree(area);
	prevent_tail_call_optimization();
}

static noinline void blamed_kvfree(const void *area)
{
	kvfree(area);
	prevent_tail_call_optimization();
}

static noinline void blamed_vfree(const void *area)
{
	vfree(area);
	prevent_tail_call_optimization();
}

static noinline void *blamed_kvrealloc(const void *area, size_t size)
{
	void *moved = kvrealloc(area, size, GFP_KERNEL);

	prevent_tail_call_optimization();
	return moved;
}

/* A plain access that survives its fault. */
static noinline bool touch_byte(void *address, bool is_write)
{
	u8 byte = 0;

	if (is_write)
		__put_kernel_nofault(address, &byte, u8, blocked);
	else
		__get_kernel_nofault(&byte, address, u8, blocked);
	return true;
blocked:
	return false;
}

/* All addresses here are hidden, which reverses their order. */
struct trial {
	unsigned long victims[VICTIMS];
	unsigned long highest;
	unsigned long probes[MAX_PROBES];
	struct page *pages[PROBE_PAGES];
	/* Sets of victims, by their index. */
	unsigned long kept, reused;
};

static void note_overlaps(struct trial *trial, unsigned long probe)
{
	for (unsigned int i = 0; i < VICTIMS; i++) {
		long offset = trial->victims[i] - probe;

		if (offset > -(long)(PROBE_PAGES * PAGE_SIZE) && offset < (long)SIZE)
			__set_bit(i, &trial->reused);
	}
}

/* vmalloc gives out the lowest addresses first, so this maps all that are free among them. */
static void scan_and_probe(struct kunit *test, struct trial *trial)
{
	unsigned int count = 0;
	unsigned long probe;

	force_scan();
	vm_unmap_aliases();
	do {
		probe = hide(vmap(trial->pages, PROBE_PAGES, VM_MAP, PAGE_KERNEL_RO));
		trial->probes[count++] = probe;
		note_overlaps(trial, probe);
	} while (probe != hide(NULL) && probe > trial->highest && count < MAX_PROBES);
	KUNIT_EXPECT_LE_MSG(test, probe, trial->highest, "the probes did not pass the victims");
	while (count)
		vunmap(unhide(trial->probes[--count]));
}

static void pointer_keeps_the_range_out_of_use(struct kunit *test)
{
	static const size_t offsets[] = { 0, SIZE / 2 + 1, SIZE };
	struct trial *trial = kunit_kzalloc(test, sizeof(*trial), GFP_KERNEL);
	void **stale = kunit_kcalloc(test, VICTIMS, sizeof(*stale), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, trial);
	KUNIT_ASSERT_NOT_NULL(test, stale);
	for (size_t i = 0; i < PROBE_PAGES; i++)
		trial->pages[i] = ZERO_PAGE(0);
	trial->highest = ULONG_MAX;
	for (unsigned int i = 0; i < VICTIMS; i++) {
		trial->victims[i] = hide(take_area(test));
		trial->highest = min(trial->highest, trial->victims[i]);
	}
	for (unsigned int i = 0; i < VICTIMS; i += 2) {
		WRITE_ONCE(stale[i], unhide(trial->victims[i]) + offsets[i % ARRAY_SIZE(offsets)]);
		__set_bit(i, &trial->kept);
	}
	for (unsigned int i = 0; i < VICTIMS; i++)
		kvfree(unhide(trial->victims[i]));

	for (unsigned int i = 0; i < SCANS; i++)
		scan_and_probe(test, trial);
	KUNIT_EXPECT_EQ(test, trial->reused & trial->kept, 0);
	/* Not all need come back: a stack may have a copy of an address left on it. */
	KUNIT_EXPECT_GE_MSG(test, hweight_long(trial->reused & ~trial->kept), VICTIMS / 4,
			    "without any pointer");

	memzero_explicit(stale, VICTIMS * sizeof(*stale));
	scan_and_probe(test, trial);
	KUNIT_EXPECT_GE_MSG(test, hweight_long(trial->reused & trial->kept), VICTIMS / 4,
			    "after wiping the pointers");
}

static void free_unmaps_on_every_cpu(struct kunit *test)
{
	void *area = take_area(test);
	unsigned int cpu;

	/* The pages that a CPU has read last are in its TLB. */
	for_each_online_cpu(cpu) {
		move_to_cpu(test, cpu);
		KUNIT_EXPECT_TRUE(test, can_read(area));
	}
	kvfree(area);
	for_each_online_cpu(cpu) {
		move_to_cpu(test, cpu);
		KUNIT_EXPECT_FALSE_MSG(test, can_read(area), "on CPU %u", cpu);
	}
}

static bool has_secret(struct page *page)
{
	u64 word = 0;

	copy_from_kernel_nofault(&word, page_address(page) + PAGE_SIZE / 2, sizeof(word));
	return word == SECRET;
}

static void free_wipes_all_but_shared_pages(struct kunit *test)
{
	struct page **pages = kunit_kcalloc(test, PAGES, sizeof(*pages), GFP_KERNEL);
	size_t unwiped = 0;
	void *area;

	KUNIT_ASSERT_NOT_NULL(test, pages);
	area = take_secret_area(test);
	for (size_t i = 0; i < PAGES; i++)
		pages[i] = vmalloc_to_page(area + i * PAGE_SIZE);
	get_page(pages[0]);
	kvfree(area);

	for (size_t i = 1; i < PAGES; i++)
		unwiped += has_secret(pages[i]);
	KUNIT_EXPECT_EQ(test, unwiped, 0);
	KUNIT_EXPECT_TRUE(test, has_secret(pages[0]));
	put_page(pages[0]);
}

static void new_area_shows_nothing_old(struct kunit *test)
{
	void *area = vmalloc(2 * SIZE);

	/* Nothing wipes these pages. */
	KUNIT_ASSERT_NOT_NULL(test, area);
	vfree(memset(area, 0xa5, 2 * SIZE));
	area = take_area(test);
	KUNIT_EXPECT_NULL(test, memchr_inv(area, 0, SIZE));
	kvfree(area);
}

struct history {
	struct watch *allocated, *freed;
};

static struct history watch_history(struct kunit *test)
{
	return (struct history){
		.allocated = watch_log(test, "Allocated by take_area"),
		.freed = watch_log(test, "Freed by drop_area"),
	};
}

static void expect_history(struct kunit *test, struct history history)
{
	KUNIT_EXPECT_EQ(test, claim_lines(history.allocated), 1);
	KUNIT_EXPECT_EQ(test, claim_lines(history.freed), 1);
}

static void stale_access_is_reported(struct kunit *test)
{
	struct history history = watch_history(test);
	void *stale;

	require_layer(test);
	stale = take_area(test);
	drop_area(stale);
	for (int scans = 0; scans < 2; scans++) {
		/* A probe only wants to know. */
		KUNIT_EXPECT_FALSE(test, can_read(stale));
		KUNIT_EXPECT_EQ(test, claim_reports(), 0);

		KUNIT_EXPECT_FALSE(test, touch_byte(stale, false));
		expect_report(test, "blocked access in cache kvmalloc: a read after free",
			      stale, "touch_byte");
		expect_history(test, history);
		KUNIT_EXPECT_FALSE(test, touch_byte(stale + SIZE - 1, true));
		expect_report(test, "blocked access in cache kvmalloc: a write after free",
			      stale + SIZE - 1, "touch_byte");
		expect_history(test, history);
		force_scan();
	}
}

/* Hardened usercopy finds no area there, and must leave the report to the fault. */
static void stale_copy_to_user_is_reported(struct kunit *test)
{
	struct watch *freed = watch_log(test, "Freed by drop_area");
	unsigned long user, length = 1;
	void *stale;

	require_layer(test);
	user = kunit_vm_mmap(test, NULL, 0, PAGE_SIZE, PROT_READ | PROT_WRITE,
			     MAP_ANONYMOUS | MAP_PRIVATE, 0);
	KUNIT_ASSERT_TRUE(test, user && !IS_ERR_VALUE(user));
	stale = take_area(test);
	drop_area(stale);
	OPTIMIZER_HIDE_VAR(length);
	KUNIT_EXPECT_EQ(test, copy_to_user((void __user *)user, stale, length), 1);
	KUNIT_EXPECT_GT(test, claim_reports(), 0);
	KUNIT_EXPECT_GT(test, claim_lines(freed), 0);
}

static void second_free_is_refused(struct kunit *test)
{
	struct history history = watch_history(test);
	void *stale, *newer;

	require_layer(test);
	stale = take_area(test);
	drop_area(stale);
	force_scan();
	vm_unmap_aliases();
	newer = take_area(test);

	blamed_kvfree(stale);
	expect_report(test, "double free in cache kvmalloc", stale, "blamed_kvfree");
	expect_history(test, history);
	blamed_vfree(stale);
	expect_report(test, "double free in cache kvmalloc", stale, "blamed_vfree");
	expect_history(test, history);
	KUNIT_EXPECT_NULL(test, blamed_kvrealloc(stale, 2 * SIZE));
	expect_report(test, "double free in cache kvmalloc", stale, "blamed_kvrealloc");
	expect_history(test, history);

	KUNIT_EXPECT_TRUE(test, can_read(newer));
	kvfree(newer);
}

static void atomic_free_counts_at_once(struct kunit *test)
{
	struct history history = watch_history(test);
	u64 first_word = 0;
	void *stale;

	require_layer(test);
	stale = take_secret_area(test);
	/* It counts as an interrupt, and keeps this CPU's worker from unmapping the area. */
	local_bh_disable();
	drop_area(stale);
	copy_from_kernel_nofault(&first_word, stale, sizeof(first_word));
	blamed_kvfree(stale);
	local_bh_enable();

	KUNIT_EXPECT_EQ(test, first_word, 0);
	expect_report(test, "double free in cache kvmalloc", stale, "blamed_kvfree");
	expect_history(test, history);
	for (int tries = 0; tries < 500 && can_read(stale); tries++)
		msleep(20);
	KUNIT_EXPECT_FALSE(test, can_read(stale));
}

static void resized_area_stays_protected(struct kunit *test)
{
	u64 *old, *moved;

	require_layer(test);
	old = take_secret_area(test);
	KUNIT_ASSERT_PTR_EQ(test, blamed_kvrealloc(old, PAGE_SIZE), (void *)old);
	KUNIT_ASSERT_PTR_EQ(test, blamed_kvrealloc(old, SIZE), (void *)old);
	moved = blamed_kvrealloc(old, 2 * SIZE);
	KUNIT_ASSERT_NOT_NULL(test, moved);
	KUNIT_EXPECT_EQ(test, moved[PAGE_SIZE / sizeof(u64) - 1], SECRET);
	KUNIT_EXPECT_NULL(test, memchr_inv((void *)moved + PAGE_SIZE, 0, 2 * SIZE - PAGE_SIZE));

	blamed_kvfree(old);
	expect_report(test, "double free in cache kvmalloc", old, "blamed_kvfree");
	KUNIT_EXPECT_NULL(test, blamed_kvrealloc(moved, 0));
	KUNIT_EXPECT_EQ(test, claim_reports(), 0);
	blamed_kvfree(moved);
	expect_report(test, "double free in cache kvmalloc", moved, "blamed_kvfree");
}

/* If it went on counting while a pointer holds it, scan after scan would free nothing. */
static void freed_area_counts_toward_one_scan(struct kunit *test)
{
	const size_t tables = SIZE / PTRS_PER_PTE;
	void *stale = take_area(test);

	force_scan();
	kvfree(stale);
	KUNIT_EXPECT_GT(test, ironheap_outsider_bytes(), tables);
	barrier_data(&stale);
	force_scan();
	KUNIT_EXPECT_LT(test, ironheap_outsider_bytes(), tables);
	barrier_data(&stale);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(pointer_keeps_the_range_out_of_use),
	KUNIT_CASE(free_unmaps_on_every_cpu),
	KUNIT_CASE(free_wipes_all_but_shared_pages),
	KUNIT_CASE(new_area_shows_nothing_old),
	KUNIT_CASE(stale_access_is_reported),
	KUNIT_CASE(stale_copy_to_user_is_reported),
	KUNIT_CASE(second_free_is_refused),
	KUNIT_CASE(atomic_free_counts_at_once),
	KUNIT_CASE(resized_area_stays_protected),
	KUNIT_CASE(freed_area_counts_toward_one_scan),
	{}
};

IRONHEAP_SUITE(temporal_areas, cases);
