// SPDX-License-Identifier: GPL-2.0

//! The kernel's one set of windows, and its collector.

use crate::boot;
use crate::glue::{
    self, gfp_t, ironheap_method, ironheap_statistic, ironheap_window_plan, ironheap_work,
};
use crate::machine::Linux;
use crate::worker::PACER;
use core::ffi::c_ulong;
use core::ptr;
use ironheap_base::{Address, Block, Effort, PageSource, Placement, Purpose, Violation};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::glue::{
    IRONHEAP_GFP_DIRECT_RECLAIM as DIRECT_RECLAIM, IRONHEAP_GFP_KERNEL as KERNEL,
    IRONHEAP_GFP_NOFAIL as NOFAIL, IRONHEAP_GFP_NORETRY as NORETRY, IRONHEAP_GFP_NOWARN as NOWARN,
};
use ironheap_linux::memory::{MetaMemory, Root};
use ironheap_linux::pages::flags_for;
use ironheap_linux::report::report;
use ironheap_temporal::{
    Allowed, Collector, Driver, EntryBits, Layout, Reservation, Roots, Statistic, Supply,
    UnusedAlias, Windows,
};

/// The layer, whose state lies in `M`. It can itself be read-only after boot. While it is off, it
/// has no windows and no collector, and each method does nothing.
pub struct Layer<M: MetaMemory> {
    windows: SetAtBoot<Option<&'static Windows<Linux<M>>>>,
    /// It is used only under the lock in `worker.c`.
    collector: Root<Collector<Linux<M>>, M>,
}

impl<M: MetaMemory> Layer<M> {
    /// It is off until it has been started.
    pub const fn off() -> Self {
        Self {
            windows: SetAtBoot::new(None),
            collector: Root::unset(),
        }
    }

    #[inline(always)]
    fn windows(&self) -> Option<&'static Windows<Linux<M>>> {
        *self.windows.get()
    }

    /// Fails if there is no memory. `rights` become those that the method's keys start with.
    ///
    /// # Safety
    ///
    /// It is called once in the kernel's life, on one CPU, before the first cache is made. If there
    /// is a method, `plan` describes addresses that nothing else uses, whose top tables are in
    /// `ironheap_top_tables`, and the caller loads the rights into each CPU.
    pub unsafe fn start(
        &self,
        method: ironheap_method,
        plan: &ironheap_window_plan,
        rights: &mut u32,
        gfp: gfp_t,
    ) -> Option<()> {
        // SAFETY: The kernel is booting on one CPU.
        let Some(method) = (unsafe { boot::settle(method) }) else {
            return Some(());
        };
        let layout = Layout {
            start: Address(plan.start as usize),
            shift: plan.shift,
            count: plan.count as usize,
        };
        let bits = EntryBits {
            page: plan.page_bits,
            link: plan.link_bits,
            frame_mask: plan.frame_mask,
        };
        *rights = method.first_rights();
        // SAFETY: This is the only call, the addresses are unused, and the CPUs get those rights.
        let collector = Collector::start(unsafe { Reservation::new(layout, bits, method) }, gfp)?;
        // SAFETY: Nothing else runs, and no reference to either field outlives a call.
        unsafe {
            self.windows.set(Some(collector.windows()));
            self.collector.set(collector, gfp)
        }
    }

    /// [`ironheap_linux::aliasing::Aliasing::alloc`]
    ///
    /// # Safety
    ///
    /// `P`'s blocks for `purpose` are RAM, and can be written at their bases.
    #[inline(always)]
    pub unsafe fn alloc<P: PageSource<Request = gfp_t>>(
        &self,
        purpose: Purpose<P::Owner>,
        order: u8,
        placement: Placement,
        effort: Effort,
        gfp: gfp_t,
    ) -> Option<Block> {
        let Some(windows) = self.windows() else {
            return P::alloc(purpose, order, placement, effort, gfp);
        };
        // SAFETY: `P` gives aligned blocks that are ours alone and can be written, and all RAM
        // fits a window. The supply releases only those, which were got for this purpose.
        let supply = unsafe {
            Supply::new(
                |effort| P::alloc(purpose, order, placement, effort, gfp),
                |block| P::release(purpose, block),
            )
        };
        let allowed = Allowed {
            sleep: gfp & DIRECT_RECLAIM != 0,
            failure: gfp & NOFAIL == 0,
        };
        PACER.alloc(windows, supply, order, effort, allowed, |effort| {
            flags_for(effort, gfp)
        })
    }

    /// Undoes the mapping of a block.
    ///
    /// # Safety
    ///
    /// `block` is from [`Layer::alloc`], and no copy of its address remains.
    pub unsafe fn unmap_unused(&self, block: &Block) {
        if let Some(windows) = self.windows() {
            // SAFETY: `alloc` had the windows map it for this order, and nothing points there.
            windows.unmap_unused(unsafe { UnusedAlias::new(block.base, block.order) })
        }
    }

    /// [`ironheap_linux::aliasing::Aliasing::throttle`]
    #[inline]
    pub fn throttle(&self, order: u8, gfp: gfp_t) {
        if let Some(windows) = self.windows() {
            PACER.throttle(windows, order, gfp & DIRECT_RECLAIM != 0)
        }
    }

    /// [`ironheap_linux::aliasing::Aliasing::count_quarantined`]
    #[inline(always)]
    pub fn count_quarantined(&self, bytes: usize) {
        PACER.count_quarantined(bytes)
    }

    /// [`ironheap_linux::aliasing::Aliasing::drain_quarantine`]
    pub fn drain_quarantine(&self) {
        if self.windows().is_some() {
            // SAFETY: It takes its own locks, and the caller may sleep.
            unsafe { glue::ironheap_drain_quarantine() }
        }
    }

    /// [`ironheap_linux::aliasing::Aliasing::is_closed`]
    #[inline]
    pub fn is_closed(&self, address: Address) -> bool {
        self.windows().is_some_and(|it| it.is_closed(address))
    }

    /// [`ironheap_linux::aliasing::Aliasing::explain_stale_free`]
    pub fn explain_stale_free(&self, address: Address, frame_has_slab: bool) -> Option<Violation> {
        self.windows()?.explain_stale_free(address, frame_has_slab)
    }

    /// Reports a fault in a window, unless a slab is mapped there, and says whether it did.
    pub fn report_fault(
        &self,
        address: Address,
        is_write: bool,
        caller: c_ulong,
        is_fatal: bool,
    ) -> bool {
        let violation = (self.windows()).and_then(|it| it.explain_fault(address, is_write));
        (violation.map(|violation| report(&violation, caller, is_fatal))).is_some()
    }

    /// Does the collector's `work`.
    ///
    /// # Safety
    ///
    /// The caller may sleep, holds the collector's lock, and keeps CPUs from coming and going.
    pub unsafe fn collect(&self, work: ironheap_work, roots: &impl Roots) {
        let drive = |collector: &mut Collector<Linux<M>>| {
            let mut driver = Driver {
                collector,
                pacer: &PACER,
                roots,
                request: KERNEL | NORETRY | NOWARN,
            };
            match work {
                glue::IRONHEAP_ROTATE => driver.rotate(),
                glue::IRONHEAP_SCAN => driver.scan(),
                _ => driver.serve_queue(),
            }
        };
        // SAFETY: The lock keeps everyone else from the collector.
        unsafe { self.collector.edit(drive) };
    }

    /// The value of one of the files in sysfs.
    pub fn statistic(&self, statistic: ironheap_statistic) -> usize {
        let statistic = match statistic {
            glue::IRONHEAP_QUARANTINE_BYTES => Statistic::QuarantineBytes,
            glue::IRONHEAP_QUARANTINE_LIMIT => Statistic::QuarantineLimit,
            glue::IRONHEAP_DEAD_BYTES => Statistic::DeadBytes,
            glue::IRONHEAP_TABLE_BYTES => Statistic::TableBytes,
            glue::IRONHEAP_ROTATIONS => Statistic::Rotations,
            glue::IRONHEAP_RELEASED_BYTES => Statistic::ReleasedBytes,
            glue::IRONHEAP_SCANS => Statistic::Scans,
            glue::IRONHEAP_BLOCKED_PAGES => Statistic::BlockedPages,
            glue::IRONHEAP_LONGEST_PAUSE_NS => Statistic::LongestPauseNs,
            glue::IRONHEAP_LAST_PAUSE_NS => Statistic::LastPauseNs,
            _ => Statistic::LastScanBytes,
        };
        PACER.statistic(statistic, self.windows())
    }

    /// Where the windows' state lies, for tests of its protection.
    pub fn state_address(&self) -> Option<Address> {
        self.windows().map(|it| Address(ptr::from_ref(it) as usize))
    }
}
