// SPDX-License-Identifier: GPL-2.0

//! The kernel's one instance of the layer.

use crate::boot;
use crate::glue::{
    self, gfp_t, ironheap_method, ironheap_rotation, ironheap_scan_kind, ironheap_statistic,
};
use crate::machine::Linux;
use crate::worker::{KernelThreads, PACER};
use core::ffi::{c_ulong, CStr};
use core::ops::Range;
use core::ptr;
use ironheap_base::{
    Address, Block, Cpus, Damage, Effort, Frame, Mistake, Name, PageSource, Placement, Purpose,
    Violation, PAGE_SIZE,
};
use ironheap_linux::abi::pointer;
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::debug::damaged;
use ironheap_linux::glue::{
    ironheap_window_plan, IRONHEAP_GFP_DIRECT_RECLAIM as DIRECT_RECLAIM,
    IRONHEAP_GFP_NOFAIL as NOFAIL, IRONHEAP_GFP_ZERO as ZERO,
};
use ironheap_linux::memory::MetaMemory;
use ironheap_linux::pages::flags_for;
use ironheap_linux::report::report;
use ironheap_slab::{Caller, History, Pages};
use ironheap_temporal::{
    EntryBits, Frames, Layout, NoAlias, RamFrames, Reservation, Roots, Rotating, Scanning,
    Statistic, Temporal, Tracking, UnusedAlias, Windows,
};

type State<M> = Temporal<Linux<M>, KernelThreads>;

/// The layer, whose cells have their state in `M`. It can itself be read-only after boot. While it
/// is off, each method does nothing.
pub struct Layer<M: MetaMemory> {
    state: SetAtBoot<Option<&'static State<M>>>,
    /// Every free asks them, and no stray write may redirect that.
    windows: SetAtBoot<Option<&'static Windows<Linux<M>>>>,
}

impl<M: MetaMemory> Layer<M> {
    /// It is off until it has been started.
    pub const fn off() -> Self {
        Self {
            state: SetAtBoot::new(None),
            windows: SetAtBoot::new(None),
        }
    }

    #[inline(always)]
    fn state(&self) -> Option<&'static State<M>> {
        *self.state.get()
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
            bytes: plan.size as usize,
        };
        let bits = EntryBits {
            page: plan.page_bits,
            link: plan.link_bits,
            frame_mask: plan.frame_mask,
        };
        *rights = method.first_rights();
        // SAFETY: This is the only call, the addresses are unused, and the CPUs get those rights.
        let state = Temporal::start(
            unsafe { Reservation::new(layout, bits, method) },
            &PACER,
            gfp,
        )?;
        // SAFETY: Nothing else runs, and no reference to either field outlives a call.
        unsafe {
            self.state.set(Some(state));
            self.windows.set(Some(state.windows()));
        }
        Some(())
    }

    /// [`ironheap_linux::aliasing::Aliasing::alloc`]
    ///
    /// # Safety
    ///
    /// `P`'s blocks for `purpose` are RAM.
    #[inline(always)]
    pub unsafe fn alloc<P: PageSource<Request = gfp_t>>(
        &self,
        purpose: Purpose<P::Owner>,
        order: u8,
        placement: Placement,
        effort: Effort,
        gfp: gfp_t,
    ) -> Option<Block> {
        // A cache's own flags have its slabs zeroed.
        let zero = if let Purpose::Large = purpose {
            ZERO
        } else {
            0
        };
        let block = P::alloc(purpose, order, placement, effort, gfp | zero)?;
        // SAFETY: The block is new, and is RAM.
        match unsafe { self.map(&block, effort, gfp) } {
            Some(base) => Some(Block { base, ..block }),
            None => {
                // SAFETY: It was got for this purpose, and nothing refers to it.
                unsafe { P::release(purpose, block) };
                None
            }
        }
    }

    /// Gives `block` an alias.
    ///
    /// # Safety
    ///
    /// The caller owns the block, which is RAM.
    #[inline]
    pub unsafe fn map(&self, block: &Block, effort: Effort, gfp: gfp_t) -> Option<Address> {
        let (state, gfp) = (self.state()?, flags_for(effort, gfp));
        if (0..glue::IRONHEAP_SCARCE_FRAMES as usize).contains(&block.frame.0) {
            let bytes = PAGE_SIZE.wrapping_shl(block.order.into());
            // SAFETY: The frame is RAM, and it can be called in any context.
            unsafe { glue::ironheap_count_scarce(block.frame.0 as c_ulong, bytes) }
        }
        // SAFETY: A block is aligned to its size, and this one is the caller's.
        let frames = unsafe { Frames::new(block.frame, block.order) };
        loop {
            match state.map(frames, gfp) {
                Err(NoAlias::AllUsed)
                    if gfp & (NOFAIL | DIRECT_RECLAIM) == NOFAIL | DIRECT_RECLAIM =>
                {
                    // SAFETY: The flags allow it to sleep.
                    unsafe { glue::ironheap_await_cells() }
                }
                alias => return alias.ok(),
            }
        }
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

    /// [`ironheap_linux::aliasing::Aliasing::contains`]
    #[inline(always)]
    pub fn contains(&self, address: Address) -> bool {
        (self.windows()).is_some_and(|windows| windows.layout().contains(address))
    }

    /// [`ironheap_linux::aliasing::Aliasing::frame_of`]
    #[inline(always)]
    pub fn frame_of(&self, address: Address) -> Option<Frame> {
        self.windows()?.frame_of(address, &Linux::<M>::pin())
    }

    /// [`ironheap_linux::aliasing::Aliasing::pace`]
    #[inline]
    pub fn pace(&self, bytes: usize, gfp: gfp_t) {
        let Some(state) = self.state() else {
            return;
        };
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_count_allocated(bytes) };
        match state.help_due(bytes) {
            0 => (),
            // SAFETY: It helps only if the flags allow that.
            due => unsafe { glue::ironheap_help_scan(due, gfp) },
        }
        if state.is_overrun() {
            // SAFETY: It sleeps only if the flags allow that.
            unsafe { glue::ironheap_hold_back(bytes, gfp) }
        }
    }

    /// [`ironheap_linux::aliasing::Aliasing::count_quarantined`]
    #[inline(always)]
    pub fn count_quarantined(&self, bytes: usize) -> bool {
        let is_counted = PACER.count_quarantined(bytes);
        if is_counted {
            // SAFETY: It can be called in any context.
            unsafe { glue::ironheap_count_quarantined_here(bytes) }
        }
        is_counted
    }

    /// [`ironheap_linux::aliasing::Aliasing::may_await_scan`]
    pub fn may_await_scan(&self, gfp: gfp_t) -> bool {
        // SAFETY: It only looks at the flags and the current task.
        self.state().is_some() && unsafe { glue::ironheap_may_cause_kill(gfp) }
    }

    /// [`ironheap_linux::aliasing::Aliasing::await_scan`]
    pub fn await_scan(&self) -> bool {
        // SAFETY: It is called only where `may_await_scan` has found that the task may sleep.
        unsafe { glue::ironheap_await_scanner(glue::IRONHEAP_AS_LAST_RESORT) }
    }

    /// [`ironheap_linux::aliasing::Aliasing::drain_quarantine`]
    pub fn drain_quarantine(&self) {
        if self.state().is_some() {
            // SAFETY: It takes its own locks, and the caller may sleep.
            unsafe { glue::ironheap_rotate_locked(glue::IRONHEAP_ROTATE_AND_DRAIN) }
        }
    }

    /// [`ironheap_linux::aliasing::Aliasing::is_closed`]
    #[inline]
    pub fn is_closed(&self, address: Address) -> bool {
        self.windows().is_some_and(|it| it.is_closed(address))
    }

    /// [`ironheap_linux::aliasing::Aliasing::explain_stale_free`]
    pub fn explain_stale_free(&self, address: Address) -> Option<Violation> {
        self.state()?.explain_stale_free(address)
    }

    /// [`ironheap_linux::aliasing::Aliasing::history`]
    pub fn history(&self, address: Address) -> Option<History> {
        let epitaph = self.state()?.epitaph(address);
        (epitaph.map(|it| it.history)).or_else(|| history_of_area(address))
    }

    /// Reports a fault in the windows or in a freed area of `kvmalloc()`, and says whether it was
    /// one.
    pub fn report_fault(
        &self,
        address: Address,
        is_write: bool,
        caller: c_ulong,
        is_fatal: bool,
    ) -> bool {
        let violation = self.state().and_then(|state| {
            let in_area = |_| Violation {
                mistake: ironheap_temporal::use_after_free(is_write),
                address,
                cache: Some(Name::new(AREAS)),
            };
            (state.explain_fault(address, is_write))
                .or_else(|| history_of_area(address).map(in_area))
        });
        (violation.map(|violation| report(&violation, caller, is_fatal))).is_some()
    }

    /// Reports the second free of an area of `kvmalloc()`.
    pub fn report_free_of_area(&self, address: Address, caller: c_ulong) {
        let violation = Violation {
            mistake: Mistake::DoubleFree,
            address,
            cache: Some(Name::new(AREAS)),
        };
        report(&violation, caller, false)
    }

    /// Reports what is not zero in the `bytes` that lie `offset` bytes into a freed area.
    pub fn report_write_to_area(&self, address: Address, offset: usize, bytes: &[u8]) {
        if let Some(damage) = Damage::find(bytes, offset as isize, 0) {
            let violation = Violation {
                mistake: Mistake::WriteAfterFree(damage),
                address,
                cache: Some(Name::new(AREAS)),
            };
            damaged(&violation, &history_of_area(address).unwrap_or_default())
        }
    }

    /// Has scans read `frames`. It sleeps, and fails if there is no memory.
    ///
    /// # Safety
    ///
    /// They are RAM and have `struct page`s, until [`Layer::remove_ram`] has returned for them.
    pub unsafe fn add_ram(&self, frames: Range<Frame>, gfp: gfp_t) -> Option<()> {
        let state = self.state()?;
        state.prepare_ram(frames.clone(), gfp)?;
        // SAFETY: The conditions are the same.
        state.add_ram(unsafe { RamFrames::new(frames) });
        Some(())
    }

    /// [`Temporal::remove_ram`]
    pub fn remove_ram(&self, frames: Range<Frame>) {
        if let Some(state) = self.state() {
            state.remove_ram(frames)
        }
    }

    /// [`Temporal::note_written`]
    #[inline]
    pub fn note_written(&self, first: Frame, count: usize) {
        if let Some(state) = self.state() {
            state.note_written(first, count)
        }
    }

    /// [`Temporal::is_worth_splitting`]
    pub fn is_worth_splitting(&self, first: Frame) -> bool {
        (self.state()).is_some_and(|state| state.is_worth_splitting(first))
    }

    /// [`Temporal::poll`]
    pub fn poll(&self) -> usize {
        self.state().map_or(isize::MAX as usize, Temporal::poll)
    }

    /// [`Temporal::is_overrun`]
    pub fn is_overrun(&self) -> bool {
        self.state().is_some_and(Temporal::is_overrun)
    }

    /// [`Temporal::help`]
    pub fn help(&self, roots: &impl Roots, bytes: usize) {
        if let Some(state) = self.state() {
            state.help(roots, bytes)
        }
    }

    /// Rotates as `rotation` says.
    pub fn rotate(&self, rotation: ironheap_rotation, roots: &impl Roots, right: &mut Rotating) {
        match self.state() {
            Some(state) if rotation == glue::IRONHEAP_ROTATE_IF_DUE => {
                state.rotate_if_due(roots, right)
            }
            Some(state) => state.rotate(roots, right, Pages::Release),
            None => (),
        }
    }

    /// Scans as `scan` says. The result is that of [`Temporal::scan_if_due`].
    pub fn scan(
        &self,
        scan: ironheap_scan_kind,
        roots: &impl Roots,
        right: &mut Scanning,
    ) -> Option<u64> {
        let tracking = match scan {
            glue::IRONHEAP_SCAN_IF_DUE => return self.state()?.scan_if_due(roots, right),
            glue::IRONHEAP_SCAN_UNTRACKED => Tracking::Off,
            _ => Tracking::On,
        };
        self.state()?.scan(roots, right, Pages::Release, tracking);
        None
    }

    /// The value of one of the files in sysfs.
    pub fn statistic(&self, statistic: ironheap_statistic, roots: &impl Roots) -> usize {
        let statistic = match statistic {
            glue::IRONHEAP_QUARANTINE_BYTES => Statistic::QuarantineBytes,
            glue::IRONHEAP_QUARANTINE_LIMIT => Statistic::QuarantineLimit,
            glue::IRONHEAP_DEAD_BYTES => Statistic::DeadBytes,
            glue::IRONHEAP_DEAD_LIMIT => Statistic::DeadLimit,
            glue::IRONHEAP_HISTORY_BYTES => Statistic::HistoryBytes,
            glue::IRONHEAP_TABLE_BYTES => Statistic::TableBytes,
            glue::IRONHEAP_ROTATIONS => Statistic::Rotations,
            glue::IRONHEAP_RELEASED_BYTES => Statistic::ReleasedBytes,
            glue::IRONHEAP_SCANS => Statistic::Scans,
            glue::IRONHEAP_BLOCKED_PAGES => Statistic::BlockedPages,
            glue::IRONHEAP_LONGEST_PAUSE_NS => Statistic::LongestPauseNs,
            glue::IRONHEAP_LAST_PAUSE_NS => Statistic::LastPauseNs,
            glue::IRONHEAP_LAST_SCAN_BYTES => Statistic::LastScanBytes,
            _ => Statistic::LastScanRounds,
        };
        (self.state()).map_or(0, |state| state.statistic(statistic, roots))
    }

    /// [`Temporal::facts`]
    pub fn facts(&self) -> impl Iterator<Item = (&'static CStr, usize)> {
        self.state().into_iter().flat_map(Temporal::facts)
    }

    /// Where the windows' state lies, for tests of its protection.
    pub fn state_address(&self) -> Option<Address> {
        self.windows().map(|it| Address(ptr::from_ref(it) as usize))
    }
}

/// What reports call the cache of an area.
const AREAS: &[u8] = b"kvmalloc";

fn history_of_area(address: Address) -> Option<History> {
    let (mut allocated, mut freed) = (0, 0);
    // SAFETY: It takes any address, in any context.
    let is_held =
        unsafe { glue::temporal_outsider_history(pointer(address), &mut allocated, &mut freed) };
    is_held.then(|| History {
        allocated_by: Caller(allocated as u32),
        freed_by: Caller(freed as u32),
        ..History::default()
    })
}
