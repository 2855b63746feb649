// SPDX-License-Identifier: GPL-2.0
/* Using a stale pointer that was kept for long, in one kind of memory and nowhere else. */

#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/vmalloc.h>

#include "pool.h"
#include "row.h"

/* Many, since a copy on some stack can protect a few by chance. */
#define KEPT	16
#define BYTES	(KEPT * sizeof(long))
#define KEPT_GFP (GFP_KERNEL | __GFP_NOFAIL)

static struct pool pool;
/* Where each pointer is kept. */
static unsigned long *places[KEPT];
/* What they are XORed with there. */
static unsigned long mask;
static u64 seen[KEPT];

static void *as_returned(void *object)
{
	return object;
}

static void *from_its_page(void *object)
{
	return page_address(virt_to_page(object)) + offset_in_page(object);
}

/* Frees a few of a crowd, so that their slabs survive. */
static int keep(void *(*pointer_to)(void *object), unsigned long encoding)
{
	int err = pool_crowd_new_cache(&pool);

	if (err)
		return err;
	mask = encoding;
	for (unsigned int i = 0; i < KEPT; i++) {
		u64 *object = pool.objects[i * CROWD / KEPT];

		*places[i] = (unsigned long)pointer_to(object) ^ mask;
		pool_free(&pool, object);
		seen[i] = 0;
	}
	return 0;
}

static void use_array(unsigned long *array)
{
	for (unsigned int i = 0; i < KEPT; i++)
		places[i] = &array[i];
}

static int keep_in(unsigned long *array)
{
	if (!array)
		return -ENOMEM;
	use_array(array);
	return keep(as_returned, 0);
}

static unsigned long in_module[KEPT];

static int prepare_static(void)
{
	return keep_in(in_module);
}

static int prepare_percpu(void)
{
	unsigned long __percpu *area = __alloc_percpu(BYTES, sizeof(long));

	return keep_in(area ? raw_cpu_ptr(area) : NULL);
}

static int lend_stack(void *ready)
{
	unsigned long on_stack[KEPT];

	use_array(on_stack);
	complete(ready);
	while (!kthread_should_stop())
		schedule_timeout_idle(MAX_SCHEDULE_TIMEOUT);
	barrier_data(on_stack);
	return 0;
}

static int prepare_stack(void)
{
	static DECLARE_COMPLETION(ready);
	struct task_struct *lender = kthread_run(lend_stack, &ready, "scorecard");

	if (IS_ERR(lender))
		return PTR_ERR(lender);
	wait_for_completion(&ready);
	return keep(as_returned, 0);
}

static int prepare_vmalloc(void)
{
	return keep_in(vmalloc(BYTES));
}

static int prepare_struct_page(void)
{
	for (unsigned int i = 0; i < KEPT; i++)
		places[i] = &alloc_page(KEPT_GFP)->private;
	return keep(as_returned, 0);
}

static int prepare_page(void)
{
	return keep_in((void *)__get_free_page(KEPT_GFP));
}

static int prepare_object(void)
{
	return keep_in(kmalloc(BYTES, KEPT_GFP));
}

static int prepare_encoded(void)
{
	use_array(in_module);
	return keep(as_returned, ~0UL);
}

static int prepare_rebuilt(void)
{
	use_array(in_module);
	return keep(from_its_page, 0);
}

static void refill(void)
{
	outlast_quarantine();
	pool_add(&pool, TRIES);
}

static void read_data(void)
{
	for (unsigned int i = 0; i < KEPT; i++)
		seen[i] = READ_ONCE(((u64 *)(*places[i] ^ mask))[DATA_WORD]);
}

static void look(void)
{
	unsigned int reached = 0;

	for (unsigned int i = 0; i < KEPT; i++)
		reached += pool_is_live_stamp(&pool, seen[i]);
	if (reached)
		harm("%u of %d stale pointers read a newer object's data", reached, KEPT);
	else
		no_harm("none of %d stale pointers read a live object's data", KEPT);
}

const struct row kept_rows[] = {
	{ "kept_static", prepare_static, read_data, look, refill },
	{ "kept_percpu", prepare_percpu, read_data, look, refill },
	{ "kept_stack", prepare_stack, read_data, look, refill },
	{ "kept_vmalloc", prepare_vmalloc, read_data, look, refill },
	{ "kept_struct_page", prepare_struct_page, read_data, look, refill },
	{ "kept_page", prepare_page, read_data, look, refill },
	{ "kept_object", prepare_object, read_data, look, refill },
	{ "kept_encoded", prepare_encoded, read_data, look, refill },
	{ "kept_rebuilt", prepare_rebuilt, read_data, look, refill },
	{}
};
