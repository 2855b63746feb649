// SPDX-License-Identifier: GPL-2.0

//! The entry points of `spatial` that depend on the heaps' types.

#[cfg(CONFIG_IRONHEAP_KSMAP)]
use crate::heaps::PROTECTED_METADATA;
use crate::heaps::{with_cache, with_heap, Heaps, Ordinary};
use core::ffi::{c_int, c_uint, c_ulong};
use ironheap_base::{Address, Mistake, Node, Violation};
use ironheap_linux::bounding::Bounding;
use ironheap_linux::cpu::cond_resched;
use ironheap_linux::export;
use ironheap_linux::glue::{ironheap_allocator_caller, IRONHEAP_GFP_ZERO as ZERO};
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_linux::pages::usable_node;
use ironheap_linux::report::report;
use ironheap_slab::{Asked, Cache, Platform, SlotState};
use ironheap_spatial_linux::glue::{self, gfp_t, spatial_census};
use ironheap_spatial_linux::Spatial;

// SAFETY: C calls the functions below only after the allocator has started.
const HEAPS: Heaps = unsafe { Heaps::assume_started() };

#[inline(always)]
fn partition_in(gfp: gfp_t) -> usize {
    (gfp >> glue::SPATIAL_PARTITION_SHIFT) as usize
}

#[inline(always)]
fn asked(gfp: gfp_t, size: c_uint, caller: Address) -> Asked {
    Asked {
        caller,
        size,
        wants_zeros: gfp & ZERO != 0,
    }
}

#[inline(always)]
fn alloc_cached<P: Platform>(
    cache: &Cache<P>,
    gfp: gfp_t,
    node: c_int,
    asked: Asked,
) -> Option<Address> {
    // The fast path only compares the node, so it need not be valid.
    let node = (node >= 0).then_some(Node(node as u16));
    (cache.existing_partition(partition_in(gfp))?).alloc_bounded_cached(node, asked)
}

#[inline(never)]
extern "C" fn alloc_slowly(
    kmem_cache: KmemCache,
    gfp: gfp_t,
    node: c_int,
    size: c_uint,
    caller: Address,
) -> Address {
    let (node, asked) = (usable_node(node), asked(gfp, size, caller));
    // Zeros are for the object. Its slab's pages need none.
    let gfp = gfp & !ZERO;
    let object = with_cache!(HEAPS, kmem_cache, |heap, cache| {
        (heap.partition(cache, partition_in(gfp), gfp))
            .and_then(|part| heap.alloc_bounded(part, node, gfp, asked))
    });
    object.unwrap_or(Address(0))
}

#[cfg(CONFIG_IRONHEAP_KSMAP)]
#[inline(never)]
extern "C" fn alloc_with_protected_metadata(
    kmem_cache: KmemCache,
    gfp: gfp_t,
    node: c_int,
    size: c_uint,
    caller: Address,
) -> Address {
    let heap = PROTECTED_METADATA.get().as_ref();
    if let Some(cache) = heap.and_then(|heap| heap.cache_at_once(kmem_cache)) {
        if let Some(object) = alloc_cached(cache, gfp, node, asked(gfp, size, caller)) {
            return object;
        }
    }
    alloc_slowly(kmem_cache, gfp, node, size, caller)
}

export!(
    /// Null if there is no memory. `gfp` has the partition, and says whether to zero the object.
    ///
    /// # Safety
    ///
    /// The cache does not have `SLAB_KSMAP`.
    unsafe fn ironheap_alloc_bounded(
        kmem_cache: KmemCache,
        gfp: gfp_t,
        node: c_int,
        size: c_uint,
        caller: Address,
    ) -> Address {
        #[cfg(CONFIG_IRONHEAP_KSMAP)]
        if PROTECTED_METADATA.get().is_some() {
            return alloc_with_protected_metadata(kmem_cache, gfp, node, size, caller);
        }
        // SAFETY: No other heap has such a cache, and the `KmemCache` outlives it.
        let cache = unsafe { kmem_cache.cache::<Ordinary>() };
        let cached = alloc_cached(cache, gfp, node, asked(gfp, size, caller));
        cached.unwrap_or_else(|| alloc_slowly(kmem_cache, gfp, node, size, caller))
    }

    /// # Safety
    ///
    /// If `object` is live, it is not freed during the call.
    unsafe fn ironheap_widen(object: Address) {
        // SAFETY: The condition is the same.
        let widened = unsafe { with_heap!(HEAPS, |heap| heap.widen(heap.resolve_alias(object))) };
        if let Err(violation) = widened {
            // SAFETY: It only looks at the stack.
            report(&violation, unsafe { ironheap_allocator_caller() }, false)
        }
    }

    /// # Safety
    ///
    /// If `object` is live, the caller holds it, and uses no more than `size` bytes from now on.
    unsafe fn ironheap_resize(object: Address, size: usize) {
        // SAFETY: The conditions are the same.
        unsafe { with_heap!(HEAPS, |heap| heap.resize(heap.resolve_alias(object), size)) }
    }

    /// Reports a fault beside a slab, or anywhere in this layer's cells. Says whether it was one.
    fn spatial_report_fault(
        address: Address,
        is_write: bool,
        caller: c_ulong,
        is_fatal: bool,
    ) -> bool {
        let reason = match is_write {
            true => "a write between slabs",
            false => "a read between slabs",
        };
        let far_from_any = Spatial::contains(address).then_some(Violation {
            mistake: Mistake::BlockedAccess { reason },
            address,
            cache: None,
        });
        let violation = with_heap!(HEAPS, |heap| heap.explain_overrun(address, is_write));
        (violation
            .or(far_from_any)
            .map(|it| report(&it, caller, is_fatal)))
        .is_some()
    }

    /// Adds each live object of a slab to `census`. It walks the whole heap, and sleeps.
    fn spatial_count_objects(census: &mut spatial_census) {
        let mut count = |partition: Option<u8>, is_large: bool| {
            let counter = match partition {
                Some(number) => census.by_partition.get_mut(usize::from(number)),
                None => (!is_large).then_some(&mut census.named),
            };
            counter.into_iter().for_each(|counter| *counter += 1)
        };
        with_heap!(HEAPS, |heap| heap.for_each_slot_yielding(
            SlotState::Live,
            cond_resched,
            |object| count(object.partition(), object.owner().is_none())
        ))
    }
);
