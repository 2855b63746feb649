// SPDX-License-Identifier: GPL-2.0

//! The functions behind `ilist.h` that change a list. `caller` is the instruction to blame for a
//! refusal, after which the result is false.

use super::{pool, report, unless_refused};
use crate::glue::gfp_t;
use crate::heap::with_heap;
use crate::report::report_and_oops_at;
use core::ffi::{c_int, c_ulong};
use ironheap_lists::{End, Link, OutOfMemory, Refusal, Room};

const ENOMEM: c_int = 12;
const EINVAL: c_int = 22;

#[inline(always)]
fn reserve(entry: &Link, room: Room, gfp: gfp_t, caller: c_ulong) -> c_int {
    match pool().quick_reserve(entry, room) {
        Some(()) => 0,
        None => reserve_fully(entry, gfp, caller, room),
    }
}

#[inline(never)]
fn reserve_fully(entry: &Link, gfp: gfp_t, caller: c_ulong, room: Room) -> c_int {
    match unless_refused(pool().reserve(entry, room, gfp), caller) {
        Some(Ok(())) => 0,
        Some(Err(OutOfMemory)) => -ENOMEM,
        None => -EINVAL,
    }
}

#[no_mangle]
extern "C" fn __ilist_reserve(entry: &Link, gfp: gfp_t, caller: c_ulong) -> c_int {
    reserve(entry, Room::Once, gfp, caller)
}

#[no_mangle]
extern "C" fn __ilist_reserve_kept(entry: &Link, gfp: gfp_t, caller: c_ulong) -> c_int {
    reserve(entry, Room::Kept, gfp, caller)
}

#[no_mangle]
extern "C" fn __ilist_reserve_rcu(entry: &Link, gfp: gfp_t, caller: c_ulong) -> c_int {
    reserve(entry, Room::Rcu, gfp, caller)
}

#[no_mangle]
extern "C" fn __ilist_release(entry: &Link, caller: c_ulong) {
    if let Err(refusal) = pool().release(entry) {
        refuse_release(refusal, caller)
    }
}

/// The caller goes on to free the entry, to which a list may still lead.
#[cold]
#[inline(never)]
fn refuse_release(refusal: Refusal, caller: c_ulong) {
    if with_heap!(|heap| heap.leak(refusal.link)) {
        report(refusal, caller)
    } else {
        report_and_oops_at(refusal.fault.mistake(), refusal.link, caller)
    }
}

#[no_mangle]
extern "C" fn __ilist_swap_room(one: &Link, other: &Link, caller: c_ulong) -> bool {
    unless_refused(pool().swap_room(one, other), caller).is_some()
}

/// Defines a function that takes links and a caller, and says whether its body went through. It
/// tries the quick way first, if there is one.
macro_rules! operation {
    ($name:ident($($link:ident),+) => $body:expr $(, quick: $quick:expr)?) => {
        /// # Safety
        ///
        /// For each list that is named, the caller meets the conditions of `Pool::list`.
        #[no_mangle]
        unsafe extern "C" fn $name($($link: &Link,)+ caller: c_ulong) -> bool {
            /// # Safety
            ///
            /// As above.
            #[inline(never)]
            unsafe extern "C" fn fully($($link: &Link,)+ caller: c_ulong) -> bool {
                // SAFETY: The caller vouches for each list.
                unless_refused(unsafe { $body }, caller).is_some()
            }

            // SAFETY: The caller vouches for each list.
            unsafe { $($quick.is_some() ||)? fully($($link,)+ caller) }
        }
    };
}

operation!(__ilist_add(entry, head) => pool().list(head).push(entry, End::Front),
    quick: pool().list(head).quick_push(entry, End::Front));
operation!(__ilist_add_tail(entry, head) => pool().list(head).push(entry, End::Back),
    quick: pool().list(head).quick_push(entry, End::Back));
operation!(__ilist_add_before(entry, at, head) => pool().list(head).insert(entry, at, End::Front));
operation!(__ilist_add_after(entry, at, head) => pool().list(head).insert(entry, at, End::Back));
operation!(__ilist_del(entry, head) => pool().list(head).remove(entry),
    quick: pool().list(head).quick_remove(entry));
operation!(__ilist_unlink(entry) => pool().unlink(entry));
operation!(__ilist_replace(old, new, head) => pool().list(head).replace(old, new));

operation!(__ilist_swap(one, ones, other, others) =>
    pool().list(ones).swap(one, &pool().list(others), other));
operation!(__ilist_move(entry, from, to) =>
    pool().list(from).transfer(entry, &pool().list(to), End::Front));
operation!(__ilist_move_tail(entry, from, to) =>
    pool().list(from).transfer(entry, &pool().list(to), End::Back));
operation!(__ilist_bulk_move_tail(first, last, from, to) =>
    pool().list(from).transfer_range(first, last, &pool().list(to)));
operation!(__ilist_splice(from, to) => pool().list(to).splice(&pool().list(from), End::Front),
    quick: pool().list(to).quick_splice(&pool().list(from)));
operation!(__ilist_splice_tail(from, to) => pool().list(to).splice(&pool().list(from), End::Back),
    quick: pool().list(to).quick_splice(&pool().list(from)));

/// # Safety
///
/// For each list that is named, the caller meets the conditions of `Pool::list`.
#[no_mangle]
unsafe extern "C" fn __ilist_clear(head: &Link, caller: c_ulong) -> bool {
    // SAFETY: The caller vouches for the list.
    let list = unsafe { pool().list(head) };
    unless_refused(list.clear(|damaged| report(damaged, caller)), caller).is_some()
}
