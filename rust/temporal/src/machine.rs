// SPDX-License-Identifier: GPL-2.0

//! What the windows ask of the system around them.

use core::sync::atomic::AtomicU64;
use ironheap_base::{Address, Cpus, Frame, Store};

/// A page table of any level.
pub type Table = [AtomicU64; 512];

/// An x86-64 machine.
///
/// # Safety
///
/// - [`Machine::top`] gives the table that every CPU uses for that address.
/// - A table from [`Machine::new_table`] is zeroed, and is the caller's until it is freed.
///   [`Machine::table_at`] leads to it.
/// - [`Machine::new_store`] gives zeroed pages of [`Machine::Store`], for good.
/// - [`Machine::wait_for_readers`] and [`Machine::flush_everywhere`] do as they say.
pub unsafe trait Machine: Cpus {
    /// What the caller of an allocation allows.
    type Request: Copy;

    /// The way to write what [`Machine::new_store`] gives.
    type Store: Store;

    /// Gets `2^order` pages for the windows' own state.
    fn new_store(order: u8, request: Self::Request) -> Option<Address>;

    /// The table that covers the 512 GiB around `address`, which is in a window.
    fn top(address: Address) -> &'static Table;

    /// Gets a page for a table. Never called with the task pinned by this crate.
    fn new_table(request: Self::Request) -> Option<Frame>;

    /// # Safety
    ///
    /// `frame` came from [`Machine::new_table`], and outlives the use of the result.
    unsafe fn table_at(frame: Frame) -> &'static Table;

    /// # Safety
    ///
    /// `frame` came from [`Machine::new_table`], and no CPU can reach it.
    unsafe fn free_table(frame: Frame);

    /// Sleeps until every pin and lock-free reader that exists now has gone.
    fn wait_for_readers();

    /// Returns when no CPU has a translation cached from before the call.
    fn flush_everywhere();
}
