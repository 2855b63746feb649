/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Records: the protected part of a structure that must itself stay writable.
 *
 * The structure keeps a handle, which is the offset of its record, and the record
 * names that handle's address. Records have a range of addresses to themselves, so
 * a handle that was overwritten leads to another's record, or to none.
 *
 * Each call of these stands behind ksmap_enabled().
 */
#ifndef _LINUX_KSMAP_RECORD_H
#define _LINUX_KSMAP_RECORD_H

#include <linux/ksmap_map.h>

#define KSMAP_RECORD_SIZE	128
#define KSMAP_RECORD_DATA	112

struct ksmap_record {
	const unsigned int *handle;
	unsigned long is_task;
	unsigned long data[KSMAP_RECORD_DATA / sizeof(long)];
};

/* bindgen does not know the convention, and older clangs lose the result under it. */
#if !defined(__BINDGEN__) && CONFIG_CLANG_VERSION >= 170000
#define __ksmap_slowpath	__preserve_most
#else
#define __ksmap_slowpath
#endif

extern const void *ksmap_records;

/* The record that @handle leads to, whoever's it is. */
static __always_inline const struct ksmap_record *ksmap_record_at(const unsigned int *handle)
{
	return ksmap_records + (READ_ONCE(*handle) & -KSMAP_RECORD_SIZE);
}

const void *__cold __ksmap_slowpath ksmap_record_mismatch(const unsigned int *handle);

/*
 * The data of @handle's record, in any context. A handle that was changed is put
 * right and reported. If it has no record, the task oopses.
 */
static __always_inline const void *ksmap_record_data(const unsigned int *handle)
{
	const struct ksmap_record *record = ksmap_record_at(handle);

	if (likely(READ_ONCE(record->handle) == handle))
		return record->data;
	return ksmap_record_mismatch(handle);
}

/* It may sleep, and charges the current cgroup. The rest of the data is zero. */
int ksmap_record_start(unsigned int *handle, const void *data, size_t size);
void ksmap_record_write(const unsigned int *handle, size_t offset, const void *from, size_t size);
void ksmap_record_end(unsigned int *handle);

/* What Linux's own copy of protected state is, for ksmap_report_changed(). */
enum ksmap_change {
	KSMAP_CHANGED_PTRACER,
	KSMAP_CHANGED_SECCOMP,
	KSMAP_CHANGED_NO_NEW_PRIVS,
	KSMAP_CHANGED_USER_NS,
};

/* Reports that the copy at @address differed. Put it right first: this may end the task. */
void __cold ksmap_report_changed(enum ksmap_change what, const void *address);

#endif /* _LINUX_KSMAP_RECORD_H */
