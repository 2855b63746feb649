// SPDX-License-Identifier: GPL-2.0

//! What a guarded cache has: two callers for each slot, and access to its unused objects. A cache
//! with canaries has the callers too.

use super::meta::{HeldSlice, Meta};
use super::slot::SlotRef;
use super::types::{Cache, Platform, Slab, SlabRef, Slot};
use crate::debug::track::Caller;
use crate::flags::SlabFlags;
use crate::state::{MapEntry, SlotState};
use core::marker::PhantomData;
use core::mem::size_of;
use core::slice;
use ironheap_base::{Address, Cell, Damage};

const WORD: usize = size_of::<usize>();

/// Who allocated an object. The upper half has the size that was asked for if the cache has
/// canaries, until a guarded cache replaces that with who freed it.
type Callers<P> = Cell<usize, <P as Platform>::Store>;

/// How far the callers of slot `index` are from the descriptor of a slab of `objects`.
#[inline(always)]
fn callers_offset<P: Platform>(objects: u16, index: usize) -> usize {
    let end_of_map = Slab::<P>::entry_offset(objects.into());
    (end_of_map.wrapping_add(WORD - 1) & !(WORD - 1)).wrapping_add(index.wrapping_mul(WORD))
}

/// The size of a descriptor with its map and any callers.
#[inline(always)]
pub(super) fn end_of_callers<P: Platform>(cache: &Cache<P>, objects: u16) -> usize {
    match cache.keeps_callers() {
        true => callers_offset::<P>(objects, objects.into()),
        false => Slab::<P>::entry_offset(objects.into()),
    }
}

/// Gives a slab its callers, if its cache keeps them.
///
/// # Safety
///
/// The metadata of `slab` reaches to [`end_of_callers`], and nobody else can reach it.
#[inline(always)]
pub(super) unsafe fn prepare<P: Platform>(slab: SlabRef<'_, P>) {
    if slab.cache.keeps_callers() {
        // SAFETY: Each cell goes straight to the unused space behind the map.
        unsafe {
            let first = slab.offset(callers_offset::<P>(slab.objects, 0) as isize);
            HeldSlice::new::<P::Store>(first, slab.objects.into(), |_| Callers::<P>::for_store(0));
        }
    }
}

/// Bytes of a guarded cache's slab.
///
/// # Invariants
///
/// During `'a` they are mapped, and belong to no object's holder.
pub(crate) struct Unused<'a, P> {
    start: Address,
    bytes: usize,
    slab: PhantomData<&'a P>,
}

impl<P: Platform> Unused<'_, P> {
    /// # Safety
    ///
    /// The bytes meet the type's invariants, and their start is aligned to a word.
    #[inline(always)]
    pub(super) unsafe fn new(start: Address, bytes: usize) -> Self {
        let slab = PhantomData;
        Self { start, bytes, slab }
    }

    #[inline(always)]
    pub(crate) fn wipe(&self) {
        // SAFETY: The bytes are the allocator's.
        unsafe { P::wipe(self.start, self.bytes) }
    }

    /// Whether they are all zero. Where nothing can write them, they are.
    #[inline(always)]
    pub(crate) fn is_blank(&self) -> bool {
        // SAFETY: The bytes are mapped and are the allocator's, and their start is aligned.
        !P::OBJECTS_ARE_WRITABLE || unsafe { P::is_zero(self.start, self.bytes) }
    }

    /// Whether the first word is zero, or there is none.
    #[inline(always)]
    pub(crate) fn starts_blank(&self) -> bool {
        // SAFETY: The word is mapped and aligned, and is the allocator's.
        !P::OBJECTS_ARE_WRITABLE || self.bytes < WORD || unsafe { P::is_zero_word(self.start) }
    }

    #[inline(always)]
    pub(crate) fn find_written(&self) -> Option<Damage> {
        (!self.is_blank()).then(|| self.describe())?
    }

    #[cold]
    fn describe(&self) -> Option<Damage> {
        // SAFETY: The bytes are mapped and are the allocator's. They were zeroed at some time.
        let bytes = unsafe { slice::from_raw_parts(P::object_bytes(self.start), self.bytes) };
        Damage::find(bytes, 0, 0)
    }
}

impl<'a, P: Platform> SlotRef<'a, P> {
    /// # Safety
    ///
    /// The cache keeps callers.
    #[inline(always)]
    unsafe fn callers(&self) -> Meta<'a, Callers<P>> {
        let offset = callers_offset::<P>(self.slab().objects, self.index());
        // SAFETY: `prepare` gave such a slab its callers before anyone else could reach it.
        unsafe { self.slab().neighbour(offset as isize) }
    }

    /// Its two callers as one word, which is zero if it has had no object.
    #[inline(always)]
    pub(crate) fn packed_callers(&self) -> u64 {
        let (cache, entry) = (self.cache(), self.entry());
        if !cache.keeps_callers() || entry.is_fresh() {
            return 0;
        }
        // SAFETY: The cache keeps callers.
        let word = unsafe { self.callers() }.get() as u64;
        match cache.is_guarded() && entry.state() != SlotState::Live {
            true => word,
            false => u64::from(word as u32),
        }
    }

    /// The size of its object if the cache has canaries. It is true from when the slot is handed
    /// out until a free has checked the canary.
    #[inline(always)]
    pub(super) fn asked_size(&self) -> Option<usize> {
        // SAFETY: A cache with canaries keeps callers.
        (self.cache().has_canaries()).then(|| unsafe { self.callers() }.get() >> u32::BITS)
    }

    /// Changes [`SlotRef::asked_size`], and says whether it was `old`.
    pub(super) fn change_size(&self, old: usize, new: usize) -> bool {
        self.cache().has_canaries() && {
            // SAFETY: A cache with canaries keeps callers.
            let callers = unsafe { self.callers() };
            let with = |size: usize| callers.get() as u32 as usize | size << u32::BITS;
            callers.compare_and_swap(with(old), with(new))
        }
    }

    /// In a guarded cache, records the free and wipes any object but a large one.
    ///
    /// # Safety
    ///
    /// The caller has just freed the object, and the slot cannot be used again during the call.
    #[inline(always)]
    pub(super) unsafe fn end_life(&self, caller: Address) {
        let cache = self.cache();
        if !cache.is_guarded() {
            return;
        }
        // SAFETY: The cache is guarded.
        let callers = unsafe { self.callers() };
        callers.set(callers.get() as u32 as usize | (P::caller(caller).0 as usize) << u32::BITS);
        if cache.policy.wipes() && !self.slab().flags().has(SlabFlags::LARGE) {
            // SAFETY: Its holder has given the object up, and nobody else can get it.
            unsafe { self.guarded_bytes(self.address()) }.wipe()
        }
    }

    /// The object without any red zone, as it is seen `at` some mapping.
    ///
    /// # Safety
    ///
    /// The cache is guarded. The object is mapped there during `'a`, and has no holder.
    #[inline(always)]
    pub(super) unsafe fn guarded_bytes(&self, at: Address) -> Unused<'a, P> {
        let cache = self.cache();
        let bytes = match cache.policy.debugging.red_zones {
            true => cache.object_size,
            false => self.slab().slot_bytes(),
        };
        // SAFETY: That is the object, and slots are aligned to a word.
        unsafe { Unused::new(at, bytes) }
    }
}

impl<P: Platform> Slot<P> {
    #[inline(always)]
    pub(crate) fn is_fresh(&self) -> bool {
        MapEntry(self.entry.get()).is_fresh()
    }

    #[inline(always)]
    pub(crate) fn start(&self) -> Address {
        self.address
    }

    /// Records who is getting the slot, and how much of it, if the cache keeps that.
    #[inline(always)]
    pub(crate) fn begin_record(&self, caller: Caller, size: u32) {
        let slot = self.as_ref();
        if slot.cache().keeps_callers() {
            // SAFETY: The cache keeps callers.
            unsafe { slot.callers() }.set(caller.0 as usize | (size as usize) << u32::BITS)
        }
    }

    /// The object, or no bytes unless the cache is guarded.
    #[inline(always)]
    pub(crate) fn guarded_bytes(&self) -> Unused<'_, P> {
        let slot = self.as_ref();
        // SAFETY: The slot cannot be handed out while it is borrowed, and keeps its slab mapped.
        unsafe {
            match slot.cache().is_guarded() {
                true => slot.guarded_bytes(self.address),
                false => Unused::new(self.address, 0),
            }
        }
    }

    #[inline(always)]
    pub(crate) fn construct(&self) {
        if let Some(owner) = self.slab().into_ref().cache.owner() {
            // SAFETY: The slot is held, so nobody else can reach its object.
            unsafe { P::construct(owner, self.address) }
        }
    }
}
