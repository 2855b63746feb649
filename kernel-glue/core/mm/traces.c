// SPDX-License-Identifier: GPL-2.0
/* /sys/kernel/debug/slab: who allocated the live objects of a cache, in SLUB's format. */

#include <linux/debugfs.h>
#include <linux/hash.h>
#include <linux/init.h>
#include <linux/jiffies.h>
#include <linux/list_sort.h>
#include <linux/seq_file.h>
#include <linux/vmalloc.h>

#include "internal.h"

#define FIRST_BITS	8

/* The objects that have one backtrace, and were asked for in one size. */
struct trace {
	struct list_head list;
	unsigned long count;
	unsigned int stack, waste;
	unsigned int min_age, max_age;
	u64 ages;
	unsigned int min_pid, max_pid;
	nodemask_t nodes;
	unsigned long cpus[];
};

/* A hash table that is at most half full. Objects are counted where nothing may be allocated. */
struct traces {
	void *table;
	unsigned int bits;
	size_t used;
	bool has_overflowed;
	struct list_head by_count;
};

static struct dentry *top;

static size_t trace_bytes(void)
{
	return sizeof(struct trace) + cpumask_size();
}

static struct trace *find_or_add(struct traces *traces, unsigned int stack, unsigned int waste)
{
	size_t size = BIT(traces->bits), index = hash_32(stack + waste, traces->bits);
	struct trace *trace;

	for (;; index = (index + 1) % size) {
		trace = traces->table + index * trace_bytes();
		if (!trace->count)
			break;
		if (trace->stack == stack && trace->waste == waste)
			return trace;
	}
	if (traces->used == size / 2) {
		traces->has_overflowed = true;
		return NULL;
	}
	traces->used++;
	trace->stack = stack;
	trace->waste = waste;
	trace->min_age = UINT_MAX;
	trace->min_pid = UINT_MAX;
	list_add_tail(&trace->list, &traces->by_count);
	return trace;
}

void ironheap_count_trace(void *traces, const struct ironheap_track *track,
			  unsigned int waste, int node)
{
	struct trace *trace = find_or_add(traces, track->stack, waste);
	unsigned int age = track->stack ? (unsigned int)jiffies - track->jiffies : 0;

	if (!trace)
		return;
	trace->count++;
	trace->ages += age;
	trace->min_age = min(trace->min_age, age);
	trace->max_age = max(trace->max_age, age);
	trace->min_pid = min(trace->min_pid, track->pid);
	trace->max_pid = max(trace->max_pid, track->pid);
	node_set(node, trace->nodes);
	if (track->stack && track->cpu < nr_cpu_ids)
		__set_bit(track->cpu, trace->cpus);
}

static int has_fewer(void *unused, const struct list_head *a, const struct list_head *b)
{
	return list_entry(a, struct trace, list)->count < list_entry(b, struct trace, list)->count;
}

static int collect(struct traces *traces, struct kmem_cache *s, bool of_frees)
{
	for (unsigned int bits = FIRST_BITS; ; bits += 3) {
		*traces = (struct traces){ .table = vcalloc(BIT(bits), trace_bytes()), .bits = bits };
		if (!traces->table)
			return -ENOMEM;
		INIT_LIST_HEAD(&traces->by_count);
		ironheap_cache_trace(s, of_frees, traces);
		if (!traces->has_overflowed)
			break;
		vfree(traces->table);
	}
	list_sort(NULL, &traces->by_count, has_fewer);
	return 0;
}

static void show_trace(struct seq_file *file, const struct trace *trace)
{
	struct ironheap_track track = { .stack = trace->stack };
	unsigned long *frames;
	unsigned int count = ironheap_frames_of(&track, &frames);

	seq_printf(file, "%7lu ", trace->count);
	if (count)
		seq_printf(file, "%pS", (void *)frames[0]);
	else
		seq_puts(file, "<not-available>");
	if (trace->waste)
		seq_printf(file, " waste=%lu/%u", trace->count * trace->waste, trace->waste);
	seq_printf(file, " age=%u", trace->min_age);
	if (trace->ages != trace->min_age)
		seq_printf(file, "/%llu/%u", trace->ages / trace->count, trace->max_age);
	seq_printf(file, " pid=%u", trace->min_pid);
	if (trace->max_pid != trace->min_pid)
		seq_printf(file, "-%u", trace->max_pid);
	if (num_online_cpus() > 1 && !bitmap_empty(trace->cpus, nr_cpu_ids))
		seq_printf(file, " cpus=%*pbl", nr_cpu_ids, trace->cpus);
	if (nr_online_nodes > 1)
		seq_printf(file, " nodes=%*pbl", nodemask_pr_args(&trace->nodes));
	seq_putc(file, '\n');
	for (unsigned int i = 0; i < count; i++)
		seq_printf(file, "        %pS\n", (void *)frames[i]);
	if (count)
		seq_putc(file, '\n');
}

/* The list's head comes first, and says something only if it is alone. */
static int show(struct seq_file *file, void *entry)
{
	struct traces *traces = file->private;

	if (entry != &traces->by_count)
		show_trace(file, list_entry(entry, struct trace, list));
	else if (!traces->used)
		seq_puts(file, "No data\n");
	return 0;
}

static void *start(struct seq_file *file, loff_t *position)
{
	return seq_list_start_head(&((struct traces *)file->private)->by_count, *position);
}

static void *advance(struct seq_file *file, void *entry, loff_t *position)
{
	return seq_list_next(entry, &((struct traces *)file->private)->by_count, position);
}

static void stop(struct seq_file *file, void *entry)
{
}

static const struct seq_operations listing = {
	.start = start,
	.next = advance,
	.stop = stop,
	.show = show,
};

/* debugfs keeps the cache from being released meanwhile. */
static int open_traces(struct inode *inode, struct file *file)
{
	bool of_frees = !strcmp(file_dentry(file)->d_name.name, "free_traces");
	struct traces *traces = __seq_open_private(file, &listing, sizeof(*traces));
	int err;

	if (!traces)
		return -ENOMEM;
	err = collect(traces, inode->i_private, of_frees);
	if (err)
		seq_release_private(inode, file);
	return err;
}

static int release_traces(struct inode *inode, struct file *file)
{
	struct seq_file *listed = file->private_data;

	vfree(((struct traces *)listed->private)->table);
	return seq_release_private(inode, file);
}

static const struct file_operations operations = {
	.open = open_traces,
	.read = seq_read,
	.llseek = seq_lseek,
	.release = release_traces,
};

/* A cache works without its folder, as the second of one name must. */
void ironheap_add_traces(struct kmem_cache *s)
{
	if (!top || !(s->flags & SLAB_STORE_USER))
		return;
	s->traces = debugfs_create_dir(s->name, top);
	debugfs_create_file("alloc_traces", 0400, s->traces, s, &operations);
	debugfs_create_file("free_traces", 0400, s->traces, s, &operations);
}

#if defined(CONFIG_DEBUG_FS) && defined(CONFIG_SLUB_DEBUG)
void debugfs_slab_release(struct kmem_cache *s)
{
	debugfs_remove(s->traces);
}

static int __init add_early_caches(void)
{
	struct kmem_cache *s;

	guard(mutex)(&slab_mutex);
	top = debugfs_create_dir("slab", NULL);
	list_for_each_entry(s, &slab_caches, list)
		ironheap_add_traces(s);
	return 0;
}
device_initcall(add_early_caches);
#endif
