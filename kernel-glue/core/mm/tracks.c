// SPDX-License-Identifier: GPL-2.0
/* Who allocated and freed an object: taking the backtraces of slab_debug=U, and showing both. */

#include <linux/jiffies.h>
#include <linux/kallsyms.h>
#include <linux/stackdepot.h>
#include <linux/stacktrace.h>

#include "internal.h"

/* The allocator's own frames take up to a quarter of these. */
#define MAX_FRAMES 32

/* The entry points leave by tail calls, so no fixed number of frames is ours. */
static bool is_in_allocator(unsigned long frame)
{
	static const char * const prefixes[] = {
		"kfree_traced", "kfree_refused", "kfree_sanitized", "kfree_outside_slabs",
		"kmem_cache_", "__kmem_cache_", "__kmalloc", "ksize", "__ksize",
	};
	char name[KSYM_SYMBOL_LEN];

	if (!is_kernel_text(frame))
		return false;
	sprint_symbol_no_offset(name, frame - 1);
	for (unsigned int i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (str_has_prefix(name, prefixes[i]))
			return true;
	}
	/* A Rust symbol has its crate's name in the middle. */
	return !strcmp(name, "kfree") || strstr(name, "ironheap_");
}

/* Leaves at least one of @count. */
static unsigned int own_frames(const unsigned long *frames, unsigned int count)
{
	unsigned int own = 0;

	while (own + 1 < count && is_in_allocator(frames[own]))
		own++;
	return own;
}

unsigned long ironheap_load_address(unsigned long address)
{
	return hook_load_address(address);
}

unsigned long ironheap_allocator_caller(void)
{
	unsigned long frames[MAX_FRAMES / 2] = {};
	unsigned int count = 0;

#ifdef CONFIG_STACKTRACE
	count = stack_trace_save(frames, ARRAY_SIZE(frames), 0);
#endif
	return frames[own_frames(frames, count)];
}

/* Only debugged caches call it, and SLUB_DEBUG selects the depot. */
void ironheap_track_caller(struct ironheap_track *track, gfp_t gfp)
{
#ifdef CONFIG_SLUB_DEBUG
	unsigned long frames[MAX_FRAMES];
	unsigned int count = stack_trace_save(frames, ARRAY_SIZE(frames), 1);

	track->stack = stack_depot_save(frames, count, gfp);
	track->pid = current->pid;
	track->cpu = raw_smp_processor_id();
	track->jiffies = jiffies;
#endif
}

/* Returns how many frames there are, from the allocator's caller on. */
unsigned int ironheap_frames_of(const struct ironheap_track *track, unsigned long **frames)
{
	unsigned int count, own;

	if (!IS_ENABLED(CONFIG_SLUB_DEBUG) || !track->stack)
		return 0;
	count = stack_depot_fetch(track->stack, frames);
	own = own_frames(*frames, count);
	*frames += own;
	return count - own;
}

static void log_track(const char *event, const struct ironheap_track *track, unsigned int now)
{
	unsigned long *frames;
	unsigned int count = ironheap_frames_of(track, &frames);

	if (count && track->pid != UINT_MAX)
		pr_err("%s by task %u on CPU %u, %u ms ago:\n", event, track->pid, track->cpu,
		       jiffies_to_msecs(now - track->jiffies));
	else if (count)
		pr_err("%s by:\n", event);
	else if (track->caller)
		pr_err("%s by %pB\n", event, (void *)track->caller);
	for (unsigned int i = 0; i < count; i++)
		pr_err(" %pB\n", (void *)frames[i]);
}

void ironheap_log_history(const struct ironheap_track history[2])
{
	/* Once, as printing takes long enough to put the two ages out of order. */
	unsigned int now = jiffies;

	log_track("Allocated", &history[0], now);
	log_track("Freed", &history[1], now);
}

void ironheap_log_tracks(const void *address)
{
	struct ironheap_track history[2];

	ironheap_history_of(address, &history[0], &history[1]);
	ironheap_log_history(history);
}

#ifdef CONFIG_PRINTK
static void copy_track(void *to[KS_ADDRS_COUNT], const struct ironheap_track *track)
{
	unsigned long *frames;
	unsigned int count = ironheap_frames_of(track, &frames);

	for (unsigned int i = 0; i < count && i < KS_ADDRS_COUNT; i++)
		to[i] = (void *)frames[i];
}

/* For kmem_dump_obj(). */
void ironheap_describe_tracks(const void *address, struct kmem_obj_info *info)
{
	struct ironheap_track allocated, freed;

	ironheap_history_of(address, &allocated, &freed);
	copy_track(info->kp_stack, &allocated);
	copy_track(info->kp_free_stack, &freed);
	info->kp_ret = info->kp_stack[0] ?: (void *)allocated.caller;
}
#endif
