// SPDX-License-Identifier: GPL-2.0

//! The heap, and the making and destroying of its caches.

use crate::arena::{Arena, FirstBlock};
use crate::cache::{Cache, CacheSpec, OwnedCache};
use crate::debug;
use crate::geometry::Geometry;
use crate::meta::{Meta, MetaSlice};
use crate::platform::Platform;
use crate::policy::{Policy, Reuse};
use crate::retire::Retired;
use crate::table::FrameTable;
use core::mem::size_of;
use core::ptr::NonNull;
use ironheap_base::{Frame, Name, Node, Placement};

/// The arena of what belongs to no node in particular.
const COMMON: Node = Node(0);

/// What a new heap should be.
#[derive(Clone, Copy, Debug)]
pub struct HeapSpec {
    /// How many page frames there can ever be. A block beyond them is given back unused.
    pub frames: usize,
    /// The largest order of a slab whose objects would fit a smaller one.
    pub max_slab_order: u8,
    /// What reports call the cache of a large object.
    pub large_name: Name,
    /// Whether large objects are under [`Reuse::Scanned`].
    pub scan_large: bool,
}

/// Why there is no new cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CreateError {
    /// The objects have no size, or fit no block.
    BadSize,
    /// The user window reaches outside the object.
    BadUsercopyRegion,
    /// There is no memory for its metadata.
    OutOfMemory,
}

/// The allocator. The value itself never changes, so it can be kept in read-only memory.
pub struct Heap<P: Platform> {
    pub(crate) table: FrameTable<P>,
    /// One for each node, and a last one for the table.
    arenas: MetaSlice<Arena<P>>,
    pub(crate) retired: Meta<Retired<P>>,
    /// Stands in for a cache in the descriptors of large objects.
    pub(crate) large: Meta<Cache<P>>,
    max_slab_order: u8,
}

// SAFETY: All that it points to is atomic, and is guarded as the crate's documentation says.
unsafe impl<P: Platform> Sync for Heap<P> where Cache<P>: Sync {}
// SAFETY: Nothing in it belongs to the task that made it.
unsafe impl<P: Platform> Send for Heap<P> where Cache<P>: Sync {}

impl<P: Platform> Heap<P> {
    /// Makes a heap, which lasts for ever.
    ///
    /// # Safety
    ///
    /// The heap is only ever given caches that it made itself.
    pub unsafe fn new(spec: HeapSpec, request: P::Request) -> Option<Self> {
        let fixed_bytes = MetaSlice::<Arena<P>>::bytes(P::nodes() + 1)
            + size_of::<Retired<P>>()
            + FrameTable::<P>::metadata_bytes(spec.frames);
        let first = FirstBlock::new::<P>(fixed_bytes, request)?;
        let new_arena = |index| {
            let node = (index < P::nodes()).then_some(Node(index as u16));
            Arena::new(node.map_or(Placement::Anywhere, Placement::Prefer))
        };
        // SAFETY: The block has room for these three in a row, and all are made of words.
        let (arenas, retired, table) = unsafe {
            let arenas = MetaSlice::new::<P>(first.start(), P::nodes() + 1, new_arena);
            let retired = Meta::new::<P>(arenas.end(), Retired::new());
            let root = retired.offset(size_of::<Retired<P>>() as isize);
            (arenas, retired, FrameTable::new(root, spec.frames))
        };
        let common = arenas.get(usize::from(COMMON.0))?;
        first.give_rest_to(common);
        arenas.last()?.make_up_reserve(request);

        let large = CacheSpec {
            name: spec.large_name,
            size: 0,
            align: 0,
            usercopy_region: 0..0,
            policy: Policy {
                reuse: if spec.scan_large {
                    Reuse::Scanned
                } else {
                    Reuse::Immediate
                },
                watch_frees: true,
                ..Policy::default()
            },
            owner: None,
        };
        Some(Self {
            large: Cache::new(large, Geometry::WHOLE_BLOCK, common, request)?,
            table,
            arenas,
            retired,
            max_slab_order: spec.max_slab_order,
        })
    }

    /// Makes a cache.
    pub fn create_cache(
        &self,
        mut spec: CacheSpec<P::Owner>,
        request: P::Request,
    ) -> Result<OwnedCache<P>, CreateError> {
        let geometry = debug::lay_out(&mut spec.policy, spec.size, spec.align, self.max_slab_order)
            .ok_or(CreateError::BadSize)?;
        if spec.usercopy_region.end > spec.size {
            return Err(CreateError::BadUsercopyRegion);
        }
        let owner = Some(spec.owner);
        let cache = Cache::new(
            spec.with_owner(owner),
            geometry,
            self.arena(COMMON),
            request,
        );
        cache.map(OwnedCache).ok_or(CreateError::OutOfMemory)
    }

    /// Destroys a cache, sleeping until its last slabs have gone. If it has a slab that
    /// [`Heap::drain`] on every CPU and [`Heap::shrink`] have not removed, it is given back and
    /// goes on working.
    pub fn destroy_cache(&self, cache: OwnedCache<P>) -> Result<(), OwnedCache<P>> {
        if cache.usage().slabs != 0 {
            return Err(cache);
        }
        while cache.descriptors.acquire() != 0 {
            P::wait_for_grace_period();
        }
        // SAFETY: The caller owned the cache, so nobody uses its sheaves, and no descriptor leads
        // to it. Each goes back to the arena that it came from.
        unsafe {
            for sheaf in cache.all_sheaves() {
                self.arena(sheaf.arena).free(sheaf.place());
            }
            self.arena(COMMON).free(cache.0.place());
        }
        Ok(())
    }

    /// Gets uninitialised metadata for the platform's own use, aligned to 8 bytes.
    pub fn alloc_metadata(&self, bytes: usize, request: P::Request) -> Option<NonNull<u8>> {
        self.arena(COMMON).alloc(bytes, request)
    }

    /// Undoes [`Heap::alloc_metadata`].
    ///
    /// # Safety
    ///
    /// `place` came from there, and is not used again.
    pub unsafe fn free_metadata(&self, place: NonNull<u8>) {
        // SAFETY: The caller vouches for `place`.
        unsafe { self.arena(COMMON).free(place) }
    }

    /// The size of all blocks that hold metadata.
    pub fn metadata_bytes(&self) -> usize {
        self.arenas.iter().map(Arena::block_bytes).sum()
    }

    /// The first frame that the heap cannot use.
    pub fn frame_limit(&self) -> Frame {
        self.table.end()
    }

    /// The table is never freed. Among descriptors it would keep their blocks for good.
    pub(crate) fn table_arena(&self) -> &Arena<P> {
        &self.arenas[P::nodes()]
    }

    pub(crate) fn arena(&self, node: Node) -> &Arena<P> {
        &self.arenas[usize::from(node.0)]
    }
}
