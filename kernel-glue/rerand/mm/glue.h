/* SPDX-License-Identifier: GPL-2.0 */
/* Every function of rerand that crosses between C and Rust, and the records that call.S reads. */
#ifndef MM_IRONHEAP_RERAND_GLUE_H
#define MM_IRONHEAP_RERAND_GLUE_H

/* For call.S. Rust asserts that its records agree. */
#define RERAND_GENERATION_BASE		0
#define RERAND_GENERATION_COUNTERS	8
#define RERAND_COUNTER_ENTERED		0
#define RERAND_COUNTER_LEFT		8
#define RERAND_STACK_STATE		0
#define RERAND_STACK_TOP		8
#define RERAND_STACK_BUSY_BIT		0
#define RERAND_STACK_USED		2
#define RERAND_STACK_PAGES		4
#define RERAND_STACKS_PER_CPU		4

/* Why a call did not switch stacks. */
#define RERAND_NO_SWITCH_IN_INTERRUPT	0
#define RERAND_NO_SWITCH_NESTED		1
#define RERAND_NO_SWITCH_POOL_EMPTY	2
#define RERAND_NO_SWITCH_REASONS	3

#define RERAND_DEFAULT_PERIOD_MS	CONFIG_IRONHEAP_RERAND_MS_DEFAULT

#ifndef __ASSEMBLY__

#include "../core/glue.h"

struct load_info;
struct module;

/* What the layer starts from. logic/policy.rs explains the members, and decides. */
struct rerand_boot_info {
	/* The boot arguments. */
	bool encrypt;
	bool switch_stacks;
	bool allow_bare_returns;
	/* Whether the configuration names a module for each mode. */
	bool any_moves;
	bool any_is_placed;
	/* The CPU and its mitigations. */
	bool is_xen_pv;
	bool has_nx;
	bool tracks_call_depth;
	bool uses_retpolines;
	bool uses_its_thunks;
	bool uses_return_thunk;
	bool return_thunk_is_its;
};

/* All of it is zero if the layer was not asked for. */
struct rerand_outcome {
	/* Why the layer is off, or NULL. */
	const char *error;
	bool encrypts;
	bool switches_stacks;
	bool has_bare_returns;
};

/* The region, and the bits of its page-table entries. */
struct rerand_layout {
	unsigned long top_frame;
	unsigned int levels;
	unsigned long start;
	unsigned long pages;
	u64 link_bits;
	u64 code_bits;
	u64 key_bits;
	u64 stack_bits;
	u64 accessed_bit;
	u64 frame_mask;
};

struct rerand_section {
	u8 *start;
	size_t bytes;
};

enum rerand_statistic {
	RERAND_MOVES,
	RERAND_FAILED_MOVES,
	RERAND_PINNED,
	RERAND_OLDEST_PINNED_MS,
	RERAND_TABLE_BYTES,
	RERAND_LENT_STACKS,
	RERAND_STATISTICS,
};

/* Rust defines these, and documents each there. */

/* linux/load.rs */
const char *rerand_apply_plan(const struct load_info *info);

/* linux/settings.rs */
bool rerand_set_mode(const char *name);
const char *rerand_status(void);
unsigned int rerand_period_ms(void);
void rerand_set_period_ms(unsigned int period);

/* linux/mover.rs, through compose */
struct rerand_outcome ironheap_rerand_start(const struct rerand_boot_info *info);
bool ironheap_rerand_add_module(struct module *mod, const struct load_info *info);
void ironheap_rerand_remove_module(struct module *mod);
int ironheap_rerand_run_mover(void *unused);
void ironheap_rerand_move_now(void);
u64 ironheap_rerand_read_statistic(enum rerand_statistic which);
void ironheap_rerand_list_modules(void *file);

/* C defines the rest. */

/* boot.c */
bool rerand_reserve_region(struct rerand_layout *layout);

/* files.c. @file is a struct seq_file. */
void rerand_show_module(void *file, struct module *mod, const char *mode, u64 moves, size_t pinned);

/* got.c */
void rerand_write_constant(void *place, unsigned long word);
bool rerand_may_branch_to(unsigned long address);

/* load.c */
struct rerand_section rerand_find_section(const struct load_info *info, const char *name);
void rerand_trim_section(const struct load_info *info, const char *name, size_t bytes);

/* memory.c. No page has frame 0, and no counters offset 0. */
unsigned long rerand_alloc_page(gfp_t gfp);
void rerand_free_page(unsigned long pfn);
unsigned long rerand_code_frame(unsigned long load_address);
bool rerand_set_nx(unsigned long load_address, size_t pages);
unsigned long rerand_alloc_counters(void);
unsigned long rerand_sum_counters(unsigned long counters, size_t offset);

/* mover.c */
bool rerand_start_mover(void);
void rerand_lock_mover(void);
void rerand_unlock_mover(void);
void rerand_wake_mover(void);
void rerand_mover_sleep(u64 nanoseconds);
void rerand_fence_all_cpus(void);
void rerand_flush_region(void);
u64 rerand_now(void);

/* pools.c */
void rerand_offer_stack(unsigned int cpu, unsigned int slot, const void *stack);
bool rerand_stacks_are_watched(void);

/* unalias.c */
void rerand_mark_code_pages(unsigned long load_address, size_t pages);
unsigned long rerand_mark_key_page(void *key);

#endif /* __ASSEMBLY__ */
#endif /* MM_IRONHEAP_RERAND_GLUE_H */
