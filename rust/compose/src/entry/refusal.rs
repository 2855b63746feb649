// SPDX-License-Identifier: GPL-2.0

//! Frees and user copies that the fast paths have refused.

use super::HEAPS;
use crate::heaps::{with_cache, with_heap, Aliases};
use core::ffi::c_ulong;
use ironheap_base::{Address, Mistake, Name, Violation};
use ironheap_linux::aliasing::Aliasing;
use ironheap_linux::export;
use ironheap_linux::glue::{self, ironheap_sampled, ironheap_verdict};
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_linux::report::report;
use ironheap_slab::{Sampled, SampledMistake, Verdict};

export!(
    /// Makes the free if it is valid after all, and otherwise reports it.
    fn ironheap_free_refused(expected: Option<KmemCache>, object: Address, caller: c_ulong) {
        let from = Address(caller as usize);
        let freed = match expected {
            Some(expected) => with_cache!(HEAPS, expected, |heap, cache| heap.free_refused(
                object,
                Some(cache),
                from
            )),
            None => with_heap!(HEAPS, |heap| heap.free_refused(object, None, from)),
        };
        if let Err(violation) = freed {
            report_free(violation, caller)
        }
    }

    /// Only reports it, unless the object has been leaked.
    fn ironheap_report_refused_free(expected: Option<KmemCache>, object: Address, caller: c_ulong) {
        if with_heap!(HEAPS, |heap| heap.is_leaked(object)) {
            return;
        }
        let violation = match expected {
            Some(expected) => with_cache!(HEAPS, expected, |heap, cache| heap
                .explain_refusal(object, Some(cache))),
            None => with_heap!(HEAPS, |heap| heap.explain_refusal(object, None)),
        };
        report_free(violation, caller)
    }

    /// # Safety
    ///
    /// As for [`sampled`].
    unsafe fn ironheap_judge_sampled_free(
        found: &ironheap_sampled,
        expected: Option<KmemCache>,
        address: Address,
    ) -> ironheap_verdict {
        // SAFETY: The condition is the same.
        match unsafe { sampled(found) }.judge(address, expected) {
            Verdict::Valid => glue::IRONHEAP_FREE_IS_VALID,
            Verdict::ForKfence => glue::IRONHEAP_FREE_IS_FOR_KFENCE,
            Verdict::Refused => glue::IRONHEAP_FREE_IS_REFUSED,
        }
    }

    /// # Safety
    ///
    /// As for [`sampled`].
    unsafe fn ironheap_report_sampled_free(
        found: &ironheap_sampled,
        expected: Option<KmemCache>,
        address: Address,
        caller: c_ulong,
    ) {
        // SAFETY: The condition is the same.
        let (mistake, cache) = match unsafe { sampled(found) }.explain(address, expected) {
            None => return ironheap_report_refused_free(expected, address, caller),
            Some((SampledMistake::DoubleFree, own)) => (Mistake::DoubleFree, own),
            Some((SampledMistake::InteriorFree(offset), own)) => {
                (Mistake::InteriorFree { offset }, own)
            }
            Some((SampledMistake::WrongCache(named), own)) => (
                Mistake::WrongCacheFree {
                    actual: name_of(own),
                },
                named,
            ),
        };
        let violation = Violation {
            mistake,
            address,
            cache: Some(name_of(cache)),
        };
        report(&violation, caller, false)
    }

    fn ironheap_report_user_copy(
        cache: Option<KmemCache>,
        address: Address,
        offset: usize,
        length: usize,
        caller: c_ulong,
    ) {
        let violation = Violation {
            mistake: Mistake::UsercopyOverrun { offset, length },
            address,
            cache: cache.map(name_of),
        };
        report(&violation, caller, true)
    }
);

fn name_of(kmem_cache: KmemCache) -> Name {
    with_cache!(HEAPS, kmem_cache, |_, cache| cache.name())
}

/// An address that is in no slab now may have been in one.
fn report_free(violation: Violation, caller: c_ulong) {
    let stale = Aliases::explain_stale_free(violation.address);
    report(&stale.unwrap_or(violation), caller, false)
}

/// # Safety
///
/// `found.cache` is null or a valid cache.
unsafe fn sampled(found: &ironheap_sampled) -> Sampled<KmemCache> {
    Sampled {
        // SAFETY: It is null or a valid cache.
        cache: unsafe { KmemCache::new(found.cache) },
        start: Address(found.start as usize),
        size: found.size,
        is_allocated: found.is_allocated,
        is_being_freed: found.is_being_freed,
        is_charged: found.is_charged,
        typesafe_by_rcu: found.typesafe_by_rcu,
    }
}
