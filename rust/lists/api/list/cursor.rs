// SPDX-License-Identifier: GPL-2.0

//! Changing the middle of a list.

use super::owner::Linked;
use super::raw::{self, here, End, Link};
use super::{Entry, List, Owner};
use crate::bindings;
use core::ptr::NonNull;

/// A place in a [`List`]: at an entry, or at the gap between the last entry and the first.
///
/// # Examples
///
/// ```
/// use kernel::ironheap::list::{Entry, List};
///
/// let (mut even, mut odd) = (List::new(GFP_KERNEL)?, List::new(GFP_KERNEL)?);
/// for number in 0..30 {
///     even.push_back(Entry::new(number, GFP_KERNEL)?);
/// }
/// let mut cursor = even.cursor_front_mut();
/// while let Some(&mut number) = cursor.current() {
///     match number % 2 {
///         0 => cursor.move_next(),
///         _ => odd.push_back(cursor.remove_current().ok_or(ENOENT)?),
///     }
/// }
/// assert!(even.iter().copied().eq((0..30).step_by(2)));
///
/// let mut cursor = even.cursor_back_mut();
/// while let Some(entry) = odd.pop_back() {
///     cursor.insert_after(entry);
///     cursor.move_prev();
/// }
/// assert!(cursor.current().is_none());
/// cursor.insert_before(Entry::new(30, GFP_KERNEL)?);
/// cursor.move_next();
/// cursor.insert_before(Entry::new(-1, GFP_KERNEL)?);
/// assert!(even.iter().copied().eq(-1..=30));
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// `at` is on `list`, unless the cursor is at the gap.
pub struct CursorMut<'a, T, E: Owner<T> = Entry<T>> {
    list: &'a mut List<T, E>,
    at: Option<NonNull<Link>>,
}

// SAFETY: It is a mutable borrow of the list.
unsafe impl<T, E: Owner<T> + Send> Send for CursorMut<'_, T, E> {}
// SAFETY: A shared cursor gives only `&T`.
unsafe impl<T: Sync, E: Owner<T>> Sync for CursorMut<'_, T, E> {}

impl<T> CursorMut<'_, T> {
    /// The value at the cursor, to be changed.
    pub fn current(&mut self) -> Option<&mut T> {
        // SAFETY: `at` is on the list, which only this cursor can reach, and it is borrowed
        // mutably.
        Some(unsafe { &mut *Entry::value_at(self.at?) })
    }
}

impl<'a, T, E: Owner<T>> CursorMut<'a, T, E> {
    fn new(list: &'a mut List<T, E>, end: End) -> Self {
        let at = list.end(end);
        Self { list, at }
    }

    /// The value at the cursor.
    pub fn peek(&self) -> Option<&T> {
        // SAFETY: `at` is on the list, which only this cursor can change, and it is borrowed.
        Some(unsafe { &*E::value_at(self.at?) })
    }

    /// Moves towards the back.
    pub fn move_next(&mut self) {
        self.at = match self.at {
            // SAFETY: The cursor is always at an entry of its list, or at the gap.
            Some(at) => unsafe { self.list.beside(at, End::Back) },
            None => self.list.end(End::Front),
        }
    }

    /// Moves towards the front.
    pub fn move_prev(&mut self) {
        self.at = match self.at {
            // SAFETY: The cursor is always at an entry of its list, or at the gap.
            Some(at) => unsafe { self.list.beside(at, End::Front) },
            None => self.list.end(End::Back),
        }
    }

    /// Takes out the entry at the cursor, which moves towards the back.
    pub fn remove_current(&mut self) -> Option<E> {
        let at = self.at?;
        self.move_next();
        // SAFETY: It is on the list, and the cursor has left it.
        unsafe { self.list.remove(at) }
    }

    /// Adds `entry` just before the cursor. At the gap, that is the back of the list.
    pub fn insert_before(&mut self, entry: E) {
        let Some(at) = self.at else {
            return self.list.push_back(entry);
        };
        // SAFETY: `at` is on the list, which is borrowed mutably and takes the entry.
        unsafe {
            bindings::__ilist_add_before(
                raw::node(entry.into_link()),
                raw::node(at),
                raw::head(self.list.head),
                here(),
            )
        };
    }

    /// Adds `entry` just after the cursor. At the gap, that is the front of the list.
    pub fn insert_after(&mut self, entry: E) {
        let Some(at) = self.at else {
            return self.list.push_front(entry);
        };
        // SAFETY: `at` is on the list, which is borrowed mutably and takes the entry.
        unsafe {
            bindings::__ilist_add_after(
                raw::node(entry.into_link()),
                raw::node(at),
                raw::head(self.list.head),
                here(),
            )
        };
    }
}

impl<T, E: Owner<T>> List<T, E> {
    /// A cursor at the first entry.
    pub fn cursor_front_mut(&mut self) -> CursorMut<'_, T, E> {
        CursorMut::new(self, End::Front)
    }

    /// A cursor at the last entry.
    pub fn cursor_back_mut(&mut self) -> CursorMut<'_, T, E> {
        CursorMut::new(self, End::Back)
    }
}
