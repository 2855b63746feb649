// SPDX-License-Identifier: GPL-2.0

//! What lists ask of the machine.

use ironheap_base::{Address, Block, Frame, RawLock, WritesAnywhere};

/// Pages, locks, contexts and grace periods.
///
/// # Safety
///
/// - A block from [`Platform::get_pages`] is the caller's alone, can be read at its base, and can
///   be written through [`Platform::Store`].
/// - While a [`Platform::Pin`] exists, nothing else runs with its [`Platform::context`], which is
///   below [`Platform::contexts`]. That never changes.
/// - A grace period outlasts every pin and every RCU reader that existed when it began.
pub unsafe trait Platform: Sized + 'static {
    /// The way to write magazines.
    type Store: WritesAnywhere;

    /// The depot's lock.
    type Lock: RawLock + Default;

    /// What the caller of a reservation allows, such as whether it may sleep.
    type Request: Copy;

    /// Proof that the caller stays in one context.
    type Pin;

    /// Pins the caller until the result is dropped. Pins nest.
    fn pin() -> Self::Pin;

    /// The number of the CPU and interrupt level that `pin` holds.
    fn context(pin: &Self::Pin) -> usize;

    /// How many contexts there are.
    fn contexts() -> usize;

    /// Gets `2^order` pages. Never called with the depot locked.
    fn get_pages(order: u8, request: Self::Request) -> Option<Block>;

    /// Takes pages back. It must not sleep.
    ///
    /// # Safety
    ///
    /// `block` came from [`Platform::get_pages`], and is not used again.
    unsafe fn put_pages(block: Block);

    /// Numbers the pages of [`Platform::get_pages`] as their addresses do: one more for each page
    /// further on.
    fn page_number(address: Address) -> Frame;

    /// A number above that of every such page.
    fn page_limit() -> Frame;

    /// Starts a grace period, and calls [`crate::Pool::grace_period_ended`] after it. It must not
    /// sleep.
    ///
    /// # Safety
    ///
    /// The caller is the pool, and the last period has ended.
    unsafe fn start_grace_period();
}

/// Only for when the depot has said that a period is due.
#[inline]
pub(crate) fn start_due_grace_period<P: Platform>() {
    // SAFETY: The depot says so once, under its lock, and not again until that period has ended.
    unsafe { P::start_grace_period() }
}
