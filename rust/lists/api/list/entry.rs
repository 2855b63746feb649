// SPDX-License-Identifier: GPL-2.0

//! The ownership of a value that can go on a list.

use super::super::{Cache, CacheBox, Holds};
use super::owner::{Linked, Owner};
use super::raw::{self, here, Link};
use crate::alloc::{AllocError, Flags, KBox};
use crate::bindings;
use core::fmt;
use core::marker::PhantomData;
use core::mem::{offset_of, ManuallyDrop};
use core::ops::{Deref, DerefMut};
use core::ptr::{self, NonNull};

/// The object of an [`Entry`], and so the type of its cache.
#[repr(C)]
pub struct Node<T> {
    /// It comes first, so a pointer to it is one to the node.
    link: Link,
    value: T,
}

impl<T> Holds<T> for Node<T> {
    const OFFSET: usize = offset_of!(Self, value);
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
/// It owns `node`, which `kfree()` can free, and whose link is initialised and on no list.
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
        // SAFETY: The node has a size, and so is from `kmalloc()`.
        unsafe { Self::adopt(node.into(), flags) }
    }

    /// The same as [`Entry::new`], in an object of `cache`.
    ///
    /// # Examples
    ///
    /// ```
    /// use kernel::c_str;
    /// use kernel::ironheap::list::{Entry, List, Node};
    /// use kernel::ironheap::{CacheOptions, StaticCache};
    ///
    /// static JOBS: StaticCache<Node<u32>> =
    ///     StaticCache::new(c_str!("doc_job"), CacheOptions::new());
    ///
    /// let mut jobs = List::new(GFP_KERNEL)?;
    /// for id in 0..10 {
    ///     jobs.push_back(Entry::new_in(JOBS.get()?, id, GFP_KERNEL)?);
    /// }
    /// assert_eq!(jobs.pop_front().map(Entry::into_inner), Some(0));
    /// assert!(jobs.iter().copied().eq(1..10));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new_in(
        cache: &'static Cache<Node<T>>,
        value: T,
        flags: Flags,
    ) -> Result<Self, AllocError> {
        let link = Link::zeroed();
        let node = CacheBox::leak(CacheBox::new(cache, Node { link, value }, flags)?);
        // SAFETY: `kfree()` takes an object of any cache, and this cache stays.
        unsafe { Self::adopt(node.into(), flags) }
    }

    /// Moves the value out, and frees the entry.
    pub fn into_inner(this: Self) -> T {
        let node = ManuallyDrop::new(this).node.as_ptr();
        // SAFETY: The entry owned the node, and is not dropped. So the value is moved out once.
        unsafe {
            bindings::__ilist_release(node.cast(), here());
            let value = ptr::addr_of!((*node).value).read();
            bindings::kfree(node.cast());
            value
        }
    }

    /// # Safety
    ///
    /// `node` is new, has no other owner, and can be freed by `kfree()` at any time.
    unsafe fn adopt(node: NonNull<Node<T>>, flags: Flags) -> Result<Self, AllocError> {
        // INVARIANT: The link is initialised next, even if that fails.
        let entry = Self {
            node,
            value: PhantomData,
        };
        // SAFETY: The entry owns the link, and releases it when it is dropped.
        unsafe { raw::reserve(node.cast(), flags) }.map(|()| entry)
    }
}

impl<T> Owner<T> for Entry<T> {}

impl<T> Linked<T> for Entry<T> {
    fn into_link(self) -> NonNull<Link> {
        ManuallyDrop::new(self).node.cast()
    }

    unsafe fn from_link(link: NonNull<Link>) -> Self {
        // INVARIANT: `into_link` gave up this node, which has left its list.
        Self {
            node: link.cast(),
            value: PhantomData,
        }
    }

    unsafe fn value_at(link: NonNull<Link>) -> *mut T {
        // SAFETY: The link is the first field of a live `Node<T>`.
        unsafe { ptr::addr_of_mut!((*link.cast::<Node<T>>().as_ptr()).value) }
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        let node = self.node.as_ptr();
        // SAFETY: The entry owns the node, which is on no list, and this is its end.
        unsafe {
            bindings::__ilist_release(node.cast(), here());
            node.drop_in_place();
            bindings::kfree(node.cast());
        }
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
