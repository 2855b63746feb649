// SPDX-License-Identifier: GPL-2.0

//! Pointers into the metadata store.

use core::marker::PhantomData;
use core::mem::size_of;
use core::ops::Deref;
use core::ptr::{self, NonNull};
use ironheap_base::{Cell, Store, WritesAnywhere};

/// A borrow of a value in the store. Unlike a reference, it reaches the bytes around the value.
///
/// # Invariants
///
/// It points to an initialised `T` that is not freed during `'a`, and changes only through cells.
#[repr(transparent)]
pub(crate) struct Meta<'a, T>(NonNull<T>, PhantomData<&'a ()>);

impl<'a, T> Meta<'a, T> {
    /// Moves `value` to `place`.
    ///
    /// # Safety
    ///
    /// `place` is unused memory of `S` that is aligned and large enough for a `T`, and is not
    /// freed during `'a`.
    #[inline]
    pub(super) unsafe fn new<S: Store>(place: NonNull<u8>, value: T) -> Self {
        // SAFETY: `place` is in the store, fits a `T`, and has no other user.
        unsafe { S::initialize(place.cast(), value) };
        Self(place.cast(), PhantomData)
    }

    /// # Safety
    ///
    /// `place` is metadata that holds a `T`, and is not freed while the result is used.
    #[inline(always)]
    pub(super) unsafe fn from_raw(place: NonNull<T>) -> Self {
        Self(place, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn as_raw(self) -> NonNull<T> {
        self.0
    }

    /// The place `bytes` from the start of the value.
    ///
    /// # Safety
    ///
    /// That place is in the same block of the store.
    #[inline(always)]
    pub(super) unsafe fn offset(self, bytes: isize) -> NonNull<u8> {
        // SAFETY: It stays in a block, and no block is at address zero.
        unsafe { NonNull::new_unchecked(self.0.cast::<u8>().as_ptr().offset(bytes)) }
    }

    /// The value `bytes` from the start of this one.
    ///
    /// # Safety
    ///
    /// A `U` lies there, in the same block, and is not freed during `'a`.
    #[inline(always)]
    pub(super) unsafe fn neighbour<U>(self, bytes: isize) -> Meta<'a, U> {
        // SAFETY: The place is in the same block.
        Meta(unsafe { self.offset(bytes) }.cast(), PhantomData)
    }

    #[inline(always)]
    pub(super) fn into_ref(self) -> &'a T {
        // SAFETY: The value is initialised, stays for `'a`, and changes only through cells.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    ///
    /// The value is not freed while the result is used.
    #[inline(always)]
    pub(super) unsafe fn hold(self) -> Held<T> {
        Held(self.0)
    }
}

impl<T> Clone for Meta<'_, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Meta<'_, T> {}

impl<T> Deref for Meta<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.into_ref()
    }
}

/// A field of whatever keeps a value in the store from being freed. It cannot be copied, and lends
/// the value for no longer than it is itself borrowed.
///
/// # Invariants
///
/// It points to an initialised `T` that is not freed while this is used, and changes only through
/// cells.
#[repr(transparent)]
pub(crate) struct Held<T>(NonNull<T>);

impl<T> Held<T> {
    #[inline(always)]
    pub(crate) fn meta(&self) -> Meta<'_, T> {
        Meta(self.0, PhantomData)
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.meta().into_ref()
    }
}

/// [`Held`] for an array.
///
/// # Invariants
///
/// `first` points to `len` initialised values that are not freed while this is used.
pub(crate) struct HeldSlice<T> {
    first: NonNull<T>,
    len: usize,
}

impl<T> HeldSlice<T> {
    /// The space that `len` values take.
    pub(super) const fn bytes(len: usize) -> usize {
        len * size_of::<T>()
    }

    /// Fills `place` with what `value` gives for each index. Each value is moved there at once.
    ///
    /// # Safety
    ///
    /// `place` is unused memory of `S` that is aligned and large enough for `len` values, and is
    /// not freed while the result is used.
    #[inline]
    pub(super) unsafe fn new<S: Store>(
        place: NonNull<u8>,
        len: usize,
        value: impl Fn(usize) -> T,
    ) -> Self {
        let first = place.cast::<T>();
        S::batch(|| {
            for index in 0..len {
                // SAFETY: `index` is below `len`, so the element lies in the unused memory.
                unsafe {
                    let element = NonNull::new_unchecked(first.as_ptr().add(index));
                    S::initialize(element, value(index));
                }
            }
        });
        Self { first, len }
    }

    /// The place that [`HeldSlice::new`] was given.
    pub(super) fn start(&self) -> NonNull<u8> {
        self.first.cast()
    }

    /// The place just past the last value.
    pub(super) fn end(&self) -> NonNull<u8> {
        // SAFETY: One past the end of an array is a valid place and is not null.
        unsafe { NonNull::new_unchecked(self.first.as_ptr().add(self.len)) }.cast()
    }
}

impl<T> Deref for HeldSlice<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `new` initialised all `len` values, and they stay while `self` is used.
        unsafe { core::slice::from_raw_parts(self.first.as_ptr(), self.len) }
    }
}

/// A cell of `S` that holds a pointer or nothing. Its owner knows how long the target stays.
#[repr(transparent)]
pub(super) struct Link<T, S>(Cell<*mut T, S>);

impl<T, S: WritesAnywhere> Link<T, S> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self(Cell::new(ptr::null_mut()))
    }
}

impl<T, S: Store> Link<T, S> {
    /// # Safety
    ///
    /// The link is not written until it has been moved into the store.
    #[inline(always)]
    pub(super) unsafe fn for_store() -> Self {
        // SAFETY: The cell is the whole link, so it is not written before the move either.
        Self(unsafe { Cell::for_store(ptr::null_mut()) })
    }

    /// Reads a link that a lock guards, or that only this CPU writes.
    #[inline(always)]
    pub(super) fn get(&self) -> Option<NonNull<T>> {
        NonNull::new(self.0.get())
    }

    #[inline(always)]
    pub(super) fn set(&self, target: Option<NonNull<T>>) {
        self.0.set(target.map_or(ptr::null_mut(), NonNull::as_ptr))
    }

    /// Reads a link that another CPU may have published.
    #[inline(always)]
    pub(super) fn acquire(&self) -> Option<NonNull<T>> {
        NonNull::new(self.0.acquire())
    }

    #[inline(always)]
    pub(super) fn publish(&self, target: Option<NonNull<T>>) {
        self.0
            .publish(target.map_or(ptr::null_mut(), NonNull::as_ptr))
    }

    /// Publishes `target` if the link is empty, and says whether it was.
    pub(super) fn install(&self, target: NonNull<T>) -> bool {
        self.0.compare_and_swap(ptr::null_mut(), target.as_ptr())
    }
}

/// Only for whoever has raised the heap's `waiting_cpus` from zero, or has ended a period and left
/// it above zero.
#[inline(always)]
pub(crate) fn start_due_grace_period<P: ironheap_base::PageSource>() {
    // SAFETY: No period is under way at a count of zero, and only the end of one lowers the count.
    unsafe { P::start_grace_period() }
}
