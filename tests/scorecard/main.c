// SPDX-License-Identifier: GPL-2.0
/*
 * The scorecard's mistakes. Writing "prepare", "mistake" and "look" in turn to
 * /sys/kernel/debug/mistakes/ROW runs those steps in the writer's context.
 *
 * A step may be killed at any point, so nothing here takes a lock, and the
 * module cannot be unloaded.
 */

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "row.h"

static const struct row *const classes[] = {
	free_rows, overflow_rows, stale_rows, uninit_rows, lkdtm_rows,
	list_rows, credential_rows, metadata_rows, gate_rows, holder_rows, helper_rows,
	confinement_rows, label_rows, successor_rows, kept_rows, leftover_rows, code_rows,
	partition_rows, guard_rows, canary_rows, order_rows,
};

/* The row that is ready for its mistake, and the one that is ready for its look. */
static const struct row *prepared, *mistaken;
static char denial[96];

void denied(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(denial, sizeof(denial), fmt, args);
	va_end(args);
}

void no_harm(const char *fmt, ...)
{
	va_list args;
	struct va_format checked = { .fmt = fmt, .va = &args };

	va_start(args, fmt);
	say("no harm: %pV%s%s", &checked, *denial ? "; " : "", denial);
	va_end(args);
}

static int prepare(const struct row *row)
{
	int err;

	*denial = '\0';
	mistaken = NULL;
	err = row->prepare();
	if (err)
		failed("cannot set up %s: error %d", row->name, err);
	prepared = err ? NULL : row;
	return err;
}

static int run_step(const struct row *row, const char *step)
{
	if (sysfs_streq(step, "prepare"))
		return prepare(row);

	if (sysfs_streq(step, "mistake") && row == prepared) {
		prepared = NULL;
		mistaken = row;
		if (row->reuse)
			row->reuse();
		say("mistake");
		if (row->mistake)
			row->mistake();
		return 0;
	}

	if (sysfs_streq(step, "look") && row == mistaken) {
		mistaken = NULL;
		row->look();
		return 0;
	}
	return -EINVAL;
}

static ssize_t row_write(struct file *file, const char __user *text, size_t length, loff_t *pos)
{
	char step[16] = {};
	int err;

	if (length >= sizeof(step))
		return -EINVAL;
	if (copy_from_user(step, text, length))
		return -EFAULT;

	/* Allocators keep free objects for each CPU, and all steps must see the same ones. */
	err = set_cpus_allowed_ptr(current, cpumask_of(cpumask_first(cpu_online_mask)));
	if (!err)
		err = run_step(file->private_data, step);
	return err ?: length;
}

static const struct file_operations row_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.write = row_write,
};

static int __init mistakes_init(void)
{
	struct dentry *directory = debugfs_create_dir(KBUILD_MODNAME, NULL);

	for (unsigned int i = 0; i < ARRAY_SIZE(classes); i++) {
		for (const struct row *row = classes[i]; row->name; row++)
			debugfs_create_file(row->name, 0200, directory, (void *)row, &row_fops);
	}
	return 0;
}
module_init(mistakes_init);

MODULE_DESCRIPTION("Makes one memory mistake on purpose and looks for the harm");
MODULE_LICENSE("GPL");
