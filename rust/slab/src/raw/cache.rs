// SPDX-License-Identifier: GPL-2.0

//! The making and freeing of a cache and its sheaves.

use super::arena::Arena;
use super::chunk::Chunk;
use super::meta::{Held, HeldSlice, Link, Meta};
use super::shards::OFFERS_PER_WORD;
use super::sheaf::OpenSheaf;
use super::types::{Cache, Heap, LockedShard, Platform, Shard, SheafLink, SheafOf, Slot};
use crate::flags::SlabFlags;
use crate::geometry::Geometry;
use crate::size_class::{ALIGN, LINE};
use crate::spec::CacheSpec;
use core::mem::size_of;
use core::ops::Deref;
use core::ptr::NonNull;
use ironheap_base::{Cell, Locked, Purpose};

/// Under [`Platform::FEW_CPUS`], a cache is busy after this many refills.
const REFILLS_UNTIL_BUSY: u16 = 1024;

/// With more CPUs than this, the links to their shards are a chunk of their own, so that a cache
/// can be made from blocks of the usual size. With fewer, that would only cost a header.
const MOST_CPUS_IN_ONE_CHUNK: usize = 512;

pub(crate) type OpenSheafOf<'a, P> = OpenSheaf<'a, Slot<P>, <P as Platform>::Store>;

/// The ownership of a cache. Dropping it leaks the cache; see [`Heap::destroy_cache`].
pub struct OwnedCache<P: Platform>(pub(super) Held<Cache<P>>);

// SAFETY: It gives only shared access, and a cache may be destroyed on any CPU.
unsafe impl<P: Platform> Send for OwnedCache<P> where Cache<P>: Sync {}
// SAFETY: It gives only shared access.
unsafe impl<P: Platform> Sync for OwnedCache<P> where Cache<P>: Sync {}

impl<P: Platform> OwnedCache<P> {
    /// `arena` is the heap's common one. `number` is zero unless the cache is to be a partition.
    pub(crate) fn new(
        mut spec: CacheSpec<Option<P::Owner>>,
        geometry: Geometry,
        number: u8,
        arena: &Arena<P>,
        request: P::Request,
    ) -> Option<Self> {
        let is_debugged = spec.policy.debugging.any();
        // Whatever keeps the descriptor of a slab that is being checked then keeps its pages.
        spec.policy.defer_release |= is_debugged;
        let (cpus, nodes) = (P::possible(), P::nodes());
        let bounds = spec.policy.bounds.filter(|_| P::BOUNDS);
        let partitions = bounds.map_or(0, |it| it.partitions.into());
        let canaries = bounds.is_some_and(|it| {
            let has_slack = it.takes_any_size || spec.size < geometry.stride();
            it.has_canaries && has_slack && !spec.policy.debugging.red_zones
        });
        let is_small = cpus <= P::FEW_CPUS;
        let words = (nodes + cpus).div_ceil(OFFERS_PER_WORD);
        // What is written lies in the middle, and shares no line with what the fast paths read.
        let before_shards =
            size_of::<Cache<P>>() + HeldSlice::<Cell<usize, P::Store>>::bytes(words);
        let before_shards = before_shards.next_multiple_of(if is_small { ALIGN } else { LINE });
        let is_split = cpus > MOST_CPUS_IN_ONE_CHUNK;
        let link_bytes = HeldSlice::<SheafLink<P>>::bytes(cpus);
        let bytes = before_shards
            + HeldSlice::<LockedShard<P>>::bytes(nodes)
            + HeldSlice::<Link<Cache<P>, P::Store>>::bytes(partitions)
            + if is_split { link_bytes } else { 2 * link_bytes };
        let place = match is_small {
            true => arena.alloc(bytes, request),
            false => arena.alloc_lines(bytes, request),
        }?;
        let apart = is_split.then(|| arena.alloc(link_bytes, request)).flatten();
        if is_split && apart.is_none() {
            // SAFETY: The arena has just cut `place`, and nobody has seen it.
            arena.free(unsafe { Chunk::from_contents(place) });
            return None;
        }
        // SAFETY: `place` and `apart` are new, and between them have space for the cache and its
        // five arrays, which are all made of words. Each cell and lock goes straight there. Only
        // `try_free` frees them.
        unsafe {
            let at = |offset| NonNull::new_unchecked(place.as_ptr().add(offset));
            let no_offers = |_| Cell::for_store(0);
            let offers = HeldSlice::new::<P::Store>(at(size_of::<Cache<P>>()), words, no_offers);
            let max_empty = geometry.max_empty_slabs();
            let new_shard = |node| Locked::for_store(Shard::for_store(node as u16, max_empty, 0));
            let node_shards = HeldSlice::new::<P::Store>(at(before_shards), nodes, new_shard);
            let partitions =
                HeldSlice::new::<P::Store>(node_shards.end(), partitions, |_| Link::for_store());
            let sheaves = HeldSlice::new::<P::Store>(partitions.end(), cpus, |_| Link::for_store());
            let links = apart.unwrap_or(sheaves.end());
            let cpu_shards = HeldSlice::new::<P::Store>(links, cpus, |_| Link::for_store());
            let cache = Cache {
                sheaves,
                node_shards,
                cpu_shards,
                offers,
                geometry,
                owner: spec.owner,
                policy: spec.policy,
                slab_flags: SlabFlags::for_cache(&spec.policy, spec.owner.is_none()),
                choices: bounds.map_or(0, |_| geometry.choices()),
                canaries,
                is_debugged,
                partitions,
                number,
                quiet_calls: Cell::for_store(0),
                quiet_period: Cell::for_store(0),
                shared_refills: Cell::for_store(if is_small { REFILLS_UNTIL_BUSY } else { 0 }),
                object_size: spec.size,
                usercopy_region: spec.usercopy_region,
                name: spec.name,
                place: place.cast(),
                descriptors: Cell::for_store(0),
            };
            Some(Self(Meta::new::<P::Store>(place, cache).hold()))
        }
    }

    /// Frees the cache with its sheaves and shards, unless a descriptor still leads to it.
    pub(crate) fn try_free(self, heap: &Heap<P>) -> Result<(), Self> {
        if self.descriptors.acquire() != 0 {
            return Err(self);
        }
        // SAFETY: A cache is reached only through its owner, which is consumed here, or through a
        // descriptor. Sheaves, shards and their links are reached only through it. Each came from
        // that arena.
        unsafe {
            for sheaf in self.all_sheaves() {
                let arena = heap.arena(sheaf.arena);
                arena.free(Chunk::from_contents(sheaf.as_raw().cast()));
            }
            for shard in self.cpu_shards.iter().filter_map(Link::acquire) {
                let arena = heap.arena(shard.as_ref().node);
                arena.free(Chunk::from_contents(shard.cast()));
            }
            if self.cpu_shards.len() > MOST_CPUS_IN_ONE_CHUNK {
                (heap.common_arena()).free(Chunk::from_contents(self.cpu_shards.start()));
            }
            (heap.common_arena()).free(Chunk::from_contents(self.into_raw().cast()));
        }
        Ok(())
    }

    /// Turns the ownership into a pointer that other languages can hold.
    pub fn into_raw(self) -> NonNull<Cache<P>> {
        self.0.meta().as_raw()
    }

    /// Undoes [`OwnedCache::into_raw`].
    ///
    /// # Safety
    ///
    /// `cache` came from there, and no other use of it follows.
    pub unsafe fn from_raw(cache: NonNull<Cache<P>>) -> Self {
        // SAFETY: Its last owner did not free it, and the result is its only owner.
        Self(unsafe { Meta::from_raw(cache).hold() })
    }
}

impl<P: Platform> Deref for OwnedCache<P> {
    type Target = Cache<P>;

    fn deref(&self) -> &Cache<P> {
        &self.0
    }
}

impl<P: Platform> Cache<P> {
    /// What [`OwnedCache::into_raw`] gives for it.
    pub fn as_raw(&self) -> NonNull<Self> {
        self.place
    }

    /// What one of its partitions should be.
    pub(super) fn spec_of_partition(&self) -> CacheSpec<Option<P::Owner>> {
        let mut policy = self.policy;
        policy.bounds.iter_mut().for_each(|it| it.partitions = 0);
        CacheSpec {
            name: self.name,
            size: self.object_size,
            align: 0,
            usercopy_region: self.usercopy_region.clone(),
            policy,
            owner: self.owner,
        }
    }

    /// How many slabs it has, with those that have ended and are not yet forgotten.
    #[inline]
    pub(crate) fn described_slabs(&self) -> usize {
        self.descriptors.get()
    }

    /// What the block of a slab with that many `objects` is for.
    pub(super) fn purpose(&self, objects: u16) -> Purpose<P::Owner> {
        (self.owner).map_or(Purpose::Large, |owner| Purpose::Slab { owner, objects })
    }

    pub(crate) fn all_sheaves(&self) -> impl Iterator<Item = Meta<'_, SheafOf<P>>> {
        // SAFETY: A sheaf is made before it is published, and stays as long as the cache.
        (self.sheaves.iter()).filter_map(|link| Some(unsafe { Meta::from_raw(link.acquire()?) }))
    }

    pub(crate) fn sheaf_of(&self, cpu: usize) -> Option<Meta<'_, SheafOf<P>>> {
        // SAFETY: A sheaf is made before it is published, and stays as long as the cache.
        Some(unsafe { Meta::from_raw(self.sheaves.get(cpu)?.acquire()?) })
    }

    /// This CPU's sheaf, if it has been made.
    #[inline(always)]
    pub(crate) fn local_sheaf(&self, pin: &P::Pin) -> Option<Meta<'_, SheafOf<P>>> {
        // SAFETY: This CPU made the sheaf, which stays as long as the cache.
        Some(unsafe { Meta::from_raw(self.sheaf_link(pin).get()?) })
    }

    /// Opens this CPU's sheaf, unless there is none yet or the interrupted code has it open.
    #[inline(always)]
    pub(crate) fn open_sheaf<'a>(&'a self, pin: &'a P::Pin) -> Option<OpenSheafOf<'a, P>> {
        // SAFETY: The sheaf is this CPU's, and the result cannot outlive the pin.
        unsafe { OpenSheaf::new(self.local_sheaf(pin)?) }
    }

    /// Gives this CPU a sheaf, if it has none and its node's arena has the space.
    #[inline]
    pub(crate) fn make_sheaf(&self, heap: &Heap<P>, pin: &P::Pin) {
        let (node, local) = (P::local_node(), self.geometry.sheaf_capacity());
        let remote = Geometry::remote_capacity(local, P::nodes());
        let (arena, bytes) = (
            heap.arena(node),
            SheafOf::<P>::metadata_bytes(local, remote),
        );
        let Some(place) = arena.alloc_without_growing(bytes) else {
            return;
        };
        // SAFETY: The arena has just cut `place`, with that size.
        unsafe { SheafOf::<P>::place(place, local, remote, node) };
        if !self.sheaf_link(pin).install(place.cast()) {
            // SAFETY: An interrupt was first, so nobody has seen this sheaf.
            arena.free(unsafe { Chunk::from_contents(place) });
        }
    }

    #[inline(always)]
    fn sheaf_link(&self, pin: &P::Pin) -> &SheafLink<P> {
        // SAFETY: There is a link for each possible CPU, and `Cpus` promises one of those.
        unsafe { self.sheaves.get_unchecked(P::current(pin)) }
    }
}
