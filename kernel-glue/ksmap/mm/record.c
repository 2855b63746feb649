// SPDX-License-Identifier: GPL-2.0
/* Records, as <linux/ksmap_record.h> describes them. */

#include <linux/export.h>
#include <linux/slab.h>

#include "internal.h"

static_assert(sizeof(struct ksmap_record) == KSMAP_RECORD_SIZE);

struct kmem_cache *ksmap_record_cache __ro_after_init;
struct kmem_cache *ksmap_contexts_cache __ro_after_init;

void __init ksmap_make_record_caches(void)
{
	slab_flags_t flags = SLAB_KSMAP | SLAB_ACCOUNT | SLAB_PANIC;

	ksmap_record_cache = kmem_cache_create("ksmap_record", KSMAP_RECORD_SIZE, KSMAP_RECORD_SIZE,
					       flags, NULL);
	ksmap_contexts_cache = kmem_cache_create("ksmap_contexts", IRONHEAP_KSMAP_CONTEXTS_BYTES, 0,
						 flags | SLAB_HWCACHE_ALIGN, NULL);
}

int ksmap_record_start(unsigned int *handle, const void *data, size_t size)
{
	void *record = ironheap_record_start(handle, data, size, GFP_KERNEL, _RET_IP_);

	if (!record)
		return -ENOMEM;
	if (ksmap_admit(ksmap_record_cache, GFP_KERNEL, record))
		return 0;
	ksmap_record_end(handle);
	return -ENOMEM;
}

void ksmap_record_write(const unsigned int *handle, size_t offset, const void *from, size_t size)
{
	must(ironheap_record_write(handle, false, offset, from, size, _RET_IP_));
}

void ksmap_record_end(unsigned int *handle)
{
	ironheap_record_end(handle, _RET_IP_);
}

const void *__ksmap_slowpath ksmap_record_mismatch(const unsigned int *handle)
{
	const void *data = ironheap_record_check(handle, _RET_IP_);

	must(data);
	return data;
}
EXPORT_SYMBOL(ksmap_record_mismatch);

void ksmap_report_changed(enum ksmap_change what, const void *address)
{
	ironheap_report_changed(what, address, _RET_IP_);
}
EXPORT_SYMBOL(ksmap_report_changed);
