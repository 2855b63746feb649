// SPDX-License-Identifier: GPL-2.0

//! A slab's descriptor, and the free list in its map.

use super::list::Links;
use super::meta::{Link, Meta};
use super::types::{Cache, Platform, Slab, SlabRef, Slot};
use crate::flags::SlabFlags;
use crate::policy::Reuse;
use crate::shuffle;
use crate::state::MapEntry;
use core::mem::size_of;
use core::ptr::{self, NonNull};
use ironheap_base::{Block, Cell, PAGE_SIZE};

impl<P: Platform> Slab<P> {
    const MAP: usize = size_of::<Self>();
    const ENTRY: usize = size_of::<Cell<u16, P::Store>>();

    /// How far the map entry numbered `index` is from the descriptor.
    #[inline(always)]
    pub(super) fn entry_offset(index: usize) -> usize {
        index.wrapping_mul(Self::ENTRY).wrapping_add(Self::MAP)
    }

    /// Describes `block` as a slab whose slots are all free, shuffled if there is a `seed`.
    ///
    /// # Safety
    ///
    /// `place` is unused metadata that reaches to the end of a map of `objects`, which is from 1 to
    /// [`MapEntry::END`]. It is not freed during `'a`, and `cache` counts the descriptor.
    pub(super) unsafe fn place<'a>(
        place: NonNull<u8>,
        cache: &Cache<P>,
        block: Block,
        objects: u16,
        seed: Option<u64>,
    ) -> SlabRef<'a, P> {
        // SAFETY: The cells go straight to `place`, and the map is filled before anyone sees it.
        // The cache lies at its `place`, and stays while it counts this descriptor.
        unsafe {
            let descriptor = Self {
                links: Links::for_store(),
                extension: Link::for_store(),
                frame: block.frame,
                base: block.base,
                cache: Meta::from_raw(cache.place).hold(),
                order: block.order,
                is_moving: Cell::for_store(0),
                objects,
                flags: Cell::for_store(Self::first_flags(cache, &block)),
                first_free: Cell::for_store(MapEntry::END),
                taken: Cell::for_store(0),
                dead: Cell::for_store(0),
                shard: Cell::for_store(block.node.0),
                maker: match P::SCANS && cache.policy.reuse == Reuse::Scanned {
                    true => P::current(&P::pin()) as u16,
                    false => 0,
                },
            };
            let slab = Meta::new::<P::Store>(place, descriptor);
            slab.fill_map::<true>(seed);
            slab
        }
    }

    #[inline(always)]
    fn first_flags(cache: &Cache<P>, block: &Block) -> u16 {
        let reserves = if block.from_reserves {
            SlabFlags::RESERVES
        } else {
            0
        };
        block.node.0 | reserves | cache.slab_flags
    }

    /// Whether [`Slab::place`] would describe `block` just so, but for the state of the slots and
    /// an extension that can be used again.
    #[inline(always)]
    pub(super) fn is_as_placed(&self, cache: &Cache<P>, block: &Block, objects: u16) -> bool {
        let flags = Self::first_flags(cache, block);
        self.base == block.base
            && ptr::eq(&*self.cache, cache)
            && (self.frame, self.order, self.objects) == (block.frame, block.order, objects)
            && match self.extension.get() {
                None => self.flags.get() == flags,
                Some(_) => P::REUSES_EXTENSIONS && self.flags.get() == flags | SlabFlags::WATCHED,
            }
    }

    #[inline(always)]
    pub(crate) fn flags(&self) -> SlabFlags {
        SlabFlags(self.flags.get())
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> usize {
        PAGE_SIZE.wrapping_shl(self.order.into())
    }

    /// The size of each of its slots.
    #[inline(always)]
    pub(crate) fn slot_bytes(&self) -> usize {
        match self.cache.geometry.stride() {
            0 => self.bytes(),
            stride => stride,
        }
    }

    /// The block that [`Slab::place`] took.
    pub(crate) fn block(&self) -> Block {
        Block {
            base: self.base,
            frame: self.frame,
            order: self.order,
            node: self.flags().node(),
            from_reserves: self.flags().has(SlabFlags::RESERVES),
        }
    }

    /// What [`crate::Heap::extend_slab`] gave it.
    #[inline(always)]
    pub(crate) fn extension(&self) -> Option<NonNull<u8>> {
        self.extension.acquire()
    }

    /// The number of its shard. It is stable under that shard's lock, and whoever sees it there
    /// also sees what was done under the lock of the shard before.
    #[inline(always)]
    pub(crate) fn shard(&self) -> u16 {
        self.shard.acquire()
    }

    /// The head of the free list. It is stable under its shard's lock.
    #[inline(always)]
    pub(crate) fn first_free(&self) -> u16 {
        self.first_free.get()
    }

    /// How many slots are off the free list. It is stable under the lock, and after the end.
    #[inline(always)]
    pub(crate) fn taken(&self) -> u16 {
        self.taken.get()
    }

    /// How many dead slots it had counted a moment ago.
    #[inline(always)]
    pub(crate) fn dead(&self) -> u16 {
        self.dead.get()
    }

    /// Whether it is a scanned slab that has ended. If not, its address stays open for as long as
    /// the caller stays pinned.
    #[inline(always)]
    pub(crate) fn is_quarantined(&self) -> bool {
        self.flags().counts_dead() && self.dead() == self.objects
    }
}

impl<'a, P: Platform> SlabRef<'a, P> {
    /// # Safety
    ///
    /// `index` is below `objects`, and that entry has been filled.
    #[inline(always)]
    pub(super) unsafe fn entry(self, index: usize) -> Meta<'a, Cell<u16, P::Store>> {
        // SAFETY: The map has that entry, and is freed only with the descriptor.
        unsafe { self.neighbour(Slab::<P>::entry_offset(index) as isize) }
    }

    /// Makes all slots of a retired slab as [`Slab::place`] does.
    ///
    /// # Safety
    ///
    /// The caller owns the slab. Others may still read its map, but can claim no slot.
    #[inline(always)]
    pub(super) unsafe fn renew(self, seed: Option<u64>) {
        self.taken.set(0);
        // SAFETY: The map has been filled, and nobody else writes it.
        unsafe { self.fill_map::<false>(seed) }
    }

    /// Links all slots into the free list.
    ///
    /// # Safety
    ///
    /// Nobody else writes the map. If it `IS_NEW`, nobody reads it. Otherwise it has been filled.
    #[inline]
    unsafe fn fill_map<const IS_NEW: bool>(self, seed: Option<u64>) {
        let mut random = seed;
        let mut first = MapEntry::END;
        for index in 0..self.objects {
            let after = shuffle::predecessor(&mut random, index);
            let entry = if after == index {
                MapEntry::fresh(core::mem::replace(&mut first, index)).0
            } else {
                // SAFETY: `after` is below `index`, so its entry has been filled.
                let before = unsafe { self.entry(after.into()) };
                let entry = before.get();
                before.set(MapEntry::fresh(index).0);
                entry
            };
            // SAFETY: `index` is below `objects`. A new cell goes straight into the unused map.
            unsafe {
                if !IS_NEW {
                    self.entry(index.into()).set(entry);
                    continue;
                }
                let place = self.offset(Slab::<P>::entry_offset(index.into()) as isize);
                Meta::new::<P::Store>(place, Cell::<u16, P::Store>::for_store(entry));
            }
        }
        self.first_free.set(first);
    }

    /// Passes up to `most` free slots to `receive`, and says how many.
    ///
    /// # Safety
    ///
    /// The slab has not ended. Its shard's lock is held, or it is in no shard yet. `receive`
    /// leaves the free list alone.
    #[inline(always)]
    pub(super) unsafe fn take_free(self, most: u32, mut receive: impl FnMut(Slot<P>)) -> u32 {
        let (base, stride) = (self.base, self.cache.geometry.stride());
        let count = most.min(self.objects.wrapping_sub(self.taken.get()).into());
        let mut index = self.first_free.get();
        for _ in 0..count {
            // SAFETY: The free list has at least `count` slots, each with an entry. The slab cannot
            // end while this one is off the list.
            let entry = unsafe { self.entry(index.into()).hold() };
            let free = MapEntry(entry.get());
            entry.set(free.into_cached(index).0);
            let address = base.plus(usize::from(index).wrapping_mul(stride));
            receive(Slot { address, entry });
            index = free.index();
        }
        self.first_free.set(index);
        self.taken.set(self.taken.get().wrapping_add(count as u16));
        count
    }

    /// Moves the slot that is `steps` down the free list to its head, if there is one.
    ///
    /// # Safety
    ///
    /// Its shard's lock is held.
    #[inline]
    pub(super) unsafe fn put_first(self, steps: usize) {
        if !(1..usize::from(self.objects.wrapping_sub(self.taken.get()))).contains(&steps) {
            return;
        }
        // SAFETY: The free list has more than `steps` slots, each with an entry.
        let entry = |index: u16| unsafe { self.entry(index.into()) };
        let next = |index| MapEntry(entry(index).get()).index();
        let link = |index, to| entry(index).set(MapEntry(entry(index).get()).into_free(to).0);
        let first = self.first_free.get();
        let before = (1..steps).fold(first, |index, _| next(index));
        let chosen = next(before);
        link(before, next(chosen));
        link(chosen, first);
        self.first_free.set(chosen);
    }

    /// Puts `slot` on the free list.
    ///
    /// # Safety
    ///
    /// `slot` is one of this slab's, and its shard's lock is held.
    #[inline(always)]
    pub(super) unsafe fn put_free(self, slot: Slot<P>) {
        let cached = MapEntry(slot.entry.get());
        slot.entry.set(cached.into_free(self.first_free.get()).0);
        self.first_free.set(cached.index());
        self.taken.set(self.taken.get().wrapping_sub(1));
    }
}
