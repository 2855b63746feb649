// SPDX-License-Identifier: GPL-2.0

//! Caches with `SLAB_KSMAP`, and the checked ways to reach their objects.

use crate::glue::{self, gfp_t};
use crate::heap::{in_live_object, protected_heap, ProtectedCache, ProtectedHeap};
use crate::map::{self, needs_no_gate};
use crate::platform::ProtectedOwner;
use crate::state::state;
use crate::{arch, groups, private};
use core::ffi::c_ulong;
use core::ops::Range;
use ironheap_base::{Address, Cpus, Frame, Mistake, Violation};
use ironheap_ksmap::{mistakes, protected_policy, CacheRequest, FreeWatchers};
use ironheap_linux::cpu::Cpu;
use ironheap_linux::export;
use ironheap_linux::glue::{ironheap_cache_spec, IRONHEAP_SLAB_TYPESAFE_BY_RCU};
use ironheap_linux::kmem_cache::{DeadCounter, KmemCache};
use ironheap_linux::machine::machine;
use ironheap_linux::report::{report, report_at};
use ironheap_slab::{CacheSpec, CreateError};

fn request(asked: &ironheap_cache_spec) -> CacheRequest {
    CacheRequest {
        protected: asked.flags & glue::IRONHEAP_SLAB_KSMAP != 0,
        hidden: asked.flags & glue::IRONHEAP_SLAB_KSMAP_HIDDEN != 0,
        constructor: asked.has_constructor,
        usercopy: asked.usercopy_size != 0,
        typesafe_by_rcu: asked.flags & IRONHEAP_SLAB_TYPESAFE_BY_RCU != 0,
        dma: asked.flags & glue::IRONHEAP_SLAB_ANY_DMA != 0,
        size: asked.size as usize,
        align: asked.align as usize,
    }
}

/// Whether the cache keeps the rules for `SLAB_KSMAP`. If not, the reason is logged.
///
/// # Safety
///
/// `asked.name` is a string.
pub unsafe fn admits_cache(asked: &ironheap_cache_spec) -> bool {
    let refusal = request(asked).refusal();
    if let Some(reason) = refusal {
        // SAFETY: Both are strings.
        unsafe { glue::ironheap_ksmap_log_refusal(asked.name, reason.as_ptr()) };
    }
    refusal.is_none()
}

/// Makes a protected cache, and returns its address.
pub fn create_protected_cache(
    heap: &ProtectedHeap,
    asked: &ironheap_cache_spec,
    spec: CacheSpec<KmemCache>,
    gfp: gfp_t,
) -> Result<Address, CreateError> {
    let owner = ProtectedOwner {
        kmem_cache: spec.owner,
        // SAFETY: Only `do_kmem_cache_create()` makes such a request.
        dead_counter: unsafe { DeadCounter::of(asked) },
        is_hidden: request(asked).hidden,
    };
    if owner.is_hidden && !state().is_some_and(|state| state.hidden.top_up(gfp)) {
        return Err(CreateError::OutOfMemory);
    }
    let watchers = FreeWatchers {
        kmemleak: cfg!(CONFIG_DEBUG_KMEMLEAK),
        init_on_free: asked.init_on_free,
    };
    let mut spec = spec.with_owner(owner);
    spec.policy = protected_policy(spec.policy, watchers);
    heap.create_cache(spec, gfp)
}

/// Where the read-only mapping has the page that is `frame` in RAM, if that is protected.
///
/// # Safety
///
/// `frame` has a `struct page`.
#[inline]
pub unsafe fn protected_page(frame: Frame) -> Option<Address> {
    protected_heap()?;
    let direct = machine().direct_address(frame).0 as c_ulong;
    // SAFETY: It only reads the `struct page`.
    Some(Address(
        unsafe { glue::ksmap_read_only_of_direct(direct) } as usize
    ))
    .filter(|it| it.0 != 0)
}

/// Shows the parts of such a `page` that are in live objects, but for hidden ones.
pub fn for_each_readable_range(page: Address, mut visit: impl FnMut(Range<Address>)) {
    if let Some(protected) = protected_heap() {
        protected.heap().for_each_live_range(
            map::page_number(page),
            &Cpu::pin(),
            |owner| owner.is_some_and(|owner| !owner.is_hidden),
            |offsets| visit(page.plus(offsets.start)..page.plus(offsets.end)),
        )
    }
}

/// Whether only this layer may write to its objects and free them.
fn is_private(cache: &ProtectedCache) -> bool {
    private::owns(cache) || groups::owns(cache)
}

export!(
    /// Copies between `inside`, in an object of that cache, and `outside`. A refusal is reported.
    ///
    /// # Safety
    ///
    /// The caller may use the `bytes` at both in that direction, and they do not overlap.
    unsafe fn ironheap_protected_copy(
        kmem_cache: KmemCache,
        inside: Address,
        outside: Address,
        bytes: usize,
        inwards: bool,
        caller: c_ulong,
    ) -> bool {
        let Some(protected) = protected_heap() else {
            return false;
        };
        let cache = protected.cache(kmem_cache);
        // SAFETY: It runs only if the bytes inside are a live object's and those outside need no
        // gate. They are the caller's to use, and do not overlap.
        let copy = |_, _| unsafe {
            if inwards {
                arch::write(inside, outside.0 as *const u8, bytes)
            } else {
                arch::read(outside.0 as *mut u8, inside, bytes)
            }
        };
        let copied = !is_private(cache)
            && needs_no_gate(outside, bytes)
            && in_live_object(protected, inside, bytes, |it| it.is_in(cache), copy).is_some();
        if !copied {
            let violation = Violation {
                mistake: mistakes::REFUSED_WRITE,
                address: inside,
                cache: Some(cache.name()),
            };
            report(&violation, caller, false);
        }
        copied
    }

    /// A zeroed object, or null.
    fn ironheap_protected_alloc(kmem_cache: KmemCache, gfp: gfp_t, caller: Address) -> Address {
        let allocated = protected_heap().and_then(|protected| {
            let cache = protected.cache(kmem_cache);
            protected.alloc_and_fill(cache, gfp, caller, |object| object)
        });
        allocated.unwrap_or(Address(0))
    }

    /// With `unused`, the object has only just been allocated, and may be of any protected cache.
    fn ironheap_protected_free(
        kmem_cache: KmemCache,
        object: Address,
        unused: bool,
        caller: c_ulong,
    ) {
        let Some(protected) = protected_heap() else {
            return;
        };
        let (heap, cache) = (protected.heap(), protected.cache(kmem_cache));
        if !unused && is_private(cache) {
            report_at(Mistake::ForeignFree, object, caller)
        } else if heap
            .free(object, Some(cache), Address(caller as usize))
            .is_err()
        {
            report(&heap.explain_refusal(object, Some(cache)), caller, false)
        }
    }

    /// Reports a fault, or a user copy, at `address`. The same byte is at `read_only`.
    fn ironheap_ksmap_report_blocked(
        address: Address,
        read_only: Address,
        access: glue::ironheap_ksmap_access,
        caller: c_ulong,
        fatal: bool,
    ) {
        let reason = match access {
            glue::IRONHEAP_KSMAP_READ => "a read",
            glue::IRONHEAP_KSMAP_WRITE => "a write",
            _ => "a user copy",
        };
        let violation = Violation {
            mistake: Mistake::BlockedAccess { reason },
            address,
            cache: protected_heap().and_then(|it| it.heap().cache_name_at(read_only)),
        };
        report(&violation, caller, fatal)
    }
);
