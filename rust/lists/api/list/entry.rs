// SPDX-License-Identifier: GPL-2.0

//! The ownership of a value that can go on a list.

use super::raw::{self, here, Link};
use crate::alloc::{AllocError, Flags, KBox};
use crate::bindings;
use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::ptr::{self, NonNull};

/// The link comes first, so a pointer to it is one to the node.
#[repr(C)]
struct Node<T> {
    link: Link,
    value: T,
}

/// A `T` on the heap that is on no list, and has reserved space on any.
///
/// # Examples
///
/// ```
/// use kernel::ironheap::list::Entry;
///
/// let mut entry = Entry::new([1, 2], GFP_KERNEL)?;
/// entry[1] = 3;
/// assert_eq!(Entry::into_inner(entry), [1, 3]);
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// It owns `node`, which is from a [`KBox`], and whose link is initialised and on no list.
pub struct Entry<T> {
    node: NonNull<Node<T>>,
    value: PhantomData<T>,
}

// SAFETY: The entry owns a `T`, and its reservation can be used or released on any CPU.
unsafe impl<T: Send> Send for Entry<T> {}
// SAFETY: A shared entry gives only `&T`.
unsafe impl<T: Sync> Sync for Entry<T> {}

impl<T> Entry<T> {
    /// Moves `value` to the heap, and reserves a magazine for as long as the entry lives.
    pub fn new(value: T, flags: Flags) -> Result<Self, AllocError> {
        let link = Link::zeroed();
        let node = KBox::leak(KBox::new(Node { link, value }, flags)?);
        node.link.init();
        // INVARIANT: The node is new.
        let entry = Self {
            node: node.into(),
            value: PhantomData,
        };
        #[cfg(CONFIG_FAULT_INJECTION)]
        // SAFETY: It takes any flags.
        if unsafe { bindings::ilist_should_fail(flags.as_raw()) } {
            return Err(AllocError);
        }
        // SAFETY: The entry owns its link, which is initialised.
        match unsafe {
            bindings::__ilist_reserve_kept(raw::node(entry.node.cast()), flags.as_raw(), here())
        } {
            0 => Ok(entry),
            _ => Err(AllocError),
        }
    }

    /// Moves the value out, and frees the entry.
    pub fn into_inner(this: Self) -> T {
        // SAFETY: The entry is not dropped.
        KBox::into_inner(unsafe { ManuallyDrop::new(this).release() }).value
    }

    /// Gives up the entry, for a list to own.
    pub(super) fn into_link(self) -> NonNull<Link> {
        ManuallyDrop::new(self).node.cast()
    }

    /// # Safety
    ///
    /// `link` is from [`Entry::into_link`] for this `T`, is on no list, and has no other owner.
    pub(super) unsafe fn from_link(link: NonNull<Link>) -> Self {
        // INVARIANT: `into_link` gave up this node, which has left its list.
        Self {
            node: link.cast(),
            value: PhantomData,
        }
    }

    /// # Safety
    ///
    /// `link` is that of a live node for this `T`.
    pub(super) unsafe fn value_at(link: NonNull<Link>) -> *mut T {
        // SAFETY: The link is the first field of a live `Node<T>`.
        unsafe { ptr::addr_of_mut!((*link.cast::<Node<T>>().as_ptr()).value) }
    }

    /// # Safety
    ///
    /// The entry is not used again.
    unsafe fn release(&mut self) -> KBox<Node<T>> {
        // SAFETY: The entry owns the node, which is from a `KBox` and on no list.
        unsafe {
            bindings::__ilist_release(raw::node(self.node.cast()), here());
            KBox::from_raw(self.node.as_ptr())
        }
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        // SAFETY: This is the entry's end.
        drop(unsafe { self.release() })
    }
}

impl<T> Deref for Entry<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: The entry owns the node, and is borrowed.
        unsafe { &*Self::value_at(self.node.cast()) }
    }
}

impl<T> DerefMut for Entry<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: The entry owns the node, and is borrowed mutably.
        unsafe { &mut *Self::value_at(self.node.cast()) }
    }
}

impl<T: fmt::Debug> fmt::Debug for Entry<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
