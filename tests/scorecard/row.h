/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SCORECARD_ROW_H
#define SCORECARD_ROW_H

#include <linux/compiler.h>
#include <linux/printk.h>

/**
 * struct row - One mistake, and the look for its harm.
 * @name: As in rows.toml.
 * @prepare: Uses the kernel only correctly. Returns 0 or a negative error number.
 * @mistake: May kill its task. NULL if LKDTM makes the mistake.
 * @look: Runs in another task, makes no mistake of its own, and ends with one
 *        of harm(), no_harm() and failed().
 * @reuse: Optional. Ends what @prepare began, after run.sh has taken the temporal
 *         layer, if there is one, through several rotations and scans.
 */
struct row {
	const char *name;
	int (*prepare)(void);
	void (*mistake)(void);
	void (*look)(void);
	void (*reuse)(void);
};

/* One table for each class of mistake. Each ends with an empty row. */
extern const struct row free_rows[], overflow_rows[], stale_rows[], uninit_rows[], lkdtm_rows[];
extern const struct row list_rows[], credential_rows[], gate_rows[], metadata_rows[];
extern const struct row holder_rows[], helper_rows[], confinement_rows[], label_rows[];
extern const struct row successor_rows[], kept_rows[], leftover_rows[], code_rows[];
extern const struct row partition_rows[], guard_rows[], canary_rows[], order_rows[];

#define say(fmt, ...)		pr_info("scorecard: " fmt "\n", ##__VA_ARGS__)
#define harm(fmt, ...)		say("harm: " fmt, ##__VA_ARGS__)
#define failed(fmt, ...)	say("failed: " fmt, ##__VA_ARGS__)

__printf(1, 2) void no_harm(const char *fmt, ...);

/* Notes that the allocator refused a layout that the row wanted. no_harm() repeats it. */
__printf(1, 2) void denied(const char *fmt, ...);

#endif
