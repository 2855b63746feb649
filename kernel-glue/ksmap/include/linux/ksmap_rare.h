/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Variables that are rarely written, and read-only in between.
 *
 *	static int limit __ksmap_rare = 8;
 *
 *	ksmap_rare_set(limit, 16);
 *	if (count > limit) ...
 *
 * Such a variable is not const. It can be assigned to until the kernel, or its
 * module, has started. From then on it is read-only, even while the layer is off.
 */
#ifndef _LINUX_KSMAP_RARE_H
#define _LINUX_KSMAP_RARE_H

#include <linux/cache.h>
#include <linux/string.h>
#include <linux/types.h>
#include <asm/page.h>

struct ctl_table;

#ifdef CONFIG_IRONHEAP_KSMAP

#ifdef MODULE
#define __ksmap_rare	__ro_after_init
#else
#define __ksmap_rare	__section(".data..ksmap_rare")
#endif

extern char __start_ksmap_rare[], __end_ksmap_rare[];

/* Whether @address is in vmlinux's own such data, or in its lm_alias(). Not for modules. */
static inline bool ksmap_is_rare(const void *address)
{
	unsigned long size = (unsigned long)__end_ksmap_rare - (unsigned long)__start_ksmap_rare;

	return (unsigned long)address - (unsigned long)__start_ksmap_rare < size ||
	       (unsigned long)address - (unsigned long)__va(__pa_symbol(__start_ksmap_rare)) < size;
}

int ksmap_rare_write(void *to, const void *from, size_t size);
int ksmap_rare_write_string(char *to, const char *from, size_t length);
void ksmap_rare_read(void *to, const void *from, size_t size);
int ksmap_rare_dostring(char *string, size_t size, const struct ctl_table *table, int write,
			void *buffer, size_t *lenp, loff_t *ppos);

extern const struct kernel_param_ops ksmap_rare_string_ops;

#else

#define __ksmap_rare

static inline bool ksmap_is_rare(const void *address) { return false; }

/**
 * ksmap_rare_write - Copy into a __ksmap_rare variable
 * @to: Where in the variable
 * @from: Kernel memory that does not overlap @to, and does not change meanwhile
 * @size: How many bytes
 *
 * It may sleep, and takes text_mutex. A direct read may see a part of the change.
 *
 * Return: 0, or -EFAULT after a report if the bytes are not such data.
 */
static inline int ksmap_rare_write(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
	return 0;
}

/* The same for @length characters, and then a NUL. */
static inline int ksmap_rare_write_string(char *to, const char *from, size_t length)
{
	memcpy(to, from, length);
	to[length] = '\0';
	return 0;
}

/**
 * ksmap_rare_read - Copy out of a __ksmap_rare variable, between two writes
 * @to: Kernel memory
 * @from: Where in the variable
 * @size: How many bytes
 *
 * It works in any context but NMI. Without CONFIG_IRONHEAP_KSMAP it excludes no writer.
 */
static inline void ksmap_rare_read(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
}

#define ksmap_rare_dostring(string, size, ...) \
	((void)(string), (void)(size), proc_dostring(__VA_ARGS__))
#define ksmap_rare_string_ops	param_ops_string

#endif /* CONFIG_IRONHEAP_KSMAP */

/* ksmap_rare_write() as an assignment. */
#define ksmap_rare_set(place, value)					\
({									\
	typeof((void)0, (place)) __value = (value);			\
									\
	ksmap_rare_write(&(place), &__value, sizeof(__value));		\
})

/*
 * Defines proc_do_@name(), a proc_dostring() for a string that only root may write. As
 * the sysctl's table is writable, its .data, .maxlen and .mode are not trusted.
 */
#define DEFINE_KSMAP_RARE_DOSTRING(name, string, size)					\
static int __maybe_unused proc_do_##name(const struct ctl_table *table, int write,	\
					 void *buffer, size_t *lenp, loff_t *ppos)	\
{											\
	return ksmap_rare_dostring(string, size, table, write, buffer, lenp, ppos);	\
}

/* module_param_string() for a __ksmap_rare string. */
#define ksmap_rare_param_string(name, string, len, perm)				\
	static const struct kparam_string __param_string_##name = { len, string };	\
	__module_param_call(MODULE_PARAM_PREFIX, name, &ksmap_rare_string_ops,		\
			    .str = &__param_string_##name, perm, -1, 0);		\
	__MODULE_PARM_TYPE(name, "string")

#endif /* _LINUX_KSMAP_RARE_H */
