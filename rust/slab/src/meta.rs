// SPDX-License-Identifier: GPL-2.0

//! Pointers into the metadata store.

use crate::platform::Platform;
use crate::platform::Unplaced;
use core::mem::size_of;
use core::ops::Deref;
use core::ptr::{self, NonNull};
use ironheap_base::{Cell, Store};

/// A pointer to a value in the store. Unlike a reference, it reaches the bytes around the value.
///
/// # Invariants
///
/// It points to an initialised `T`. Whoever frees the value sees to it that no copy is used
/// afterwards; the crate's documentation says how.
#[repr(transparent)]
pub(crate) struct Meta<T>(NonNull<T>);

impl<T> Meta<T> {
    /// Moves `value` to `place`.
    ///
    /// # Safety
    ///
    /// `place` is the caller's own metadata, aligned for a `T` and large enough.
    #[inline]
    pub(crate) unsafe fn new<P: Platform>(place: NonNull<u8>, value: T) -> Self {
        // SAFETY: The caller vouches for `place`.
        unsafe { P::Store::initialize(place.cast(), value) };
        Self(place.cast())
    }

    /// # Safety
    ///
    /// `place` holds a `T`, and came from a `Meta` or an arena.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(place: NonNull<u8>) -> Self {
        Self(place.cast())
    }

    #[inline(always)]
    pub(crate) fn place(self) -> NonNull<u8> {
        self.0.cast()
    }

    /// The place `bytes` from the start of the value.
    ///
    /// # Safety
    ///
    /// That place is in the same block of the store.
    #[inline(always)]
    pub(crate) unsafe fn offset(self, bytes: isize) -> NonNull<u8> {
        // SAFETY: It stays in a block, and no block is at address zero.
        unsafe { NonNull::new_unchecked(self.place().as_ptr().offset(bytes)) }
    }
}

impl<T> Clone for Meta<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Meta<T> {}

impl<T> PartialEq for Meta<T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Deref for Meta<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: By the type's invariants. Metadata changes only through cells.
        unsafe { self.0.as_ref() }
    }
}

/// An array in the store.
///
/// # Invariants
///
/// `first` points to `len` initialised values, with the same proviso as for [`Meta`].
pub(crate) struct MetaSlice<T> {
    first: NonNull<T>,
    len: usize,
}

impl<T> MetaSlice<T> {
    /// The room that `len` values take.
    pub(crate) const fn bytes(len: usize) -> usize {
        len * size_of::<T>()
    }

    /// Fills `place` with what `value` gives for each index.
    ///
    /// # Safety
    ///
    /// `place` is the caller's own metadata, aligned for a `T` and with room for `len` of them.
    #[inline]
    pub(crate) unsafe fn new<P: Platform>(
        place: NonNull<u8>,
        len: usize,
        value: impl Fn(usize) -> T,
    ) -> Self {
        let first = place.cast::<T>();
        for index in 0..len {
            // SAFETY: The caller vouches for `len` places.
            unsafe {
                let element = NonNull::new_unchecked(first.as_ptr().add(index));
                P::Store::initialize(element, value(index));
            }
        }
        Self { first, len }
    }

    /// The place just past the last value.
    pub(crate) fn end(&self) -> NonNull<u8> {
        // SAFETY: One past the end of an array is a valid place and is not null.
        unsafe { NonNull::new_unchecked(self.first.as_ptr().add(self.len)) }.cast()
    }
}

impl<T> Deref for MetaSlice<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: By the type's invariants.
        unsafe { core::slice::from_raw_parts(self.first.as_ptr(), self.len) }
    }
}

/// A cell that holds an optional [`Meta`].
#[repr(transparent)]
pub(crate) struct Pointer<T, S>(Cell<*mut T, S>);

/// One that is itself metadata.
pub(crate) type Link<T, P> = Pointer<T, <P as Platform>::Store>;

impl<T, S: Store> Pointer<T, S> {
    #[inline(always)]
    pub(crate) fn empty() -> Self {
        Self(Cell::unplaced(ptr::null_mut()))
    }

    /// Reads a link that a lock guards, or that only this CPU writes.
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<Meta<T>> {
        NonNull::new(self.0.get()).map(Meta)
    }

    #[inline(always)]
    pub(crate) fn set(&self, target: Option<Meta<T>>) {
        self.0.set(Self::raw(target))
    }

    /// Reads a link that another CPU may have published.
    #[inline(always)]
    pub(crate) fn acquire(&self) -> Option<Meta<T>> {
        NonNull::new(self.0.acquire()).map(Meta)
    }

    #[inline(always)]
    pub(crate) fn publish(&self, target: Option<Meta<T>>) {
        self.0.publish(Self::raw(target))
    }

    /// Publishes `target` if the link is empty, and says whether it was.
    pub(crate) fn install(&self, target: Meta<T>) -> bool {
        self.0.compare_and_swap(ptr::null_mut(), target.0.as_ptr())
    }

    #[inline(always)]
    fn raw(target: Option<Meta<T>>) -> *mut T {
        target.map_or(ptr::null_mut(), |target| target.0.as_ptr())
    }
}
