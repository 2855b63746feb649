// SPDX-License-Identifier: GPL-2.0

//! A list that an overwritten entry cannot redirect.
//!
//! A [`List<T>`] keeps its order in the same magazines as `<linux/ilist.h>`. Making an [`Entry<T>`]
//! allocates all that it will ever need, so nothing that is done to a list can fail or sleep, but
//! for dropping values. An entry can come from a cache, and a [`Member`] puts a counted object on a
//! list.
//!
//! Safe code cannot add an entry twice or free one that is listed. If something else overwrites a
//! link, that is reported, the list ends there, and what lies beyond is leaked. An iterator needs
//! both ends, and is empty if either is damaged.
//!
//! # Examples
//!
//! ```
//! use kernel::ironheap::list::{Entry, List};
//! use kernel::sync::new_spinlock;
//!
//! let queue = KBox::pin_init(new_spinlock!(List::new(GFP_KERNEL)?), GFP_KERNEL)?;
//! for id in 0..20 {
//!     let request = Entry::new(id, GFP_KERNEL)?;
//!     queue.lock().push_back(request);
//! }
//!
//! // An entry can go back on a list, still without allocating.
//! let mut queue = queue.lock();
//! let mut retried = queue.pop_front().ok_or(ENOENT)?;
//! *retried += 20;
//! queue.push_back(retried);
//! assert!(queue.iter().copied().eq(1..=20));
//! # Ok::<(), Error>(())
//! ```

mod cursor;
mod entry;
mod iter;
mod member;
mod owner;
mod raw;

pub use cursor::CursorMut;
pub use entry::{Entry, Node};
pub use iter::{Iter, IterMut};
pub use member::{impl_has_membership, HasMembership, Member, Membership};
pub use owner::Owner;

use crate::alloc::{AllocError, Flags, KBox};
use crate::bindings;
use core::fmt;
use core::marker::PhantomData;
use core::ptr::NonNull;
use raw::{here, End, Link};

/// A list that owns its entries, which are `E`s. Dropping it drops them, from the front.
///
/// # Examples
///
/// ```
/// use kernel::ironheap::list::{Entry, List};
/// use kernel::sync::Arc;
///
/// let shared = Arc::new(7, GFP_KERNEL)?;
/// let mut list = List::new(GFP_KERNEL)?;
/// list.push_front(Entry::new(shared.clone(), GFP_KERNEL)?);
/// list.push_front(Entry::new(Arc::new(8, GFP_KERNEL)?, GFP_KERNEL)?);
/// assert_eq!(list.front().map(|value| **value), Some(8));
/// assert!(list.back().is_some_and(|value| Arc::ptr_eq(value, &shared)));
///
/// drop(list);
/// assert!(Arc::into_unique_or_drop(shared).is_some());
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// It owns `head`, which is from a [`KBox`]. Each entry of that list is from
/// `E::into_link`.
pub struct List<T, E: Owner<T> = Entry<T>> {
    head: NonNull<Link>,
    entries: PhantomData<(T, E)>,
}

// SAFETY: The list owns its entries, and magazines can be used from any CPU.
unsafe impl<T, E: Owner<T> + Send> Send for List<T, E> {}
// SAFETY: A shared list only reads its links, and gives only `&T`.
unsafe impl<T: Sync, E: Owner<T>> Sync for List<T, E> {}

impl<T, E: Owner<T>> List<T, E> {
    /// Makes an empty list. Its head is on the heap, so the list may move.
    pub fn new(flags: Flags) -> Result<Self, AllocError> {
        let head = NonNull::from(KBox::leak(KBox::new(Link::zeroed(), flags)?));
        // SAFETY: The head is ours.
        unsafe { head.as_ref() }.init();
        // INVARIANT: The head is new, and has no entries.
        Ok(Self {
            head,
            entries: PhantomData,
        })
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        // SAFETY: The list owns its head.
        unsafe { self.head.as_ref() }.is_bare()
    }

    /// Counts the entries, in time that grows with their number.
    pub fn len(&self) -> usize {
        // SAFETY: The list owns its head, and cannot change while it is borrowed.
        unsafe { bindings::__ilist_count_nodes(raw::head(self.head), here()) }
    }

    /// The first value.
    pub fn front(&self) -> Option<&T> {
        // SAFETY: The link is on this list, which is borrowed.
        Some(unsafe { &*E::value_at(self.end(End::Front)?) })
    }

    /// The last value.
    pub fn back(&self) -> Option<&T> {
        // SAFETY: The link is on this list, which is borrowed.
        Some(unsafe { &*E::value_at(self.end(End::Back)?) })
    }

    /// Adds `entry` before all others.
    pub fn push_front(&mut self, entry: E) {
        // SAFETY: The list is borrowed mutably, and takes the entry, which has a reservation.
        unsafe {
            bindings::__ilist_add(raw::node(entry.into_link()), raw::head(self.head), here())
        };
    }

    /// Adds `entry` after all others.
    pub fn push_back(&mut self, entry: E) {
        // SAFETY: The list is borrowed mutably, and takes the entry, which has a reservation.
        unsafe {
            bindings::__ilist_add_tail(raw::node(entry.into_link()), raw::head(self.head), here())
        };
    }

    /// Takes out the first entry.
    pub fn pop_front(&mut self) -> Option<E> {
        // SAFETY: The link is on this list.
        unsafe { self.remove(self.end(End::Front)?) }
    }

    /// Takes out the last entry.
    pub fn pop_back(&mut self) -> Option<E> {
        // SAFETY: The link is on this list.
        unsafe { self.remove(self.end(End::Back)?) }
    }

    /// Moves every entry of `other` to the back of this list, in time that grows with the shorter.
    ///
    /// # Examples
    ///
    /// ```
    /// use kernel::ironheap::list::{Entry, List};
    ///
    /// let (mut low, mut high) = (List::new(GFP_KERNEL)?, List::new(GFP_KERNEL)?);
    /// for number in 0..10 {
    ///     low.push_back(Entry::new(number, GFP_KERNEL)?);
    ///     high.push_back(Entry::new(number + 10, GFP_KERNEL)?);
    /// }
    /// low.append(&mut high);
    /// assert!(high.is_empty());
    /// assert_eq!(low.len(), 20);
    /// assert!(low.iter().copied().eq(0..20));
    /// assert_eq!(low.pop_back().map(Entry::into_inner), Some(19));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn append(&mut self, other: &mut Self) {
        // SAFETY: Both lists are borrowed mutably, and hold entries of one type.
        unsafe {
            bindings::__ilist_splice_tail(raw::head(other.head), raw::head(self.head), here())
        };
    }

    fn end(&self, end: End) -> Option<NonNull<Link>> {
        // SAFETY: The list owns its head, and cannot change while it is borrowed.
        unsafe { raw::end(self.head, end) }
    }

    /// # Safety
    ///
    /// `link` is on this list.
    unsafe fn beside(&self, link: NonNull<Link>, side: End) -> Option<NonNull<Link>> {
        // SAFETY: `link` is on the list, which cannot change while it is borrowed.
        unsafe { raw::beside(link, self.head, side) }
    }

    /// # Safety
    ///
    /// `link` is on this list.
    unsafe fn remove(&mut self, link: NonNull<Link>) -> Option<E> {
        // SAFETY: The list is borrowed mutably. Once the entry is off it, it is the caller's.
        unsafe {
            bindings::__ilist_del(raw::node(link), raw::head(self.head), here())
                .then(|| E::from_link(link))
        }
    }
}

impl<T, E: Owner<T>> Drop for List<T, E> {
    fn drop(&mut self) {
        while self.pop_front().is_some() {}
        // SAFETY: The list owns its head, which is from a `KBox`. It is freed only if no magazine
        // leads to it any more.
        unsafe {
            if bindings::__ilist_clear(raw::head(self.head), here()) {
                drop(KBox::from_raw(self.head.as_ptr()));
            }
        }
    }
}

impl<T: fmt::Debug, E: Owner<T>> fmt::Debug for List<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}
