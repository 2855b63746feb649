// SPDX-License-Identifier: GPL-2.0

//! The way from a new block to a slab that others can find.

use super::debug::{self, Bytes};
use super::slot::SlotRef;
use super::types::{Cache, Heap, Platform, Slab, SlabRef, Slot};
use crate::geometry::Shape;
use crate::policy::Reuse;
use ironheap_base::{Address, Block, Effort, Placement};

/// One of the two shapes in a cache's geometry.
pub(crate) enum SlabSize {
    Preferred,
    Smallest,
}

/// The ownership of the pages for a new slab.
///
/// # Invariants
///
/// The block is unused, and came from the platform for a slab of `cache` with that many `objects`,
/// which is one of the cache's shapes.
#[must_use]
pub(crate) struct SlabBlock<'a, P: Platform> {
    cache: &'a Cache<P>,
    block: Block,
    objects: u16,
}

impl<'a, P: Platform> SlabBlock<'a, P> {
    /// Gets a block of one of the cache's shapes.
    #[inline(always)]
    pub(crate) fn new(
        cache: &'a Cache<P>,
        size: SlabSize,
        placement: Placement,
        effort: Effort,
        request: P::Request,
    ) -> Option<Self> {
        let shape = match size {
            SlabSize::Preferred => cache.geometry.preferred(),
            SlabSize::Smallest => cache.geometry.smallest(),
        };
        // SAFETY: The shape is from the cache's geometry.
        unsafe { Self::alloc(cache, shape, placement, effort, request) }
    }

    /// # Safety
    ///
    /// The shape is one of the cache's.
    #[inline(always)]
    unsafe fn alloc(
        cache: &'a Cache<P>,
        Shape { order, objects }: Shape,
        placement: Placement,
        effort: Effort,
        request: P::Request,
    ) -> Option<Self> {
        let purpose = cache.purpose(objects);
        let block = if cache.policy.reuse == Reuse::Scanned {
            // SAFETY: A cache's purpose is a slab or a large object.
            unsafe { P::alloc_aliased(purpose, order, placement, effort, request) }
        } else {
            P::alloc(purpose, order, placement, effort, request)
        }?;
        Some(Self {
            cache,
            block,
            objects,
        })
    }

    /// Makes a slab, adds it to its node and takes one of its slots. In a debugged cache, `paint`
    /// first sees each slot and its object.
    #[inline(always)]
    pub(crate) fn into_slab(
        self,
        heap: &Heap<P>,
        request: P::Request,
        paint: impl Fn(SlotRef<'_, P>, Bytes<'_>),
    ) -> Option<Slot<P>> {
        let (cache, objects) = (self.cache, self.objects);
        // SAFETY: `self` owns the block, and the slab is not used after its node has it.
        let slab =
            unsafe { heap.describe(cache, self.block, objects, P::shuffle_seed(), request) }?;
        if cache.is_debugged {
            // SAFETY: `describe` has left space for the records, and the slab is not in the table.
            unsafe { debug::prepare(slab, paint) };
        }

        // Before the constructors, which may ask about their objects.
        // SAFETY: The slab is freed only after it has ended and left the table.
        unsafe { heap.set_frames_of(&slab, Some(slab)) };
        if let Some(owner) = cache.owner.as_ref().filter(|_| cache.policy.construct) {
            for index in 0..usize::from(objects) {
                // SAFETY: The slab is on no list yet, so none of its slots can be handed out.
                unsafe { P::construct(owner, slab.base.plus(index * cache.geometry.stride())) };
            }
        }
        // SAFETY: The slab is new and in the table, and this is its cache's state for its node.
        unsafe { cache.node(slab.flags().node()).lock().add(slab) }
    }
}

impl<P: Platform> Heap<P> {
    /// Makes a slab of one live object that fills a block of `order`.
    #[inline(always)]
    pub(crate) fn new_large(
        &self,
        order: u8,
        placement: Placement,
        request: P::Request,
    ) -> Option<Address> {
        let shape = Shape { order, objects: 1 };
        // SAFETY: The large cache has one object in a block of any order.
        let new =
            unsafe { SlabBlock::alloc(&self.large, shape, placement, Effort::Full, request) }?;
        let mut object = None;
        // SAFETY: The block is new. Nobody else can reach the slab until it is in the table, and it
        // is freed only after it has left that again. The large cache is not debugged.
        unsafe {
            let slab = self.describe(&self.large, new.block, 1, None, request)?;
            slab.take_free(1, |slot| object = Some(slot.hand_out()));
            self.set_frames_of(&slab, Some(slab));
        }
        object
    }

    /// Makes a descriptor and entries in the table for a block, or else releases the block.
    ///
    /// # Safety
    ///
    /// The first three arguments are the parts of a [`SlabBlock`]. The result is not used once
    /// others can end the slab.
    unsafe fn describe<'a>(
        &self,
        cache: &Cache<P>,
        block: Block,
        objects: u16,
        seed: Option<u64>,
        request: P::Request,
    ) -> Option<SlabRef<'a, P>> {
        let arena = self.arena(block.node);
        let bytes = || match cache.is_debugged {
            true => debug::record_offset::<P>(objects, objects.into()),
            false => Slab::<P>::entry_offset(objects.into()),
        };
        let prepared =
            (self.table).prepare(block.frame, 1 << block.order, self.table_arena(), request);
        let Some(place) = prepared.and_then(|()| arena.alloc(bytes(), request)) else {
            if cache.policy.reuse == Reuse::Scanned {
                // SAFETY: The block has only just got its alias, and no descriptor has it.
                unsafe { P::unalias(&block) };
            }
            // SAFETY: The block was got for this purpose, and nothing refers to it.
            unsafe { P::release(cache.purpose(objects), block) };
            return None;
        };
        cache.descriptors.update(|count| count + 1);
        // SAFETY: `place` is new and reaches to the end of the map, a shape has from 1 to
        // `MapEntry::END` objects, and the descriptor has just been counted.
        Some(unsafe { Slab::place(place, cache, block, objects, seed) })
    }

    /// Has each frame of `slab` lead to `target`.
    ///
    /// # Safety
    ///
    /// `target` is not freed until a grace period after it has been replaced.
    pub(super) unsafe fn set_frames_of(&self, slab: &Slab<P>, target: Option<SlabRef<'_, P>>) {
        // SAFETY: `target` outlasts these entries by a grace period.
        (self.table).for_each_entry(slab.frame, 1 << slab.order, |it| unsafe {
            it.publish(target)
        })
    }
}
