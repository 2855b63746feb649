// SPDX-License-Identifier: GPL-2.0

//! What the windows ask of the system around them.

use core::marker::PhantomData;
use core::sync::atomic::AtomicU64;
use ironheap_base::{Address, Cpus, Frame, WritesAnywhere};

/// A page table of any level.
pub type Table = [AtomicU64; 512];

/// An x86-64 machine.
///
/// # Safety
///
/// - [`Machine::top`] gives the table that every CPU uses for that address.
/// - A table from [`Machine::new_table`] is zeroed, and is the caller's until it is freed.
///   [`Machine::table_at`] leads to it.
/// - [`Machine::new_store`] gives zeroed pages of [`Machine::Store`], aligned to 8 bytes, for good.
/// - The last three methods have done their work on every CPU when they return.
pub unsafe trait Machine: Cpus + 'static {
    /// What the caller of an allocation allows.
    type Request: Copy;

    /// The way to write what [`Machine::new_store`] gives.
    type Store: WritesAnywhere;

    /// Gets `2^order` pages for the windows' own state.
    fn new_store(order: u8, request: Self::Request) -> Option<Address>;

    /// The table that covers the 512 GiB around `address`.
    ///
    /// # Safety
    ///
    /// `address` is in a window.
    unsafe fn top(address: Address) -> &'static Table;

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

    /// Sets the rights of the [`crate::Method`]'s keys, two bits for each as in PKRU and PKRS.
    fn load_keys_everywhere(rights: u32);
}

/// Proof that the machine is stopped for a scan.
///
/// # Invariants
///
/// While it exists, no CPU does anything but scan, no other task is pinned, and no table is pruned
/// by another CPU.
pub struct Stopped(PhantomData<*const ()>);

impl Stopped {
    /// # Safety
    ///
    /// The type's invariants hold until the result is dropped.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        Self(PhantomData)
    }
}

/// Proof that the machine is stopped, and that the other CPUs have finished scanning.
///
/// # Invariants
///
/// While it exists, only this CPU runs, and no [`Stopped`] exists but its own.
pub struct Alone(Stopped);

impl Alone {
    /// # Safety
    ///
    /// The type's invariants hold until the result is dropped.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        Self(Stopped(PhantomData))
    }

    /// The weaker proof.
    #[inline(always)]
    pub fn stopped(&self) -> &Stopped {
        &self.0
    }
}
