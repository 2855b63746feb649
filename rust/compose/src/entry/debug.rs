// SPDX-License-Identifier: GPL-2.0

//! `slab_debug=`, and the caches that it applies to.

use super::HEAPS;
use crate::heaps::{with_cache, with_heap, with_heap_at, Aliases};
use core::ffi::{c_int, c_uint, c_ulong};
use ironheap_base::{Address, Node};
use ironheap_linux::abi::pointer;
use ironheap_linux::aliasing::Aliasing;
use ironheap_linux::cpu::cond_resched;
use ironheap_linux::debug::{history_for_c, track_for_c};
use ironheap_linux::export;
use ironheap_linux::glue::{self, ironheap_debugging, ironheap_track};
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_linux::text::CText;
use ironheap_slab::{Caller, Choice, DebugOptions};

export!(
    /// Logs each letter of `options` that is ignored, and says whether they need the stack depot.
    fn ironheap_debug_review(options: CText<'_>) -> bool {
        let options = DebugOptions(options.to_bytes());
        for letter in options.unknown_letters() {
            // SAFETY: It only prints.
            unsafe { glue::ironheap_log_ignored_letter(letter) }
        }
        options.stores_users()
    }

    /// Finds the checks for a new cache, and says whether it is to get `SLAB_FAILSLAB`.
    fn ironheap_debug_choose(
        options: Option<CText<'_>>,
        name: CText<'_>,
        serves_a_debugger: bool,
        checks: &mut ironheap_debugging,
    ) -> bool {
        let choose = |options| DebugOptions(options).choice_for(name.to_bytes());
        let given = options.and_then(|options| choose(options.to_bytes()));
        let built_in = || cfg!(CONFIG_SLUB_DEBUG_ON).then(|| choose(b"")).flatten();
        let mut choice: Choice = given.or_else(built_in).unwrap_or_default();
        // Its objects are themselves records of backtraces.
        choice.debugging.store_user &= choice.is_named || !serves_a_debugger;
        *checks = choice.debugging.into();
        choice.fault_injection
    }

    /// # Safety
    ///
    /// `object` is what an allocation is about to return.
    unsafe fn ironheap_narrow(object: Address, size: usize) {
        // SAFETY: Nobody has used the object, as the allocation has yet to return it.
        unsafe { with_heap!(HEAPS, |heap| heap.narrow(object, size)) }
    }

    /// Says how much damage there was. It may sleep.
    fn ironheap_cache_validate(kmem_cache: KmemCache) -> c_ulong {
        with_cache!(HEAPS, kmem_cache, |heap, cache| heap
            .validate(cache, cond_resched)) as c_ulong
    }

    /// Passes each live object to `ironheap_count_trace`, with who allocated it or else who last
    /// freed its slot. It may sleep.
    ///
    /// # Safety
    ///
    /// `traces` is what that function takes.
    unsafe fn ironheap_cache_trace(kmem_cache: KmemCache, of_frees: bool, traces: Address) {
        let count = |track, waste: usize, node: Node| {
            let track = track_for_c(track, Caller::default());
            // SAFETY: `traces` is the caller's, and the function does not sleep.
            unsafe {
                glue::ironheap_count_trace(
                    pointer(traces),
                    &track,
                    waste as c_uint,
                    node.0 as c_int,
                )
            }
        };
        with_cache!(HEAPS, kmem_cache, |heap, cache| {
            heap.for_each_object_of(cache, cond_resched, |object| match of_frees {
                true => count(object.last_free(), 0, object.node()),
                false => count(object.allocation(), object.waste(), object.node()),
            })
        })
    }

    /// What is not known is zero.
    fn ironheap_history_of(
        address: Address,
        allocated: &mut ironheap_track,
        freed: &mut ironheap_track,
    ) {
        let history = Aliases::history(address)
            .unwrap_or_else(|| with_heap_at!(HEAPS, address, |heap| heap.history(address)));
        [*allocated, *freed] = history_for_c(&history);
    }
);
