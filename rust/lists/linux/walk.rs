// SPDX-License-Identifier: GPL-2.0

//! The functions behind `<linux/ilist.h>` that read a list. `caller` is the instruction to blame
//! for a refusal, which ends the walk.

use crate::glue::ilist_cursor;
use crate::instance::Instance;
use crate::platform::Linux;
use crate::report::unless_refused;
use core::ffi::c_ulong;
use ironheap_base::Address;
use ironheap_lists::{Cursor, End, Link, LockedHead, LockedSlot, Pool, RcuHead, RcuSlot};

/// The end of a walk that has not reached the end of its list.
const REFUSED: ilist_cursor = ilist_cursor {
    node: core::ptr::null_mut(),
    slot: 1 as _,
};

#[inline(always)]
fn for_c(cursor: Option<Cursor<'_>>) -> ilist_cursor {
    let (node, slot) = cursor.map_or((0, 0), |at| (at.entry().address(), at.slot()));
    ilist_cursor {
        node: node as _,
        slot: slot as _,
    }
}

/// Defines functions that take their arguments and a caller, and return where their body leads.
/// Each first tries its quick body, if it has one. The bodies call the pool `$pool`.
macro_rules! steps {
    (
        $pool:ident;
        $($name:ident($($argument:ident: $type:ty),+) => $body:expr $(, quick: $quick:expr)?;)+
    ) => {$(
        /// Takes one step of a walk, and reports a refusal.
        ///
        /// # Safety
        ///
        /// The head or slot meets the conditions of [`LockedHead::new`] or [`LockedSlot::new`], or
        /// for a walk under RCU those of [`RcuHead::new`].
        #[inline(always)]
        pub unsafe fn $name<I: Instance>(
            lists: I,
            $($argument: $type,)+
            caller: c_ulong,
        ) -> ilist_cursor {
            /// It has the convention of the entry point, which can therefore jump to it.
            ///
            /// # Safety
            ///
            /// The conditions of the enclosing function hold.
            #[inline(never)]
            unsafe extern "C" fn slowly(
                lists: impl Instance,
                $($argument: $type,)+
                caller: c_ulong,
            ) -> ilist_cursor {
                let $pool = lists.pool();
                // SAFETY: A lock or RCU keeps the list's magazines and entries in place.
                unless_refused(unsafe { $body }, caller).map_or(REFUSED, for_c)
            }

            $(
                #[allow(unused_variables)] // A quick step from a slot needs no pool.
                let $pool = lists.pool();
                // SAFETY: The list's lock keeps its magazines and entries in place.
                if let Some(cursor) = unsafe { $quick } {
                    return for_c(cursor);
                }
            )?
            // SAFETY: The list is still locked, or read under RCU.
            unsafe { slowly(lists, $($argument,)+ caller) }
        }
    )+};
}

steps! {
    pool;
    first(head: &Link) =>
        pool.list(LockedHead::new(head)).peek(End::Front),
        quick: pool.list(LockedHead::new(head)).quick_peek(End::Front);
    last(head: &Link) =>
        pool.list(LockedHead::new(head)).peek(End::Back),
        quick: pool.list(LockedHead::new(head)).quick_peek(End::Back);
    next(entry: &Link, head: &Link) =>
        pool.list(LockedHead::new(head)).neighbour(entry, End::Back),
        quick: pool.list(LockedHead::new(head)).quick_neighbour(entry, End::Back);
    prev(entry: &Link, head: &Link) =>
        pool.list(LockedHead::new(head)).neighbour(entry, End::Front),
        quick: pool.list(LockedHead::new(head)).quick_neighbour(entry, End::Front);
    step_next(slot: Address) =>
        pool.step(LockedSlot::new(slot.0), End::Back),
        quick: Pool::<Linux<I::Memory>>::quick_step(LockedSlot::new(slot.0), End::Back);
    step_prev(slot: Address) =>
        pool.step(LockedSlot::new(slot.0), End::Front),
        quick: Pool::<Linux<I::Memory>>::quick_step(LockedSlot::new(slot.0), End::Front);
    first_rcu(head: &Link) =>
        pool.rcu_first(RcuHead::new(head));
}

/// Takes a later step of a walk under RCU, which cannot be refused.
///
/// # Safety
///
/// The conditions of [`RcuSlot::new`] hold.
#[inline(always)]
pub unsafe fn step_rcu<I: Instance>(_lists: I, slot: Address) -> ilist_cursor {
    // SAFETY: The slot is from the read-side section that the caller is still in.
    let slot = unsafe { RcuSlot::new(slot.0) };
    for_c(Pool::<Linux<I::Memory>>::rcu_step(slot))
}

/// `ilist_check_linked()`
#[inline(always)]
pub fn check_linked(lists: impl Instance, entry: &Link, caller: c_ulong) -> bool {
    unless_refused(lists.pool().check_linked(entry), caller).is_some()
}

/// `ilist_is_singular()`
///
/// # Safety
///
/// The conditions of [`LockedHead::new`] hold for the list.
#[inline(always)]
pub unsafe fn is_singular(lists: impl Instance, head: &Link, caller: c_ulong) -> bool {
    let pool = lists.pool();
    // SAFETY: The list is locked, and its head stays in place.
    let list = unsafe { pool.list(LockedHead::new(head)) };
    unless_refused(list.is_singular(), caller).unwrap_or(false)
}

/// `ilist_count_nodes()`
///
/// # Safety
///
/// The conditions of [`LockedHead::new`] hold for the list.
#[inline(always)]
pub unsafe fn count_nodes(lists: impl Instance, head: &Link, caller: c_ulong) -> usize {
    let pool = lists.pool();
    // SAFETY: The list is locked, and its head stays in place.
    let list = unsafe { pool.list(LockedHead::new(head)) };
    unless_refused(list.count(), caller).unwrap_or(0)
}
