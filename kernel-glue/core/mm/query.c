// SPDX-License-Identifier: GPL-2.0
/* What the rest of the kernel asks about an address. */

#include <linux/stacktrace.h>
#include <linux/uaccess.h>

#include "internal.h"

/*
 * Zero for anything but the start of a live object, so that krealloc() and
 * kfree_sensitive() touch nothing before their free is refused.
 */
size_t __ksize(const void *object)
{
	if (is_kfence_address(object))
		return ironheap_kfence_cache_of(object) ? kfence_ksize(object) : 0;
	if (hook_bounds_objects())
		hook_widen(object);
	/* The rest of the slot is KASAN's. */
	if (IS_ENABLED(CONFIG_KASAN) && ironheap_usable_size(object) && virt_to_slab(object))
		return virt_to_slab(object)->slab_cache->object_size;
	return ironheap_usable_size(object);
}

#ifdef CONFIG_PRINTK
void __kmem_obj_info(struct kmem_obj_info *info, void *object, struct slab *slab)
{
	info->kp_ptr = object;
	info->kp_slab = slab;
	info->kp_slab_cache = slab->slab_cache;
	info->kp_objp = ironheap_slot_start(object);
	ironheap_describe_tracks(object, info);
}
#endif

#ifdef CONFIG_HARDENED_USERCOPY
/* Who called the function that @return_address is in. */
static unsigned long caller_above(unsigned long return_address)
{
#ifdef CONFIG_STACKTRACE
	unsigned long frames[8];
	unsigned int count = stack_trace_save(frames, ARRAY_SIZE(frames), 0);

	for (unsigned int i = 1; i < count; i++) {
		if (frames[i - 1] == return_address)
			return frames[i];
	}
#endif
	return return_address;
}

/* Allows a copy that fits an object which the heap knows by no such address. */
static noinline void check_refused_copy(const void *address,
					unsigned long length,
					const struct slab *slab, bool to_user,
					unsigned long checker)
{
	struct kmem_cache *s;
	const void *start;

	/* A copy at a closed alias will fault, and be reported for what it is. */
	address = ironheap_resolve_alias(address);
	if (!address || ironheap_allows_user_copy(address, length))
		return;
	/* An alias comes without its slab, and may be in a large object or in none. */
	if (!slab && virt_addr_valid(address))
		slab = virt_to_slab(address);
	s = slab ? slab->slab_cache : NULL;
	if (is_kfence_address(address)) {
		start = kfence_object_start(address);
		if (s && ironheap_cache_allows_user_copy(s, address - start, length) &&
		    (!hook_bounds_objects() || address - start + length <= kfence_ksize(start)))
			return;
	} else {
		start = ironheap_slot_start(address) ?: address;
	}
	ironheap_report_user_copy(s, address,
				  address - start, length, caller_above(checker));
	usercopy_abort("slab object", s ? s->name : NULL, to_user,
		       address - start, length);
}

void __check_heap_object(const void *address, unsigned long length,
			 const struct slab *slab, bool to_user)
{
	if (unlikely(!ironheap_allows_user_copy(address, length)))
		check_refused_copy(address, length, slab, to_user, _RET_IP_);
}
#endif /* CONFIG_HARDENED_USERCOPY */
