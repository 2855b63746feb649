// SPDX-License-Identifier: GPL-2.0

//! A value of any type that has one owner, and lies in a [`crate::Store`].

use super::store::WritesAnywhere;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::ptr::NonNull;

/// What `&'static mut T` is to ordinary memory. The value is read where it lies, and is never
/// dropped.
///
/// # Invariants
///
/// `place` is in `S`, holds a `T` for ever, and is reached only through this.
pub struct StoreBox<T, S> {
    place: NonNull<T>,
    store: PhantomData<(*mut T, S)>,
}

/// A value that is out of its place, to which it goes back even after a panic.
struct Borrowed<'a, T, S: WritesAnywhere> {
    value: ManuallyDrop<T>,
    owner: &'a mut StoreBox<T, S>,
}

impl<T, S: WritesAnywhere> StoreBox<T, S> {
    /// Moves `value` to `place`.
    ///
    /// # Safety
    ///
    /// `place` is in `S`, is aligned, has space for a `T` and is given up for good. A shared
    /// reference to a `T` writes to it, if at all, only through `S`.
    pub unsafe fn new(place: NonNull<T>, value: T) -> Self {
        // SAFETY: The place is in the store, fits a `T`, and is ours from now on.
        unsafe { S::initialize(place, value) };
        Self {
            place,
            store: PhantomData,
        }
    }

    /// Takes over a value that is in place.
    ///
    /// # Safety
    ///
    /// `place` is in `S` and holds a `T` for ever. Nothing else reaches it while the box is used.
    pub unsafe fn from_raw(place: NonNull<T>) -> Self {
        Self {
            place,
            store: PhantomData,
        }
    }

    /// Lets `change` work on the value, which is on the stack meanwhile.
    #[inline]
    pub fn edit<R>(&mut self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut borrowed = Borrowed {
            // SAFETY: The place holds a `T` and is borrowed exclusively, so nothing reads it until
            // `Borrowed` has written the value back.
            value: ManuallyDrop::new(unsafe { self.place.as_ptr().read() }),
            owner: self,
        };
        change(&mut borrowed.value)
    }

    /// Gives up the right to edit.
    pub fn share(self) -> &'static T {
        // SAFETY: The place holds a `T` for ever, and the only way to edit it is consumed here.
        unsafe { self.place.as_ref() }
    }
}

impl<T, S> Deref for StoreBox<T, S> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: The place holds a `T`, and `edit` cannot run while the box is borrowed.
        unsafe { self.place.as_ref() }
    }
}

impl<T, S: WritesAnywhere> Drop for Borrowed<'_, T, S> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: The place is borrowed exclusively, and the value is not used again.
        unsafe { S::initialize(self.owner.place, ManuallyDrop::take(&mut self.value)) }
    }
}
