// SPDX-License-Identifier: GPL-2.0

//! What the windows ask of the system around them.

use crate::crew::Crew;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use ironheap_base::{Address, Cpus, Frame, WritesAnywhere};

/// A page table of any level.
pub type Table = [AtomicU64; 512];

/// An x86-64 machine.
///
/// # Safety
///
/// - [`Machine::top`] gives the table that every CPU uses for that address.
/// - Pages from [`Machine::new_pages`] are zeroed, are the caller's until they are freed, and lie
///   at [`Machine::address_of`] their frame. [`Machine::frame_at`] leads back.
/// - Pages from [`Machine::new_store`] are zeroed, are the caller's, and are in [`Machine::Store`].
/// - The methods that act on every CPU, or wait for them, have done so when they return.
/// - No call of the task of [`Machine::run_crew`] outlasts that.
pub unsafe trait Machine: Cpus + 'static {
    /// What the caller of an allocation allows.
    type Request: Copy + Sync;

    /// The way to write what [`Machine::new_store`] gives.
    type Store: WritesAnywhere;

    /// For what a rotation or a scan can do without. It neither waits nor uses reserves.
    const IF_PLENTIFUL: Self::Request;

    /// Gets `2^order` pages for the state that decides about aliases. A scan does not read them.
    fn new_store(order: u8, request: Self::Request) -> Option<Address>;

    /// # Safety
    ///
    /// `page` is a single one from [`Machine::new_store`], and is not used again.
    unsafe fn free_store(page: Address);

    /// Gets `2^order` pages for anything else. A scan does not read them.
    fn new_pages(order: u8, request: Self::Request) -> Option<Frame>;

    /// # Safety
    ///
    /// `frame` is a single page from [`Machine::new_pages`], and no CPU can reach it.
    unsafe fn free_page(frame: Frame);

    /// Where a frame of RAM is mapped for good.
    fn address_of(frame: Frame) -> Address;

    /// Undoes [`Machine::address_of`].
    fn frame_at(address: Address) -> Frame;

    /// The table for the 512 GiB around `address`.
    ///
    /// # Safety
    ///
    /// `address` is in the windows.
    unsafe fn top(address: Address) -> &'static Table;

    /// Sleeps until every pin and lock-free reader that exists now has gone.
    fn wait_for_readers();

    /// Returns when no CPU has a translation, or a link, cached from before the call.
    fn flush_everywhere();

    /// Whether something that is no reader may be walking the page tables.
    fn is_being_dumped() -> bool {
        false
    }

    /// Sets the rights of the [`crate::Method`]'s keys, two bits for each as in PKRU and PKRS.
    fn load_keys_everywhere(rights: u32);

    /// Lets other tasks run. The caller may sleep.
    fn cond_resched();

    /// Calls `task` with 0, and has other tasks on all nodes call it with the other numbers below
    /// the crew's size. Those that have not begun when the first call returns may be left out.
    fn run_crew(crew: Crew, task: &(dyn Fn(usize) + Sync));
}

/// Has a crew call `work` once with each number below `count`.
pub(crate) fn share_out<M: Machine>(crew: Crew, count: usize, work: &(dyn Fn(usize) + Sync)) {
    let next = AtomicUsize::new(0);
    let size = crew.size.min(count).max(1);
    M::run_crew(Crew { size, ..crew }, &|_| loop {
        let share = next.fetch_add(1, Relaxed);
        if share >= count {
            break;
        }
        work(share);
        M::cond_resched();
    })
}

/// The right to rotate.
///
/// # Invariants
///
/// No other exists, and its holder may sleep.
pub struct Rotating(());

impl Rotating {
    /// # Safety
    ///
    /// The type's invariants hold until the result is dropped.
    pub unsafe fn assume() -> Self {
        Self(())
    }
}

/// The right to scan.
///
/// # Invariants
///
/// No other exists, and its holder may sleep.
pub struct Scanning(());

impl Scanning {
    /// # Safety
    ///
    /// The type's invariants hold until the result is dropped.
    pub unsafe fn assume() -> Self {
        Self(())
    }
}
