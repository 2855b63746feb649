// SPDX-License-Identifier: GPL-2.0

//! The way from a new block to a slab that others can find.

use super::debug::{self, Bytes};
use super::guard;
use super::meta::Meta;
use super::queue::Owned;
use super::slot::SlotRef;
use super::types::{Cache, Heap, Platform, Retired, Slab, SlabRef, Slot};
use crate::flags::SlabFlags;
use crate::geometry::Shape;
use crate::policy::Reuse;
use ironheap_base::{Address, Block, Effort, Placement, Store, PAGE_SIZE};

/// How many of the newest slabs in a queue of retired ones are compared with a new block.
const COMPARED_SLABS: usize = 4;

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

    /// Makes a slab, adds it to a shard and takes one of its slots. In a debugged cache, `paint`
    /// first sees each slot and its object.
    #[inline(always)]
    pub(crate) fn into_slab(
        self,
        heap: &Heap<P>,
        request: P::Request,
        paint: impl Fn(SlotRef<'_, P>, Bytes<'_>),
    ) -> Option<Slot<P>> {
        let (cache, objects) = (self.cache, self.objects);
        // SAFETY: `self` owns the block, and the slab is not used once it is in a shard.
        let slab =
            unsafe { heap.describe(cache, self.block, objects, P::shuffle_seed(), request) }?;
        if cache.is_debugged {
            // SAFETY: `describe` has left space for the records, and the slab is not in the table.
            unsafe { debug::prepare(slab, paint) };
        }
        // SAFETY: The slab has just been described.
        unsafe { heap.open_slab(slab) }
    }
}

impl<P: Platform> Heap<P> {
    /// Enters a slab in the table, adds it to a shard and takes one of its slots.
    ///
    /// # Safety
    ///
    /// The caller owns the slab, whose slots are all fresh, and does not use it afterwards.
    #[inline(always)]
    pub(super) unsafe fn open_slab(&self, slab: SlabRef<'_, P>) -> Option<Slot<P>> {
        let cache = &*slab.into_ref().cache;
        // Before the constructors, which may ask about their objects.
        // SAFETY: The slab is freed only after it has ended and left the table.
        unsafe { self.set_frames_of(&slab, Some(slab)) };
        let constructs = cache.policy.construct && !cache.is_guarded();
        if let Some(owner) = cache.owner.as_ref().filter(|_| constructs) {
            for index in 0..usize::from(slab.objects) {
                // SAFETY: The slab is on no list yet, so none of its slots can be handed out.
                unsafe { P::construct(owner, slab.base.plus(index * cache.geometry.stride())) };
            }
        }
        let node = slab.flags().node();
        // Whoever is entitled to the reserves must find them, on any CPU.
        let own =
            (cache.own_shard(node, &P::pin())).filter(|_| !slab.flags().has(SlabFlags::RESERVES));
        let shard = own
            .map_or_else(|| cache.node_shard(node), |own| &own.shard)
            .lock();
        // SAFETY: The slab is new and in the table, and the shard is of its cache and node.
        let slot = unsafe { shard.add(slab) };
        cache.offer_spare_slots(&shard);
        slot
    }

    /// Makes a slab of one live object of `bytes`, in a block of `order`.
    #[inline(always)]
    pub(crate) fn new_large(
        &self,
        (bytes, order): (u32, u8),
        placement: Placement,
        request: P::Request,
        caller: Address,
    ) -> Option<Address> {
        if self.large.is_guarded() {
            P::pace(PAGE_SIZE.wrapping_shl(order.into()), request);
        }
        let shape = Shape { order, objects: 1 };
        // SAFETY: The large cache has one object in a block of any order.
        let new =
            unsafe { SlabBlock::alloc(&self.large, shape, placement, Effort::Full, request) }?;
        let mut held = None;
        // SAFETY: The block is new. Nobody else can end the slab until its slot is live, and it is
        // freed only after it has left the table again. The large cache is not debugged.
        unsafe {
            let slab = self.describe(&self.large, new.block, 1, None, request)?;
            slab.take_free(1, |slot| held = Some(slot));
            self.set_frames_of(&slab, Some(slab));
        }
        // Last, since a stray free may end the slab from here on.
        let slot = held?;
        if self.large.has_canaries() {
            let slack = bytes as usize..slot.slab().bytes();
            slot.guard_slack(slack, self.large.is_guarded());
        }
        if self.large.keeps_callers() {
            slot.begin_record(P::caller(caller), bytes);
        }
        Some(slot.hand_out())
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
        if let Some(retired) = self.take_retired(cache, &block, objects) {
            // SAFETY: Its owner is consumed here, and no slot of a retired slab is live or dead. It
            // is counted, and its frames have their entries in the table.
            unsafe {
                let slab = Meta::from_raw(retired.get().as_raw());
                P::Store::batch(|| slab.renew(seed));
                if let Some(array) = slab.extension() {
                    P::extension_reused(&block, array);
                }
                return Some(slab);
            }
        }
        let arena = self.arena(block.node);
        let bytes = || match cache.is_debugged {
            true => debug::record_offset(cache, objects, objects.into()),
            false => guard::end_of_callers(cache, objects),
        };
        let prepare =
            |first| (self.table).prepare(first, 1 << block.order, self.table_arena(), request);
        let prepared = (block.frame < self.table.end())
            .then(|| prepare(block.frame))
            .flatten()
            .and_then(|()| self.alias_key(block.base).map_or(Some(()), prepare));
        let place = prepared.and_then(|()| match cache.shared_refills.get() {
            0 => arena.alloc_lines(bytes(), request),
            _ => arena.alloc(bytes(), request),
        });
        let Some(place) = place else {
            if cache.policy.reuse == Reuse::Scanned {
                // SAFETY: The block has only just got its alias, and no descriptor has it.
                unsafe { P::unalias(&block) };
            }
            // SAFETY: The block was got for this purpose, and nothing refers to it.
            unsafe { P::release(cache.purpose(objects), block) };
            return None;
        };
        if cache.owner.is_some() {
            cache.descriptors.update(|count| count + 1);
        }
        // SAFETY: `place` is new and reaches to the end of the callers, a shape has from 1 to
        // `MapEntry::END` objects, and the descriptor has been counted if its cache can be freed.
        P::Store::batch(|| unsafe {
            let slab = Slab::place(place, cache, block, objects, seed);
            guard::prepare(slab);
            Some(slab)
        })
    }

    /// Takes back a descriptor of `block` that this CPU has just retired. A debugged or scanned
    /// cache has none, as its slabs keep their pages while they wait.
    #[inline(always)]
    fn take_retired(
        &self,
        cache: &Cache<P>,
        block: &Block,
        objects: u16,
    ) -> Option<Owned<Slab<P>, Retired>> {
        let pin = P::pin();
        let waiting = (self.waiting.get(P::current(&pin))).filter(|it| it.is_counted.get() != 0)?;
        let periods = waiting.periods.lock();
        let fits = |slab: &Slab<P>| slab.is_as_placed(cache, block, objects);
        // SAFETY: The closure only compares.
        unsafe {
            (periods.next.take_newest_if(COMPARED_SLABS, fits))
                .or_else(|| periods.this.take_newest_if(COMPARED_SLABS, fits))
        }
    }

    /// Has each frame of `slab` lead to `target`.
    ///
    /// # Safety
    ///
    /// `target` is not freed until a grace period after it has been replaced.
    pub(super) unsafe fn set_frames_of(&self, slab: &Slab<P>, target: Option<SlabRef<'_, P>>) {
        let set_from = |first| {
            // SAFETY: `target` outlasts these entries by a grace period.
            (self.table).for_each_entry(first, 1 << slab.order, |it| unsafe { it.publish(target) })
        };
        let alias = self.alias_key(slab.base);
        P::Store::batch(|| {
            set_from(slab.frame);
            alias.into_iter().for_each(set_from)
        })
    }
}
