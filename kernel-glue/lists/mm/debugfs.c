// SPDX-License-Identifier: GPL-2.0
/* /sys/kernel/debug/ironheap_lists */

#include <linux/debugfs.h>
#include <linux/init.h>
#include <linux/seq_file.h>

#include "glue.h"

static int usage_show(struct seq_file *file, void *unused)
{
	struct ironheap_lists_usage usage;

	ironheap_lists_get_usage(&usage);
	seq_printf(file, "pages %lu\nmagazines %lu\n", usage.pages, usage.magazines);
	seq_printf(file, "listed %lu\nreserved %lu\nretired %lu\n", usage.listed,
		   usage.reserved, usage.retired);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(usage);

static int __init create_file(void)
{
	debugfs_create_file("ironheap_lists", 0400, NULL, NULL, &usage_fops);
	return 0;
}
late_initcall(create_file);
