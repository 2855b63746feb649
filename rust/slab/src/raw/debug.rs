// SPDX-License-Identifier: GPL-2.0

//! What only a debugged cache has: a record of each slot, and access to the bytes of its slabs.

use super::guard::end_of_callers;
use super::meta::HeldSlice;
use super::slot::SlotRef;
use super::types::{Cache, Platform, SlabRef, Slot};
use crate::debug::layout::RED_ZONE;
use crate::state::SlotState;
use core::marker::PhantomData;
use core::mem::{align_of, size_of};
use core::ops::Range;
use core::slice;
use ironheap_base::{Cell, Damage, Store};

/// Whoever holds the slot writes it. A report may read it at any time.
pub(crate) struct Record<S> {
    pub(crate) allocated: [Cell<u32, S>; 4],
    pub(crate) freed: [Cell<u32, S>; 4],
    /// How many bytes at the object's end were not asked for, and so are not its holder's.
    tail: Cell<u32, S>,
}

impl<S: Store> Record<S> {
    /// # Safety
    ///
    /// The result is moved into the store before it is used.
    unsafe fn for_store() -> Self {
        // SAFETY: The cells move into the store with the result.
        let zero = |_| unsafe { Cell::for_store(0) };
        Self {
            allocated: core::array::from_fn(zero),
            freed: core::array::from_fn(zero),
            tail: zero(0),
        }
    }
}

/// How far the record numbered `index` is from the descriptor of a slab of `objects`.
pub(super) fn record_offset<P: Platform>(cache: &Cache<P>, objects: u16, index: usize) -> usize {
    end_of_callers(cache, objects).next_multiple_of(align_of::<Record<P::Store>>())
        + index * size_of::<Record<P::Store>>()
}

/// Gives a slab its records, and shows `paint` each slot with its object.
///
/// # Safety
///
/// `slab` is of a debugged cache, its metadata has space for the records, and nobody else can reach
/// it.
#[cold]
pub(super) unsafe fn prepare<P: Platform>(
    slab: SlabRef<'_, P>,
    paint: impl Fn(SlotRef<'_, P>, Bytes<'_>),
) {
    // SAFETY: Each record goes straight to the unused space behind the map.
    unsafe {
        let first = slab.offset(record_offset(&slab.cache, slab.objects, 0) as isize);
        let blank = |_| Record::<P::Store>::for_store();
        HeldSlice::new::<P::Store>(first, slab.objects.into(), blank);
    }
    for slot in slab.slots() {
        // SAFETY: The cache is debugged, and no slot has been handed out.
        paint(slot, unsafe { slot.bytes(0..slot.object_size()) });
    }
}

/// Bytes in or beside an object.
///
/// # Invariants
///
/// During `'a`, the `len` bytes at `start` are mapped, and no holder of an object may use them.
pub(crate) struct Bytes<'a> {
    start: *mut u8,
    len: usize,
    /// How far `start` is from the start of the object.
    offset: isize,
    slab: PhantomData<&'a ()>,
}

impl Bytes<'_> {
    #[inline]
    pub(crate) fn fill(&self, mark: u8) {
        // SAFETY: The bytes are mapped, and are the allocator's.
        unsafe { self.start.write_bytes(mark, self.len) }
    }

    /// Finds the bytes that are not `mark`.
    #[inline]
    pub(crate) fn find_damage(&self, mark: u8) -> Option<Damage> {
        // SAFETY: The bytes are mapped, and are the allocator's. It wrote all of them with `fill`.
        let bytes = unsafe { slice::from_raw_parts(self.start, self.len) };
        // Without an early exit, the usual case is a loop that the compiler can unroll.
        if bytes.iter().fold(0, |wrong, found| wrong | (found ^ mark)) == 0 {
            return None;
        }
        Damage::find(bytes, self.offset, mark)
    }

    /// All but the last byte, and the last.
    #[inline]
    pub(crate) fn split_last(self) -> [Self; 2] {
        let len = self.len.saturating_sub(1);
        let last = Self {
            start: self.start.wrapping_add(len),
            len: self.len - len,
            offset: self.offset + len as isize,
            slab: PhantomData,
        };
        [Self { len, ..self }, last]
    }
}

impl<'a, P: Platform> SlotRef<'a, P> {
    /// Only a debugged cache's slots have one.
    pub(crate) fn record(&self) -> Option<&'a Record<P::Store>> {
        let slab = self.slab();
        let offset = record_offset(&slab.cache, slab.objects, self.index()) as isize;
        // SAFETY: `prepare` gave such a slab its records before anyone else could reach it.
        (slab.cache.is_debugged).then(|| unsafe { slab.neighbour::<Record<_>>(offset) }.into_ref())
    }

    /// The red zones before and after the object, if the cache has them. The first object of a
    /// slab has an empty one before it.
    pub(crate) fn red_zones(&self) -> Option<[Bytes<'a>; 2]> {
        if !self.slab().cache.policy.debugging.red_zones {
            return None;
        }
        let zone = RED_ZONE as isize;
        let before = if self.index() == 0 { 0 } else { -zone };
        let after = self.object_size()..self.slab().slot_bytes() as isize - zone;
        // SAFETY: The cache is debugged. Its layout leaves these bytes outside every object.
        Some([before..0, after].map(|part| unsafe { self.bytes(part) }))
    }

    /// Shows the object to `check` under its shard's lock, if the cache is debugged and the slot is
    /// free or dead.
    pub(crate) fn if_unused<R>(&self, check: impl FnOnce(Bytes<'_>) -> Option<R>) -> Option<R> {
        let slab = self.slab();
        let _shard = slab.lock_shard(&slab.cache);
        let is_unused = matches!(self.entry().state(), SlotState::Free | SlotState::Dead);
        if !is_unused || !slab.cache.is_debugged {
            return None;
        }
        // SAFETY: The cache is debugged. Such a slot is handed out only by way of the free list,
        // which the lock guards.
        check(unsafe { self.bytes(0..self.object_size()) })
    }

    /// Takes the last `len` bytes of the object from its holder, and shows them to `paint`.
    ///
    /// # Safety
    ///
    /// The object is live. Its holder does not use those bytes until [`SlotRef::take_tail`].
    pub(super) unsafe fn set_tail(&self, len: usize, paint: impl FnOnce(Bytes<'_>)) {
        if let Some(record) = self.record() {
            // SAFETY: Only a debugged cache has records, and the holder leaves the tail alone.
            paint(unsafe { self.tail(len) });
            record.tail.set(len as u32);
        }
    }

    /// How many bytes [`SlotRef::set_tail`] has taken.
    pub(crate) fn tail_len(&self) -> usize {
        self.record().map_or(0, |it| it.tail.get() as usize)
    }

    /// Undoes [`SlotRef::set_tail`], and shows the bytes to `check` a last time. Of all who ask at
    /// once, only one sees them.
    pub(crate) fn take_tail<R>(&self, check: impl FnOnce(Bytes<'_>) -> Option<R>) -> Option<R> {
        let tail = &self.record()?.tail;
        let len = tail.get();
        if len == 0 || !tail.compare_and_swap(len, 0) {
            return None;
        }
        // SAFETY: Only a debugged cache has records, and `set_tail` took these bytes.
        check(unsafe { self.tail(len as usize) })
    }

    fn object_size(&self) -> isize {
        self.slab().cache.object_size as isize
    }

    /// # Safety
    ///
    /// The cache is debugged, and nobody else may use the object's last `len` bytes.
    unsafe fn tail(&self, len: usize) -> Bytes<'a> {
        let size = self.object_size();
        // SAFETY: The cache is debugged, and the range is at most those bytes.
        unsafe { self.bytes(size - len.min(size as usize) as isize..size) }
    }

    /// # Safety
    ///
    /// The cache is debugged, so the slab has its pages for as long as its descriptor. `part`
    /// counts from the object's start, lies in the slab, and is no holder's while it is used.
    unsafe fn bytes(&self, part: Range<isize>) -> Bytes<'a> {
        Bytes {
            start: P::object_bytes(self.address()).wrapping_offset(part.start),
            len: part.len(),
            offset: part.start,
            slab: PhantomData,
        }
    }
}

impl<P: Platform> Slot<P> {
    /// The object, if the cache is debugged.
    pub(crate) fn object(&self) -> Option<Bytes<'_>> {
        let slot = self.as_ref();
        // SAFETY: The cache is debugged, and the slot cannot be handed out while it is borrowed.
        (slot.slab().cache.is_debugged).then(|| unsafe { slot.bytes(0..slot.object_size()) })
    }
}
