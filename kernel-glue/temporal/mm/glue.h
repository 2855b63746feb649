/* SPDX-License-Identifier: GPL-2.0 */
/* What Rust uses of the temporal layer's shims. windows.h has the other direction. */
#ifndef MM_IRONHEAP_WINDOWS_GLUE_H
#define MM_IRONHEAP_WINDOWS_GLUE_H

enum ironheap_gate {
	IRONHEAP_GATE_OFF,
	IRONHEAP_GATE_AUTO,
	IRONHEAP_GATE_PKU,
	IRONHEAP_GATE_PKS,
	IRONHEAP_GATE_UNMAP,
};

/* Why each cannot be had, or NULL. */
struct ironheap_obstacles {
	const char *to_windows;
	const char *to_pku;
	const char *to_pks;
};

struct ironheap_window_plan {
	unsigned long start;
	unsigned int shift;
	unsigned int count;
	u64 page_bits;
	u64 link_bits;
	u64 frame_mask;
};

/* The last two are what the worker does under pressure, the more urgent last. */
enum ironheap_errand {
	IRONHEAP_ROTATE,
	IRONHEAP_SCAN,
	IRONHEAP_ROUTINE,
	IRONHEAP_RECLAIM,
	IRONHEAP_AVERT_OOM,
};

enum ironheap_figure {
	IRONHEAP_QUARANTINE_BYTES,
	IRONHEAP_QUARANTINE_LIMIT,
	IRONHEAP_DEAD_BYTES,
	IRONHEAP_TABLE_BYTES,
	IRONHEAP_ROTATIONS,
	IRONHEAP_RELEASED_BYTES,
	IRONHEAP_SCANS,
	IRONHEAP_BLOCKED_PAGES,
	IRONHEAP_LONGEST_PAUSE_NS,
	IRONHEAP_LAST_PAUSE_NS,
	IRONHEAP_LAST_SCAN_BYTES,
	IRONHEAP_FIGURES,
};

/* linux/temporal/reader.rs */
struct ironheap_reader {
	unsigned long settled[256];
};

struct ironheap_pause {
	unsigned long bytes;
	u64 nanoseconds;
};

/* As in <linux/ironheap_pkru.h>, which keys.c asserts. */
#define IRONHEAP_FIRST_GATE_KEY	12

/* boot.c: the PUD table for each 512 GiB of the windows, by that number modulo the size. */
#define IRONHEAP_TOP_TABLES	64
extern void *ironheap_top_tables[IRONHEAP_TOP_TABLES];

/* keys.c */
void ironheap_load_keys_everywhere(u32 rights);

/* scan.c */
bool ironheap_is_poisoned(const void *address);
struct ironheap_pause ironheap_stop_and_scan(void *collector);

/* worker.c */
void ironheap_wake_collector(void);
void ironheap_wait_for_collector(void);
void ironheap_wait_for_readers(void);
void ironheap_flush_everywhere(void);
unsigned long ironheap_dead_bytes(void);

#endif /* MM_IRONHEAP_WINDOWS_GLUE_H */
