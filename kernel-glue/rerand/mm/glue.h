/* SPDX-License-Identifier: GPL-2.0 */
/* What Rust uses of the rerand layer's shims. moving.h has the other direction. */
#ifndef MM_IRONHEAP_MOVING_GLUE_H
#define MM_IRONHEAP_MOVING_GLUE_H

/* For call.S. Rust asserts that its records agree. */
#define IRONHEAP_GENERATION_BASE	0
#define IRONHEAP_GENERATION_COUNTERS	8
#define IRONHEAP_COUNTER_ENTERED	0
#define IRONHEAP_COUNTER_LEFT		8
#define IRONHEAP_STACK_STATE		0
#define IRONHEAP_STACK_TOP		8
#define IRONHEAP_STACK_BUSY_BIT		0
#define IRONHEAP_STACK_USED		2
#define IRONHEAP_DEFAULT_PERIOD_MS	CONFIG_IRONHEAP_RERAND_MS_DEFAULT

#define IRONHEAP_STACK_PAGES		4
#define IRONHEAP_STACKS_PER_CPU		4

/* Why a call stayed on the stack that it was on. */
#define IRONHEAP_STAY_IN_INTERRUPT	0
#define IRONHEAP_STAY_NESTED		1
#define IRONHEAP_STAY_OUT_OF_STOCK	2
#define IRONHEAP_STAY_REASONS		3

#ifndef __ASSEMBLY__

struct load_info;
struct module;

/* What the boot arguments ask for, and what the CPU needs. */
struct ironheap_rerand_wishes {
	bool encrypt;
	bool switch_stacks;
	bool allow_bare_returns;
	/* Whether the configuration names a module for each. */
	bool any_moves;
	bool any_is_placed;
	bool needs_retpoline;
	/* Indirect branches and returns are safe only in the upper half of a cache line. */
	bool has_its;
	/* Returns are safe only through the kernel's own thunk. */
	bool needs_kernel_thunk;
	/* Why there can be no aliases, or NULL. */
	const char *obstacle;
};

struct ironheap_region_plan {
	unsigned long top_frame;
	unsigned int levels;
	unsigned long start;
	unsigned long pages;
	u64 link_bits;
	u64 code_bits;
	u64 key_bits;
	u64 stack_bits;
	u64 frame_mask;
};

struct ironheap_section {
	u8 *start;
	size_t bytes;
};

enum ironheap_rerand_figure {
	IRONHEAP_MOVES,
	IRONHEAP_FAILED_MOVES,
	IRONHEAP_PINNED,
	IRONHEAP_OLDEST_PINNED_MS,
	IRONHEAP_REGION_TABLE_BYTES,
	IRONHEAP_LENT_STACKS,
	IRONHEAP_RERAND_FIGURES,
};

/* boot.c */
bool ironheap_reserve_region(struct ironheap_region_plan *plan);

/* files.c */
void ironheap_show_module(void *listing, struct module *mod, const char *mode, u64 moves,
			  size_t pinned);

/* got.c */
void ironheap_write_constant(void *place, unsigned long word);
bool ironheap_may_branch_to(unsigned long address);

/* home.c */
void ironheap_mark_home(unsigned long home, size_t pages);
unsigned long ironheap_adopt_key_page(void *key);
bool ironheap_close_home(unsigned long home, size_t pages);

/* load.c */
struct ironheap_section ironheap_find_section(const struct load_info *info, const char *name);
void ironheap_trim_section(const struct load_info *info, const char *name, size_t bytes);

/* memory.c. No page has frame 0, and no counters offset 0. */
unsigned long ironheap_new_region_page(gfp_t gfp);
void ironheap_free_region_page(unsigned long pfn);
unsigned long ironheap_code_frame(unsigned long home);
unsigned long ironheap_new_counters(void);
unsigned long ironheap_sum_counters(unsigned long counters, size_t offset);

/* pools.c */
void ironheap_offer_stack(unsigned int cpu, unsigned int slot, const void *stack);
bool ironheap_stacks_are_watched(void);

/* worker.c */
bool ironheap_start_mover(void);
void ironheap_lock_mover(void);
void ironheap_unlock_mover(void);
void ironheap_wake_mover(void);
void ironheap_mover_sleep(u64 nanoseconds);
void ironheap_fence_all_cpus(void);
void ironheap_flush_region(void);
u64 ironheap_now(void);

#endif /* __ASSEMBLY__ */
#endif /* MM_IRONHEAP_MOVING_GLUE_H */
