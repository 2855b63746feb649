// SPDX-License-Identifier: GPL-2.0

//! A payload that the sharers of an object can change.

use super::{HasPayload, Payload};
use crate::init::PinInit;
use crate::pin_init;
use crate::sync::lock::{Backend, Guard, Lock};
use core::marker::PhantomData;
use core::mem::size_of;
use core::pin::Pin;
use core::ptr;
use macros::pin_data;

/// A [`Payload`] of `I`s, and the lock `L` that guards them as well as its own data.
///
/// A payload inside a lock could be moved out of its object, so it lies beside the lock.
///
/// # Examples
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::{Cache, CacheArc, CacheBox, CacheOptions, Counted, LockedPayload};
/// use kernel::sync::{new_mutex, Mutex};
///
/// /// The lock has the number of bytes in use.
/// type Buffer = LockedPayload<u8, Mutex<usize>>;
///
/// let options = CacheOptions::new().payload(64);
/// let buffers = Cache::<Counted<Buffer>>::with_options(c_str!("doc_buffer"), options)?;
/// let empty = CacheBox::new_uninit(&buffers, GFP_KERNEL)?;
/// let mut buffer = empty.write_pin_init(Counted::new(Buffer::new(new_mutex!(0))))?;
/// CacheBox::fill_payload(&mut buffer, [0; 64])?;
/// let buffer = CacheArc::from(buffer);
///
/// let mut guard = buffer.lock();
/// let (used, bytes) = buffer.split(&mut guard);
/// bytes[..2].copy_from_slice(b"hi");
/// *used += 2;
/// assert_eq!((&bytes[..*used], bytes.len()), (&b"hi"[..], 64));
/// # Ok::<(), Error>(())
/// ```
#[pin_data]
pub struct LockedPayload<I, L> {
    #[pin]
    lock: L,
    #[pin]
    payload: Payload<I>,
    /// Invariant in `I`, as items can be written through a shared reference.
    items: PhantomData<fn(I) -> I>,
}

// SAFETY: The lock gives the items to one thread at a time.
unsafe impl<I: Send, L: Sync> Sync for LockedPayload<I, L> {}

impl<I, S, B: Backend> LockedPayload<I, Lock<S, B>> {
    /// One with no items.
    pub fn new(lock: impl PinInit<Lock<S, B>>) -> impl PinInit<Self> {
        pin_init!(Self {
            lock <- lock,
            payload: Payload::new(),
            items: PhantomData,
        })
    }

    /// Takes the lock.
    pub fn lock(&self) -> Guard<'_, S, B> {
        self.lock.lock()
    }

    /// The lock's data, and the items.
    ///
    /// # Panics
    ///
    /// If `guard` is not from this payload's [`lock`](Self::lock).
    pub fn split<'a>(&'a self, guard: &'a mut Guard<'_, S, B>) -> (&'a mut S, &'a mut [I]) {
        // A lock of no size could have another's address.
        let is_ours = size_of::<Lock<S, B>>() > 0 && ptr::eq(guard.lock, &self.lock);
        assert!(is_ours, "that guard is of another lock");
        // SAFETY: A shared payload gives its items only here, and for as long as the only guard of
        // its lock is borrowed mutably.
        (guard, unsafe { self.payload.as_raw().as_mut() })
    }
}

// SAFETY: It always gives one field, which is pinned with the structure.
unsafe impl<I, L> HasPayload for LockedPayload<I, L> {
    type Item = I;

    fn payload(self: Pin<&mut Self>) -> Pin<&mut Payload<I>> {
        // SAFETY: The field is pinned with the structure.
        unsafe { self.map_unchecked_mut(|this| &mut this.payload) }
    }
}
