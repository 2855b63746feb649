// SPDX-License-Identifier: GPL-2.0

//! The pool of magazines.

use crate::heaps::{with_heap, Heaps};
use crate::memory::Memory;
use ironheap_base::{Address, Cpus};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::cpu::Cpu;
use ironheap_linux::export;
use ironheap_lists::{OnlyPool, Pool};
use ironheap_lists_linux::glue::{self, gfp_t};
use ironheap_lists_linux::instance::Instance;
use ironheap_lists_linux::platform::Linux;

#[link_section = ".data..ro_after_init"]
static POOL: SetAtBoot<Option<Pool<Linux<Memory>>>> = SetAtBoot::new(None);

/// Leads to the pool. It has no size, and spares the fast paths a test.
///
/// # Invariants
///
/// [`ironheap_lists_start`] has succeeded by the time that it is used.
#[derive(Clone, Copy)]
pub(super) struct Lists(());

impl Lists {
    /// # Safety
    ///
    /// The result is used only after [`ironheap_lists_start`] has succeeded.
    pub(super) const unsafe fn assume_started() -> Self {
        Self(())
    }
}

impl Instance for Lists {
    type Memory = Memory;

    #[inline(always)]
    fn pool(self) -> &'static Pool<Linux<Memory>> {
        // SAFETY: A `Lists` is used only after `ironheap_lists_start` has set the pool.
        unsafe { POOL.get().as_ref().unwrap_unchecked() }
    }

    fn leak(self, address: Address) -> bool {
        // SAFETY: The pool exists, and an initcall made it, which is after the heaps' start.
        let heaps = unsafe { Heaps::assume_started() };
        with_heap!(heaps, |heap| heap.leak(address))
    }
}

/// Whether `page` holds magazines, for a scan to find the pointers in them.
#[cfg_attr(not(CONFIG_IRONHEAP_TEMPORAL), allow(dead_code))]
pub(crate) fn has_magazines(page: Address) -> bool {
    let pin = Cpu::pin();
    (POOL.get().as_ref()).is_some_and(|pool| pool.has_page(page, &pin))
}

export!(
    /// Makes the pool, and says whether there was memory for it.
    ///
    /// # Safety
    ///
    /// It is called once, from an early initcall, and before any list is used.
    unsafe fn ironheap_lists_start(gfp: gfp_t) -> bool {
        // SAFETY: This runs once, and nothing else makes a pool.
        let pool = Pool::new(unsafe { OnlyPool::new() }, gfp);
        let started = pool.is_some();
        // SAFETY: No list has been used, and scans begin only after the early initcalls.
        unsafe { POOL.set(pool) };
        started
    }
);
