// SPDX-License-Identifier: GPL-2.0
/* /proc/slabmem: where all of Slab: in /proc/meminfo has gone. */

#include <linux/init.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#include "internal.h"

struct destroyed {
	struct list_head list;
	struct kmem_cache *cache;
};

/* Under slab_mutex. */
static LIST_HEAD(destroyed_caches);

void ironheap_list_destroyed(struct kmem_cache *s)
{
	struct destroyed *entry = kmalloc(sizeof(*entry), GFP_KERNEL);

	if (!entry)
		return;
	entry->cache = s;
	list_add_tail(&entry->list, &destroyed_caches);
}

/* In bytes, but for the last two. */
struct row {
	size_t all, live, dead, free;
	unsigned long live_objects, dead_objects;
};

struct table {
	struct seq_file *file;
	struct row total;
	/* What the caches have of protected memory. */
	size_t protected;
};

static void print_row(struct seq_file *file, const char *name, const char *suffix, struct row row)
{
	size_t in_slots = row.live + row.dead + row.free;

	seq_setwidth(file, 31);
	seq_printf(file, "%s%s", name, suffix);
	seq_pad(file, ' ');
	seq_printf(file, "%9zu %9zu %9zu %9zu %9zu %10lu %10lu\n", row.all / SZ_1K,
		   row.live / SZ_1K, row.dead / SZ_1K, row.free / SZ_1K,
		   (row.all - min(in_slots, row.all)) / SZ_1K, row.live_objects, row.dead_objects);
}

static void add_row(struct table *table, const char *name, const char *suffix, struct row row)
{
	table->total.all += row.all;
	table->total.live += row.live;
	table->total.dead += row.dead;
	table->total.free += row.free;
	table->total.live_objects += row.live_objects;
	table->total.dead_objects += row.dead_objects;
	print_row(table->file, name, suffix, row);
}

static void add_cache(struct table *table, struct kmem_cache *s, const char *suffix)
{
	struct ironheap_usage usage = ironheap_usage_of(s);
	struct row row = {
		.all = ironheap_sum_of(&s->counts->pages) * PAGE_SIZE,
		.live = usage.live * s->size,
		.dead = usage.dead * s->size,
		.free = (usage.info.slots - usage.info.in_use) * s->size,
		.live_objects = usage.live,
		.dead_objects = usage.dead,
	};

	/* Its slabs are cut from pages that are counted already. */
	if (hook_serves_cache(s)) {
		row.all = round_up(usage.info.slots * s->size, SZ_1K);
		table->protected += row.all;
	}
	add_row(table, s->name, suffix, row);
	cond_resched();
}

static struct row outside_caches(enum ironheap_use use, size_t shown)
{
	size_t bytes = ironheap_sum_of(&ironheap_pages_here[use]) * PAGE_SIZE;

	return (struct row){ .all = bytes - min(shown, bytes) };
}

static int show(struct seq_file *file, void *unused)
{
	struct table table = { .file = file };
	struct destroyed *entry;
	struct kmem_cache *s;

	seq_printf(file, "%-32s%9s %9s %9s %9s %9s %10s %10s\n", "name", "all_kB", "live_kB",
		   "dead_kB", "free_kB", "other_kB", "live_objs", "dead_objs");
	scoped_guard(mutex, &slab_mutex) {
		list_for_each_entry(s, &slab_caches, list) {
			/* It is called again, with a larger buffer. */
			if (seq_has_overflowed(file))
				return 0;
			add_cache(&table, s, "");
		}
		list_for_each_entry(entry, &destroyed_caches, list)
			add_cache(&table, entry->cache, "[destroyed]");
	}
	add_row(&table, "[kmalloc-large]", "", outside_caches(IRONHEAP_FOR_LARGE_OBJECTS, 0));
	add_row(&table, "[metadata]", "", outside_caches(IRONHEAP_FOR_METADATA, 0));
	add_row(&table, "[protected]", "",
		outside_caches(IRONHEAP_FOR_PROTECTED_MEMORY, table.protected));
	print_row(file, "[total]", "", table.total);
	return 0;
}

static int __init create_file(void)
{
	/* Root only, like /proc/slabinfo. */
	proc_create_single("slabmem", 0400, NULL, show);
	return 0;
}
device_initcall(create_file);
