// SPDX-License-Identifier: GPL-2.0

//! A range of the store that grows at its end, and never shrinks.

use super::for_store::ForStore;
use core::marker::PhantomData;
use core::mem::size_of;
use ironheap_base::{Address, Cell, Store};

/// A store with memory that may be unreadable except through its gate.
pub trait ByteStore: Store {
    /// Reads what [`ByteStore::poke`] last wrote there, as a relaxed atomic load does.
    ///
    /// # Safety
    ///
    /// `place` is in a [`Mapping`] of bytes.
    unsafe fn peek(place: Address) -> u8;

    /// Writes one byte, as a relaxed atomic store does.
    ///
    /// # Safety
    ///
    /// `place` is in a [`Mapping`] of bytes.
    unsafe fn poke(place: Address, byte: u8);
}

/// New memory in `S` that holds values of `T`, or just bytes if `T` is `[u8]`.
///
/// # Invariants
///
/// It is as [`Mapping::new`] demands.
pub struct Mapping<T: ?Sized, S> {
    start: Address,
    bytes: usize,
    types: PhantomData<fn(&T) -> S>,
}

impl<T: ?Sized, S> Mapping<T, S> {
    /// Hands over the `bytes` from `start`.
    ///
    /// # Safety
    ///
    /// They are in `S` for ever, and nobody uses them but by leave of whoever gets the result. If
    /// `T` has a size, they can be read, and are an aligned array of valid values.
    pub unsafe fn new(start: Address, bytes: usize) -> Self {
        Self {
            start,
            bytes,
            types: PhantomData,
        }
    }
}

/// # Invariants
///
/// The `bytes` from `base` are those of [`Mapping`]s that it was given, with no gap between them.
pub(crate) struct Extent<T: ?Sized, S> {
    base: Address,
    bytes: Cell<usize, S>,
    of: PhantomData<T>,
}

impl<T: ?Sized, S: Store> Extent<T, S> {
    pub(crate) fn empty(base: Address, for_store: &ForStore<S>) -> Self {
        Self {
            base,
            bytes: for_store.cell(0),
            of: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn base(&self) -> Address {
        self.base
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.acquire()
    }

    pub(crate) fn end(&self) -> Address {
        self.base.plus(self.bytes())
    }

    /// Fails, and leaks the mapping, unless it starts at the end.
    #[must_use]
    pub(crate) fn append(&self, mapping: Mapping<T, S>) -> bool {
        let offset = mapping.start.offset_from(self.base);
        (self.bytes).compare_and_swap(offset, offset.wrapping_add(mapping.bytes))
    }
}

impl<T, S: Store> Extent<T, S> {
    /// The value that has the byte at `offset`.
    #[inline(always)]
    pub(crate) fn get(&self, offset: usize) -> Option<&T> {
        let start = self.base.plus(offset.wrapping_sub(offset % size_of::<T>()));
        // SAFETY: The mappings make one array of valid values from `base`, which has that byte.
        (offset < self.bytes()).then(|| unsafe { &*(start.0 as *const T) })
    }
}

impl<S: ByteStore> Extent<[u8], S> {
    /// Zero beyond the end.
    pub(crate) fn read(&self, offset: usize) -> u8 {
        if offset >= self.bytes() {
            return 0;
        }
        // SAFETY: The byte is before the end, and so is in a mapping.
        unsafe { S::peek(self.base.plus(offset)) }
    }

    /// Does nothing beyond the end.
    pub(crate) fn write(&self, offset: usize, byte: u8) {
        if offset < self.bytes() {
            // SAFETY: The byte is before the end, and so is in a mapping.
            unsafe { S::poke(self.base.plus(offset), byte) }
        }
    }
}
