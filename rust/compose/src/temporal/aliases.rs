// SPDX-License-Identifier: GPL-2.0

//! Giving slabs their aliases, and what an address in a window means.

use super::{collect, windows, BUDGET};
use crate::glue::{
    self, gfp_t, IRONHEAP_GFP_DIRECT_RECLAIM as DIRECT_RECLAIM, IRONHEAP_GFP_NOFAIL as NOFAIL,
};
use crate::heap::{machine, with_heap};
use crate::pages::flags_for;
use crate::report::report;
use core::arch::asm;
use core::ffi::c_ulong;
use ironheap_base::PAGE_SIZE;
use ironheap_base::{Address, Block, Effort, Mistake, PageSource, Placement, Purpose, Violation};
use ironheap_temporal::{first_with_alias, Alias, NoAlias};

/// The methods of `ironheap_slab::Platform` that this layer is behind.
macro_rules! platform_hooks {
    () => {
        const SCANS: bool = true;

        #[inline(always)]
        fn alloc_aliased(
            purpose: ironheap_base::Purpose<Self::Owner>,
            order: u8,
            placement: ironheap_base::Placement,
            effort: ironheap_base::Effort,
            gfp: Self::Request,
        ) -> Option<ironheap_base::Block> {
            $crate::temporal::alloc_aliased::<Self>(purpose, order, placement, effort, gfp)
        }

        fn unalias(block: &ironheap_base::Block) {
            // SAFETY: The heap calls this for a block that it got from above and has not used.
            unsafe { $crate::temporal::unalias(block) }
        }

        #[inline(always)]
        fn count_dead(bytes: usize) {
            $crate::temporal::count_dead(bytes)
        }

        #[inline(always)]
        fn count_quarantined(bytes: usize) {
            $crate::temporal::count_quarantined(bytes)
        }
    };
}
pub(crate) use platform_hooks;

#[inline(never)]
pub(crate) fn alloc_aliased<P: PageSource<Request = gfp_t>>(
    purpose: Purpose<P::Owner>,
    order: u8,
    placement: Placement,
    effort: Effort,
    gfp: gfp_t,
) -> Option<Block> {
    keep_pace(order, gfp);
    let map = |block: &Block, effort| {
        // SAFETY: The block is ours, and the heap's frames all fit a window.
        let alias = unsafe { windows().map(block.frame, order, flags_for(effort, gfp)) };
        if alias == Err(NoAlias::AllUsed) {
            collect::want_scan();
        }
        alias
    };
    // SAFETY: The page allocator's blocks lie in the direct map, and only those that it gave for
    // this purpose are released.
    unsafe {
        first_with_alias(
            effort,
            gfp & NOFAIL == 0,
            |effort| P::alloc(purpose, order, placement, effort, gfp),
            map,
            |block| P::release(purpose, block),
        )
    }
}

/// Precedes each new slab, and keeps whoever can sleep from outrunning the collector.
#[inline(always)]
pub(crate) fn keep_pace(order: u8, gfp: gfp_t) {
    if BUDGET.map(PAGE_SIZE.wrapping_shl(order.into())) {
        collect::await_scan_if_due();
    }
    if BUDGET.is_overdrawn() && gfp & DIRECT_RECLAIM != 0 {
        // SAFETY: The flags allow sleeping. It returns at once while there is no collector.
        unsafe { glue::ironheap_wait_for_collector() };
    }
}

/// # Safety
///
/// `block` is from [`alloc_aliased`], and its address has not been handed out.
pub(crate) unsafe fn unalias(block: &Block) {
    // SAFETY: The caller vouches for it.
    unsafe { windows().unmap_unused(block.base, block.order) }
}

#[inline(always)]
pub(crate) fn count_dead(bytes: usize) {
    // SAFETY: It is `this_cpu_add()`, which no interrupt can split.
    unsafe {
        asm!(
            "add qword ptr gs:[rip + ironheap_dead_bytes_here], {}",
            in(reg) bytes,
            options(nostack),
        );
    }
}

#[inline(always)]
pub(crate) fn count_quarantined(bytes: usize) {
    if BUDGET.quarantine(bytes) {
        collect::wake();
    }
}

/// The address that was handed out for a byte of a slab that `address` names in the direct map,
/// as `sg_virt()` does. Null for any other address.
#[no_mangle]
extern "C" fn ironheap_alias_of(address: Address) -> Address {
    let is_direct = address.offset_from(machine().direct_map) <= machine().alias_mask;
    let own = is_direct.then(|| with_heap!(|heap| heap.own_address(address)));
    (own.flatten().filter(|&own| own != address)).unwrap_or(Address(0))
}

#[no_mangle]
extern "C" fn ironheap_is_closed_alias(address: Address) -> bool {
    matches!(windows().alias(address), Some(Alias::Closed(_)))
}

/// Explains the free of an address whose slab has left the heap.
pub(crate) fn explain_stale_free(address: Address) -> Option<Violation> {
    if !super::boot::is_on() {
        return None;
    }
    let cache = match windows().alias(address)? {
        Alias::Closed(cache) => cache,
        // A rotation has taken the slab, and is about to close it.
        Alias::Live if with_heap!(|heap| heap.own_address(address)).is_none() => None,
        Alias::Live | Alias::Clean => return None,
    };
    Some(Violation {
        mistake: Mistake::DoubleFree,
        address,
        cache,
    })
}

/// Reports a fault in a window, unless a slab is mapped there, and says whether it did.
#[no_mangle]
extern "C" fn ironheap_report_alias_fault(
    address: Address,
    is_write: bool,
    caller: c_ulong,
    is_fatal: bool,
) -> bool {
    let (cache, reason) = match (windows().alias(address), is_write) {
        (Some(Alias::Closed(cache)), false) => (cache, "a read after free"),
        (Some(Alias::Closed(cache)), true) => (cache, "a write after free"),
        (Some(Alias::Clean), false) => (None, "a read between slabs"),
        (Some(Alias::Clean), true) => (None, "a write between slabs"),
        (Some(Alias::Live) | None, _) => return false,
    };
    let violation = Violation {
        mistake: Mistake::BlockedAccess { reason },
        address,
        cache,
    };
    report(&violation, caller, is_fatal);
    true
}
