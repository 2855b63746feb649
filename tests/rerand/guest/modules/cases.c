// SPDX-License-Identifier: GPL-2.0
/* Reading /sys/kernel/debug/observer/NAME makes that observation in the reader's context. */

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include "cases.h"

static struct dentry *directory;

static int answer_show(struct seq_file *file, void *unused)
{
	const struct observation *observation = file->private;

	seq_printf(file, "%ld\n", observation->answer());
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(answer);

static void add_files(const struct observation *observation)
{
	for (; observation->name; observation++)
		debugfs_create_file(observation->name, 0400, directory, (void *)observation,
				    &answer_fops);
}

static int __init observer_init(void)
{
	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	add_files(address_observations);
	add_files(call_observations);
	return 0;
}
module_init(observer_init);

static void __exit observer_exit(void)
{
	debugfs_remove(directory);
}
module_exit(observer_exit);

MODULE_DESCRIPTION("Watches modules that move, and does not move itself");
MODULE_LICENSE("GPL");
