// SPDX-License-Identifier: GPL-2.0

//! The functions that C calls, as `<linux/ilist_magazines.h>` and `lists/glue.h` declare them.
//!
//! This module offers nothing to other Rust, so only C can reach [`LISTS`].

use super::state::Lists;
use core::ffi::{c_int, c_ulong};
use core::mem::MaybeUninit;
use ironheap_base::Address;
use ironheap_linux::export;
use ironheap_lists::{GracePeriod, Link, Reservation};
use ironheap_lists_linux::glue::{self, gfp_t, ilist_cursor, ironheap_lists_usage};
use ironheap_lists_linux::instance::{self, Instance};
use ironheap_lists_linux::{change, walk};

// SAFETY: An early initcall makes the pool or panics, and `<linux/ilist.h>` allows no call before
// those have ended. Its inline functions walk an empty list, and release an entry that has reserved
// nothing, without coming here.
const LISTS: Lists = unsafe { Lists::assume_started() };

export!(
    fn __ilist_reserve(entry: &Link, gfp: gfp_t, caller: c_ulong) -> c_int {
        change::reserve(LISTS, entry, Reservation::Once, gfp, caller)
    }

    fn __ilist_reserve_kept(entry: &Link, gfp: gfp_t, caller: c_ulong) -> c_int {
        change::reserve(LISTS, entry, Reservation::Reusable, gfp, caller)
    }

    fn __ilist_reserve_rcu(entry: &Link, gfp: gfp_t, caller: c_ulong) -> c_int {
        change::reserve(LISTS, entry, Reservation::Rcu, gfp, caller)
    }

    fn __ilist_release(entry: &Link, caller: c_ulong) {
        change::release(LISTS, entry, caller)
    }

    fn __ilist_swap_room(one: &Link, other: &Link, caller: c_ulong) -> bool {
        change::swap_reservations(LISTS, one, other, caller)
    }

    fn __ilist_check_linked(entry: &Link, caller: c_ulong) -> bool {
        walk::check_linked(LISTS, entry, caller)
    }

    /// # Safety
    ///
    /// `slot` is from a walk in the RCU read-side section that the caller is in.
    unsafe fn __ilist_step_rcu(slot: Address) -> ilist_cursor {
        // SAFETY: That section keeps the slot's magazine and the list's entries in place.
        unsafe { walk::step_rcu(LISTS, slot) }
    }

    /// # Safety
    ///
    /// It is called once for each `ironheap_lists_start_grace_period`, after that period.
    unsafe fn ironheap_lists_grace_period_ended() {
        // SAFETY: This pool is the one that starts its grace periods there.
        let ended = unsafe { GracePeriod::ended() };
        LISTS.pool().grace_period_ended(ended)
    }

    fn ironheap_lists_get_usage(usage: &mut MaybeUninit<ironheap_lists_usage>) {
        usage.write(instance::usage(LISTS));
    }
);

/// Exports functions of the binding that take [`LISTS`], these arguments and the caller to blame.
macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),+) -> $result:ty = $target:path;)+) => {$(
        export!(
            /// # Safety
            ///
            /// The caller keeps the rules of `<linux/ilist.h>`.
            unsafe fn $name($($argument: $type,)+ caller: c_ulong) -> $result {
                // SAFETY: By those rules the caller has locked each list or reads it under RCU,
                // heads and entries stay in place, and a slot is from a walk that is still valid.
                unsafe { $target(LISTS, $($argument,)+ caller) }
            }
        );
    )+};
}

forward! {
    __ilist_add(entry: &Link, head: &Link) -> bool = change::add;
    __ilist_add_tail(entry: &Link, head: &Link) -> bool = change::add_tail;
    __ilist_add_before(entry: &Link, at: &Link, head: &Link) -> bool = change::add_before;
    __ilist_add_after(entry: &Link, at: &Link, head: &Link) -> bool = change::add_after;
    __ilist_del(entry: &Link, head: &Link) -> bool = change::del;
    __ilist_unlink(entry: &Link) -> bool = change::unlink;
    __ilist_clear(head: &Link) -> bool = change::clear;
    __ilist_replace(old: &Link, new: &Link, head: &Link) -> bool = change::replace;
    __ilist_swap(one: &Link, ones: &Link, other: &Link, others: &Link) -> bool = change::swap;
    __ilist_move(entry: &Link, from: &Link, to: &Link) -> bool = change::move_head;
    __ilist_move_tail(entry: &Link, from: &Link, to: &Link) -> bool = change::move_tail;
    __ilist_bulk_move_tail(first: &Link, last: &Link, from: &Link, to: &Link) -> bool =
        change::bulk_move_tail;
    __ilist_splice(from: &Link, to: &Link) -> bool = change::splice;
    __ilist_splice_tail(from: &Link, to: &Link) -> bool = change::splice_tail;

    __ilist_is_singular(head: &Link) -> bool = walk::is_singular;
    __ilist_count_nodes(head: &Link) -> usize = walk::count_nodes;
    __ilist_first(head: &Link) -> ilist_cursor = walk::first;
    __ilist_last(head: &Link) -> ilist_cursor = walk::last;
    __ilist_next(entry: &Link, head: &Link) -> ilist_cursor = walk::next;
    __ilist_prev(entry: &Link, head: &Link) -> ilist_cursor = walk::prev;
    __ilist_step_next(slot: Address) -> ilist_cursor = walk::step_next;
    __ilist_step_prev(slot: Address) -> ilist_cursor = walk::step_prev;
    __ilist_first_rcu(head: &Link) -> ilist_cursor = walk::first_rcu;
}
