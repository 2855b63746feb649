// SPDX-License-Identifier: GPL-2.0

//! The functions behind `ilist.h` that read a list. `caller` is the instruction to blame for a
//! refusal, which ends the walk.

use super::{pool, unless_refused};
use crate::platform::Linux;
use core::ffi::c_ulong;
use ironheap_lists::{Cursor, End, Link, Pool};

/// `struct ilist_cursor`. Its entry is null at the end of a walk.
#[repr(C)]
struct Position {
    entry: usize,
    slot: usize,
}

impl Position {
    /// The end of a walk that has not reached the end of its list.
    const REFUSED: Self = Self { entry: 0, slot: 1 };
}

impl From<Option<Cursor<'_>>> for Position {
    #[inline(always)]
    fn from(cursor: Option<Cursor<'_>>) -> Self {
        let (entry, slot) = cursor.map_or((0, 0), |at| (at.entry().address(), at.slot()));
        Self { entry, slot }
    }
}

/// Defines a function that takes its arguments and a caller, and returns where its body leads. It
/// tries the quick way first, if there is one.
macro_rules! step {
    ($name:ident($($argument:ident: $type:ty),+) => $body:expr $(, quick: $quick:expr)?) => {
        /// # Safety
        ///
        /// The caller meets the conditions of the method of `Pool` that this calls.
        #[no_mangle]
        unsafe extern "C" fn $name($($argument: $type,)+ caller: c_ulong) -> Position {
            /// # Safety
            ///
            /// As above.
            #[inline(never)]
            unsafe extern "C" fn fully($($argument: $type,)+ caller: c_ulong) -> Position {
                // SAFETY: The caller vouches for it.
                unless_refused(unsafe { $body }, caller).map_or(Position::REFUSED, Position::from)
            }

            // SAFETY: The caller vouches for it.
            unsafe {
                $(if let Some(cursor) = $quick {
                    return cursor.into();
                })?
                fully($($argument,)+ caller)
            }
        }
    };
}

step!(__ilist_first(head: &Link) => pool().list(head).peek(End::Front),
    quick: pool().list(head).quick_peek(End::Front));
step!(__ilist_last(head: &Link) => pool().list(head).peek(End::Back),
    quick: pool().list(head).quick_peek(End::Back));
step!(__ilist_next(entry: &Link, head: &Link) => pool().list(head).neighbour(entry, End::Back),
    quick: pool().list(head).quick_neighbour(entry, End::Back));
step!(__ilist_prev(entry: &Link, head: &Link) => pool().list(head).neighbour(entry, End::Front),
    quick: pool().list(head).quick_neighbour(entry, End::Front));
step!(__ilist_step_next(slot: usize) => pool().step(slot, End::Back),
    quick: Pool::<Linux>::quick_step(slot, End::Back));
step!(__ilist_step_prev(slot: usize) => pool().step(slot, End::Front),
    quick: Pool::<Linux>::quick_step(slot, End::Front));
step!(__ilist_first_rcu(head: &Link) => pool().rcu_first(head));

/// # Safety
///
/// The caller meets the conditions of the method of `Pool` that this calls.
#[no_mangle]
unsafe extern "C" fn __ilist_step_rcu(slot: usize) -> Position {
    // SAFETY: The caller vouches for it.
    unsafe { Pool::<Linux>::rcu_step(slot) }.into()
}

#[no_mangle]
extern "C" fn __ilist_check_linked(entry: &Link, caller: c_ulong) -> bool {
    unless_refused(pool().check_linked(entry), caller).is_some()
}

/// # Safety
///
/// The caller meets the conditions of the method of `Pool` that this calls.
#[no_mangle]
unsafe extern "C" fn __ilist_is_singular(head: &Link, caller: c_ulong) -> bool {
    // SAFETY: The caller vouches for it.
    unless_refused(unsafe { pool().list(head) }.is_singular(), caller).unwrap_or(false)
}

/// # Safety
///
/// The caller meets the conditions of the method of `Pool` that this calls.
#[no_mangle]
unsafe extern "C" fn __ilist_count_nodes(head: &Link, caller: c_ulong) -> usize {
    // SAFETY: The caller vouches for it.
    unless_refused(unsafe { pool().list(head) }.count(), caller).unwrap_or(0)
}
