// SPDX-License-Identifier: GPL-2.0

//! The heap's public functions that are unsafe to call. Nothing in the crate uses this file.

use super::arena::Arena;
use super::cache::OwnedCache;
use super::chunk::Chunk;
use super::level::Entry;
use super::meta::{HeldSlice, Meta};
use super::quarantine::new_quarantines;
use super::queue::Queue;
use super::sheaf::OpenSheaf;
use super::types::{Cache, Heap, Periods, Platform, Waiting};
use crate::arena::first_block;
use crate::debug::marks;
use crate::flags::SlabFlags;
use crate::geometry::Geometry;
use crate::size_class::LINE;
use crate::spec::HeapSpec;
use crate::table::{root_len, FrameTable, RootEntry};
use core::mem::size_of;
use core::ptr::NonNull;
use ironheap_base::{Address, Cell, Locked, Node, Placement, Violation};

impl<P: Platform> Heap<P> {
    /// Makes a heap, which lasts for ever.
    ///
    /// # Safety
    ///
    /// The heap is only ever given caches that it made itself.
    pub unsafe fn new(spec: HeapSpec, request: P::Request) -> Option<Self> {
        let frame_entries = root_len(spec.frames);
        let (arena_count, root_len) = (P::nodes() + 1, frame_entries + root_len(spec.alias_pages));
        let written_bytes =
            HeldSlice::<Arena<P>>::bytes(arena_count) + size_of::<Cell<usize, P::Store>>();
        // Every free reads the root.
        let before_root = written_bytes.next_multiple_of(LINE);
        let bytes = before_root + HeldSlice::<RootEntry<(), P>>::bytes(root_len);
        let block = first_block::<P>(bytes, request)?;
        let block_bytes = block.bytes();
        let (start, rest) = block.split_for_good(bytes)?;
        let placement = |index| match index < P::nodes() {
            true => Placement::Prefer(Node(index as u16)),
            false => Placement::Anywhere,
        };
        // SAFETY: `start` is never freed, and has space for these three in a row, which are all made
        // of words. Each cell and lock goes straight there.
        let (arenas, waiting_cpus, root) = unsafe {
            let new_arena = |index| Arena::<P>::for_store(placement(index));
            let arenas = HeldSlice::new::<P::Store>(start, arena_count, new_arena);
            let count = Meta::new::<P::Store>(arenas.end(), Cell::for_store(0));
            let root = NonNull::new_unchecked(start.as_ptr().add(before_root));
            let root = HeldSlice::new::<P::Store>(root, root_len, |_| Entry::for_store());
            (arenas, count.hold(), root)
        };
        let common = arenas.first()?;
        common.add_first_extent(rest, block_bytes);
        // With the root, this could be more than the platform's largest block of metadata.
        let waiting_bytes = HeldSlice::<Waiting<P>>::bytes(P::possible());
        let place = common.alloc(waiting_bytes + LINE, request)?.as_ptr();
        // SAFETY: `place` is new and never freed, and has space for the array from its first line
        // on. Each cell and lock goes straight there.
        let waiting = unsafe {
            let line = NonNull::new_unchecked(place.add((place as usize).wrapping_neg() % LINE));
            HeldSlice::new::<P::Store>(line, P::possible(), |_| Waiting {
                periods: Locked::for_store(Periods {
                    this: Queue::for_store(),
                    next: Queue::for_store(),
                }),
                is_counted: Cell::for_store(0),
                _padding: Default::default(),
            })
        };
        arenas.last()?.make_up_reserve(request);
        Some(Self {
            quarantines: new_quarantines(common, request)?,
            large: OwnedCache::new(
                spec.large_cache(),
                Geometry::WHOLE_BLOCK,
                0,
                common,
                request,
            )?
            .0,
            table: FrameTable::new(root, frame_entries),
            arenas,
            waiting,
            waiting_cpus,
            max_slab_order: spec.max_slab_order,
        })
    }

    /// Undoes [`Heap::alloc_metadata`].
    ///
    /// # Safety
    ///
    /// `place` came from there, and is not used again.
    pub unsafe fn free_metadata(&self, place: NonNull<u8>) {
        // SAFETY: `alloc_metadata` got `place` from this arena, and it is not used again.
        (self.common_arena()).free(unsafe { Chunk::from_contents(place) })
    }

    /// Gives the slab around `object` a zeroed array with `words` for each slot, unless it has one,
    /// and returns the array. It goes when the slab does. The platform sees each later free.
    ///
    /// # Safety
    ///
    /// `object` is in an object of this heap that stays live during the call.
    pub unsafe fn extend_slab(
        &self,
        object: Address,
        words: usize,
        request: P::Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: The live object keeps the slab beyond the pin.
        let slab = unsafe { self.slab_near(object, &P::pin())?.hold() };
        slab.flags.update(|flags| flags | SlabFlags::WATCHED);
        if slab.extension().is_none() {
            let (node, words) = (slab.flags().node(), words.checked_mul(slab.objects.into())?);
            let array = P::alloc_extension(self, node, words, request)?;
            if !slab.extension.install(array) {
                // SAFETY: Another CPU was first, so nobody has seen this array.
                unsafe { P::free_extension(self, node, array) };
            }
        }
        slab.extension()
    }

    /// [`Heap::drain`] for a CPU that has stopped. Until that CPU refills its sheaf again, its
    /// shard keeps no empty slab and offers all its free slots.
    ///
    /// # Safety
    ///
    /// During the call `cpu` does not run and nobody else drains it. It stopped outside the
    /// allocator, and all that it wrote is visible to the caller.
    pub unsafe fn drain_stopped_cpu(&self, cache: &Cache<P>, cpu: usize) {
        for part in cache.parts() {
            let ended = Queue::new();
            part.stop_shard(cpu, &ended);
            self.retire_all(&ended);
            // SAFETY: Only its CPU and those who drain it open a sheaf, and neither does meanwhile.
            if let Some(sheaf) = (part.sheaf_of(cpu)).and_then(|it| unsafe { OpenSheaf::new(it) }) {
                self.drain_sheaf(part, sheaf);
            }
        }
    }

    /// Frees what waited for the grace period, and starts the next one if more is waiting.
    ///
    /// # Safety
    ///
    /// It is called once for each `start_grace_period` of this heap, after that period has ended.
    pub unsafe fn grace_period_ended(&self) {
        self.advance_grace_period(|slab| {
            let has_pages = slab.get().cache.policy.defer_release;
            // SAFETY: The slab left the table before this period began. A retired slab has its
            // pages under that policy, and the period has outlasted their readers.
            unsafe { self.free_slab(slab, has_pages) };
        })
    }

    /// Lets the holder of a live object use its whole slot, where the canary becomes zeros. Says
    /// what was wrong if that had been overwritten.
    ///
    /// # Safety
    ///
    /// If `object` is live, it is not freed during the call.
    #[inline]
    pub unsafe fn widen(&self, object: Address) -> Result<(), Violation> {
        let pin = P::pin();
        let Some(slot) = self.slot_starting_at(object, None, &pin) else {
            return Ok(());
        };
        // SAFETY: The condition is the same.
        unsafe { slot.widen() }.map_or(Ok(()), |damage| Err(slot.overflow(damage)))
    }

    /// Undoes [`Heap::widen`], with a canary after `size` bytes.
    ///
    /// # Safety
    ///
    /// If `object` is live, the caller holds it, and nobody uses more than `size` bytes from now on.
    #[inline]
    pub unsafe fn resize(&self, object: Address, size: usize) {
        if let Some(slot) = self.slot_starting_at(object, None, &P::pin()) {
            // SAFETY: The conditions are the same.
            unsafe { slot.resize(size) }
        }
    }

    /// Makes the bytes from `size` on part of an object's red zone, if it has one, until the object
    /// is freed or [`Heap::usable_size`] is asked about it.
    ///
    /// # Safety
    ///
    /// If `object` is one of this heap's, it has just been handed out and nobody has used it.
    pub unsafe fn narrow(&self, object: Address, size: usize) {
        let pin = P::pin();
        let Some(slot) = self.slot_starting_at(object, None, &pin) else {
            return;
        };
        if let Some(len) = marks::tail_beyond(&slot.slab().cache, size) {
            // SAFETY: The object is live and unused. Its holder asked for only `size` bytes, and
            // learns of the others only from `usable_size`, which takes the tail.
            unsafe { slot.set_tail(len, marks::paint_tail) };
        }
    }
}
