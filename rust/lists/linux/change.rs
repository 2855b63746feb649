// SPDX-License-Identifier: GPL-2.0

//! The functions behind `<linux/ilist.h>` that change a list or a reservation. `caller` is the
//! instruction to blame for a refusal, after which the result is false.

use crate::glue::gfp_t;
use crate::instance::Instance;
use crate::report::{report, unless_refused};
use core::ffi::{c_int, c_ulong};
use ironheap_linux::report::report_and_oops_at;
use ironheap_lists::{End, Link, LockedEntry, LockedHead, OutOfMemory, Refusal, Reservation};
use kernel::bindings::{EINVAL, ENOMEM};

/// `ilist_reserve()` and its variants.
#[inline(always)]
pub fn reserve(
    lists: impl Instance,
    entry: &Link,
    reservation: Reservation,
    gfp: gfp_t,
    caller: c_ulong,
) -> c_int {
    match lists.pool().quick_reserve(entry, reservation) {
        Some(()) => 0,
        None => reserve_slowly(lists, entry, gfp, caller, reservation),
    }
}

#[inline(never)]
fn reserve_slowly(
    lists: impl Instance,
    entry: &Link,
    gfp: gfp_t,
    caller: c_ulong,
    reservation: Reservation,
) -> c_int {
    match unless_refused(lists.pool().reserve(entry, reservation, gfp), caller) {
        Some(Ok(())) => 0,
        Some(Err(OutOfMemory)) => -(ENOMEM as c_int),
        None => -(EINVAL as c_int),
    }
}

/// `ilist_release()`
#[inline(always)]
pub fn release(lists: impl Instance, entry: &Link, caller: c_ulong) {
    if let Err(refusal) = lists.pool().release(entry) {
        refuse_release(lists, refusal, caller)
    }
}

/// The caller goes on to free the entry, to which a list may still lead.
#[cold]
#[inline(never)]
fn refuse_release(lists: impl Instance, refusal: Refusal, caller: c_ulong) {
    if lists.leak(refusal.link) {
        report(refusal, caller)
    } else {
        report_and_oops_at(refusal.fault.mistake(), refusal.link, caller)
    }
}

/// `ilist_swap_room()`
#[inline(always)]
pub fn swap_reservations(lists: impl Instance, one: &Link, other: &Link, caller: c_ulong) -> bool {
    unless_refused(lists.pool().swap_reservations(one, other), caller).is_some()
}

/// Defines functions that take links and a caller, and say whether their body went through. Each
/// first tries its quick body, if it has one. The bodies call the pool `$pool`.
macro_rules! operations {
    ($pool:ident; $($name:ident($($link:ident),+) => $body:expr $(, quick: $quick:expr)?;)+) => {$(
        /// Makes the change, and reports a refusal.
        ///
        /// # Safety
        ///
        /// The conditions of [`LockedHead::new`] hold for each list that is named, or else for the
        /// one that the entry is on.
        #[inline(always)]
        pub unsafe fn $name(lists: impl Instance, $($link: &Link,)+ caller: c_ulong) -> bool {
            /// It has the convention of the entry point, which can therefore jump to it.
            ///
            /// # Safety
            ///
            /// The conditions of the enclosing function hold.
            #[inline(never)]
            unsafe extern "C" fn slowly(
                lists: impl Instance,
                $($link: &Link,)+
                caller: c_ulong,
            ) -> bool {
                let $pool = lists.pool();
                // SAFETY: The lists are locked, and their heads and entries stay in place.
                unless_refused(unsafe { $body }, caller).is_some()
            }

            $(
                let $pool = lists.pool();
                // SAFETY: The lists are locked, and their heads and entries stay in place.
                if unsafe { $quick }.is_some() {
                    return true;
                }
            )?
            // SAFETY: The lists are still locked.
            unsafe { slowly(lists, $($link,)+ caller) }
        }
    )+};
}

operations! {
    pool;
    add(entry, head) =>
        pool.list(LockedHead::new(head)).push(entry, End::Front),
        quick: pool.list(LockedHead::new(head)).quick_push(entry, End::Front);
    add_tail(entry, head) =>
        pool.list(LockedHead::new(head)).push(entry, End::Back),
        quick: pool.list(LockedHead::new(head)).quick_push(entry, End::Back);
    add_before(entry, at, head) =>
        pool.list(LockedHead::new(head)).insert(entry, at, End::Front);
    add_after(entry, at, head) =>
        pool.list(LockedHead::new(head)).insert(entry, at, End::Back);
    del(entry, head) =>
        pool.list(LockedHead::new(head)).remove(entry),
        quick: pool.list(LockedHead::new(head)).quick_remove(entry);
    unlink(entry) =>
        pool.unlink(LockedEntry::new(entry));
    replace(old, new, head) =>
        pool.list(LockedHead::new(head)).replace(old, new);
    swap(one, ones, other, others) =>
        pool.list(LockedHead::new(ones))
            .swap(one, &pool.list(LockedHead::new(others)), other);
    move_head(entry, from, to) =>
        pool.list(LockedHead::new(from))
            .transfer(entry, &pool.list(LockedHead::new(to)), End::Front);
    move_tail(entry, from, to) =>
        pool.list(LockedHead::new(from))
            .transfer(entry, &pool.list(LockedHead::new(to)), End::Back);
    bulk_move_tail(first, last, from, to) =>
        pool.list(LockedHead::new(from))
            .transfer_range(first, last, &pool.list(LockedHead::new(to)));
    splice(from, to) =>
        pool.list(LockedHead::new(to)).splice(&pool.list(LockedHead::new(from)), End::Front),
        quick: pool.list(LockedHead::new(to)).quick_splice(&pool.list(LockedHead::new(from)));
    splice_tail(from, to) =>
        pool.list(LockedHead::new(to)).splice(&pool.list(LockedHead::new(from)), End::Back),
        quick: pool.list(LockedHead::new(to)).quick_splice(&pool.list(LockedHead::new(from)));
}

/// `ilist_clear()`
///
/// # Safety
///
/// The conditions of [`LockedHead::new`] hold for the list.
#[inline(always)]
pub unsafe fn clear(lists: impl Instance, head: &Link, caller: c_ulong) -> bool {
    let pool = lists.pool();
    // SAFETY: The list is locked, and its head and entries stay in place.
    let list = unsafe { pool.list(LockedHead::new(head)) };
    unless_refused(list.clear(|damaged| report(damaged, caller)), caller).is_some()
}
