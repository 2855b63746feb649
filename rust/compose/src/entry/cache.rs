// SPDX-License-Identifier: GPL-2.0

//! The life of a cache.

use super::HEAPS;
use crate::heaps::with_cache;
use core::ffi::{c_int, c_uint, c_ulong};
use core::mem::MaybeUninit;
use ironheap_base::{Address, Node};
use ironheap_linux::abi::pointer;
use ironheap_linux::cpu::cond_resched;
use ironheap_linux::export;
use ironheap_linux::glue::{
    self, gfp_t, ironheap_cache_info, ironheap_cache_spec, ironheap_node_info,
};
use ironheap_linux::kmem_cache::{cache_spec, KmemCache};
use ironheap_slab::{CreateError, OwnedCache, SlotState};
use kernel::error::code::{EINVAL, ENOMEM};

/// Enough to find the leak by, without flooding the log.
const LEFTOVERS_LOGGED: usize = 8;

export!(
    /// Returns zero or a negative error number.
    ///
    /// # Safety
    ///
    /// `asked.name` is a string, and `asked.cache` meets the invariants of [`KmemCache`].
    unsafe fn ironheap_cache_create(
        asked: &ironheap_cache_spec,
        gfp: gfp_t,
        cache: &mut Address,
    ) -> c_int {
        #[cfg(CONFIG_IRONHEAP_KSMAP)]
        // SAFETY: The name is a string.
        if !unsafe { ironheap_ksmap_linux::admits_cache(asked) } {
            return EINVAL.to_errno();
        }
        // SAFETY: These are the two conditions above.
        let Some(spec) = (unsafe { cache_spec(asked) }) else {
            return EINVAL.to_errno();
        };
        #[cfg(CONFIG_IRONHEAP_SPATIAL)]
        let spec = ironheap_spatial_linux::adjust(asked, spec);
        #[cfg(CONFIG_IRONHEAP_TEMPORAL)]
        let spec = crate::temporal::state::adjust(asked, spec);
        match HEAPS.create_cache(asked, spec, gfp) {
            Ok(created) => {
                *cache = created;
                0
            }
            Err(CreateError::BadSize | CreateError::BadUsercopyRegion) => EINVAL.to_errno(),
            Err(CreateError::OutOfMemory) => ENOMEM.to_errno(),
        }
    }

    /// Fails, and leaks the cache, if it still has a slab.
    ///
    /// # Safety
    ///
    /// `kmem_cache` was given to [`ironheap_cache_create`], and C does not use it again.
    unsafe fn ironheap_cache_destroy(kmem_cache: KmemCache) -> bool {
        let destroyed = with_cache!(HEAPS, kmem_cache, |heap, cache| {
            // SAFETY: C held the ownership since the cache was made, and gives it up.
            let cache = unsafe { OwnedCache::from_raw(cache.as_raw()) };
            heap.destroy_cache(cache).is_ok()
        });
        HEAPS.forget_cache(kmem_cache);
        destroyed
    }

    fn ironheap_cache_describe(kmem_cache: KmemCache, info: &mut MaybeUninit<ironheap_cache_info>) {
        let (usage, geometry) = with_cache!(HEAPS, kmem_cache, |_, cache| (
            cache.usage(),
            cache.geometry()
        ));
        let (is_guarded, gives_zeros) = with_cache!(HEAPS, kmem_cache, |_, cache| (
            cache.is_guarded(),
            cache.gives_zeros()
        ));
        let (usable_size, debugging) = with_cache!(HEAPS, kmem_cache, |_, cache| (
            cache.usable_size(),
            cache.debugging()
        ));
        info.write(ironheap_cache_info {
            slabs: usage.slabs as c_ulong,
            slots: usage.slots as c_ulong,
            in_use: usage.in_use as c_ulong,
            stride: geometry.stride() as c_uint,
            usable_size: usable_size as c_uint,
            debugging: debugging.into(),
            is_guarded,
            gives_zeros,
            slab_objects: geometry.preferred().objects.into(),
            slab_order: geometry.preferred().order.into(),
            sheaf_capacity: geometry.sheaf_capacity(),
        });
    }

    fn ironheap_cache_describe_node(
        kmem_cache: KmemCache,
        node: c_uint,
        info: &mut MaybeUninit<ironheap_node_info>,
    ) {
        let usage = with_cache!(HEAPS, kmem_cache, |_, cache| cache
            .usage_on(Node(node as u16)));
        info.write(ironheap_node_info {
            slabs: usage.slabs as c_ulong,
            partial_slabs: usage.partial_slabs as c_ulong,
            taken_in_partial: usage.taken_in_partial as c_ulong,
        });
    }

    /// It walks every slab of the heap.
    fn ironheap_cache_count_live(kmem_cache: KmemCache) -> c_ulong {
        let mut count = 0;
        with_cache!(HEAPS, kmem_cache, |heap, cache| {
            heap.for_each_slot_of(cache, SlotState::Live, |_| count += 1)
        });
        count
    }

    fn ironheap_cache_has_cached_on(kmem_cache: KmemCache, cpu: c_uint) -> bool {
        with_cache!(HEAPS, kmem_cache, |_, cache| cache
            .has_cached_on(cpu as usize))
    }

    /// Fails if it has interrupted a user of this CPU's sheaf.
    fn ironheap_cache_drain(kmem_cache: KmemCache) -> bool {
        with_cache!(HEAPS, kmem_cache, |heap, cache| heap.drain(cache))
    }

    /// # Safety
    ///
    /// `cpu` is dead, and the caller holds the hot-plug lock for writing.
    unsafe fn ironheap_cache_drain_dead_cpu(kmem_cache: KmemCache, cpu: c_uint) {
        // SAFETY: A CPU dies from its idle loop, and the lock keeps it dead and other drains out.
        unsafe {
            with_cache!(HEAPS, kmem_cache, |heap, cache| heap
                .drain_stopped_cpu(cache, cpu as usize))
        }
    }

    /// Frees the dead slots of a cache with delayed reuse that is being destroyed.
    fn ironheap_cache_free_dead(kmem_cache: KmemCache) {
        with_cache!(HEAPS, kmem_cache, |heap, cache| heap
            .free_dead_if(|object| object.is_in(cache)));
    }

    /// Returns how many slabs are left.
    fn ironheap_cache_shrink(kmem_cache: KmemCache) -> c_ulong {
        with_cache!(HEAPS, kmem_cache, |heap, cache| {
            heap.shrink_yielding(cache, cond_resched)
        }) as c_ulong
    }

    fn ironheap_cache_log_leftovers(kmem_cache: KmemCache) {
        let mut logged = 0;
        let mut log = |object| {
            if logged < LEFTOVERS_LOGGED {
                logged += 1;
                // SAFETY: The cache is valid, and the address is only printed.
                unsafe { glue::ironheap_log_leftover(kmem_cache.as_ptr(), pointer(object)) }
            }
        };
        with_cache!(HEAPS, kmem_cache, |heap, cache| {
            heap.for_each_slot_of(cache, SlotState::Live, |object| log(object.address()))
        })
    }
);
