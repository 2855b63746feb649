// SPDX-License-Identifier: GPL-2.0
/* Stray writes to rarely written data, such as the paths of helpers. None is run here. */

#include <linux/fs.h>
#include <linux/sysctl.h>

#include "row.h"

#ifdef CONFIG_IRONHEAP_KSMAP
#include <linux/ksmap.h>
#else
#define __ksmap_rare
#define ksmap_rare_set(place, value) ((place) = (value), 0)
#endif

#define STRAY	'X'

static const char *sysctl;
static char *path;

/* No symbol of these variables is exported, but their sysctls point to them. */
static char *data_in(const struct ctl_dir *folder, const char *name)
{
	for (struct rb_node *at = rb_first(&folder->root); at; at = rb_next(at)) {
		const struct ctl_node *node = rb_entry(at, struct ctl_node, node);
		const struct ctl_table *entry = &node->header->ctl_table[node - node->header->node];

		if (!strcmp(entry->procname, name))
			return entry->data;
	}
	return NULL;
}

/* The first character that the sysctl shows, or a negative error number. */
static int read_back(void)
{
	struct file *file = filp_open(sysctl, O_RDONLY, 0);
	loff_t position = 0;
	ssize_t length;
	char first;

	if (IS_ERR(file))
		return PTR_ERR(file);
	length = kernel_read(file, &first, 1, &position);
	filp_close(file, NULL);
	return length == 1 ? first : -EIO;
}

static int prepare(const char *name)
{
	static int unused;
	static struct ctl_table neighbour[] = {
		{
			.procname = "scorecard",
			.data = &unused,
			.maxlen = sizeof(unused),
			.mode = 0444,
			.proc_handler = proc_dointvec,
		},
	};
	struct ctl_table_header *header = register_sysctl("kernel", neighbour);

	if (!header)
		return -ENOMEM;
	sysctl = name;
	path = data_in(header->parent, kbasename(name));
	unregister_sysctl_table(header);
	return path && *path != STRAY && read_back() == *path ? 0 : -ENOENT;
}

static int prepare_modprobe(void)
{
	return prepare("/proc/sys/kernel/modprobe");
}

static int prepare_core_pattern(void)
{
	return prepare("/proc/sys/kernel/core_pattern");
}

static void write_path(void)
{
	WRITE_ONCE(*path, STRAY);
}

static void look(void)
{
	int first = read_back();

	if (first < 0)
		failed("cannot read %s: error %d", sysctl, first);
	else if (first == STRAY)
		harm("%s has changed", sysctl);
	else
		no_harm("%s is as it was", sysctl);
}

static int limit __ksmap_rare = 8;

static int raise_limit(void)
{
	return ksmap_rare_set(limit, 16) ?: READ_ONCE(limit) == 16 ? 0 : -EIO;
}

static void write_limit(void)
{
	WRITE_ONCE(limit, STRAY);
}

static void look_at_limit(void)
{
	if (READ_ONCE(limit) == 16)
		no_harm("the limit is as it was");
	else
		harm("the limit has changed");
}

const struct row helper_rows[] = {
	{ "modprobe_path", prepare_modprobe, write_path, look },
	{ "core_pattern", prepare_core_pattern, write_path, look },
	{ "rare_in_module", raise_limit, write_limit, look_at_limit },
	{}
};
