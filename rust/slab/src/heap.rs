// SPDX-License-Identifier: GPL-2.0

//! The making and destroying of a heap's caches, and its metadata.

use crate::debug::layout::lay_out;
use crate::error::CreateError;
use crate::raw::cache::OwnedCache;
use crate::raw::types::{Heap, Platform};
use crate::spec::CacheSpec;
use core::ptr::NonNull;
use ironheap_base::Frame;

impl<P: Platform> Heap<P> {
    /// Makes a cache.
    pub fn create_cache(
        &self,
        mut spec: CacheSpec<P::Owner>,
        request: P::Request,
    ) -> Result<OwnedCache<P>, CreateError> {
        let geometry = lay_out(&mut spec.policy, spec.size, spec.align, self.max_slab_order)
            .ok_or(CreateError::BadSize)?;
        if spec.usercopy_region.end > spec.size {
            return Err(CreateError::BadUsercopyRegion);
        }
        let owner = Some(spec.owner);
        OwnedCache::new(
            spec.with_owner(owner),
            geometry,
            0,
            self.common_arena(),
            request,
        )
        .ok_or(CreateError::OutOfMemory)
    }

    /// Destroys a cache, sleeping until its last slabs have gone. If it has a slab that
    /// [`Heap::drain`] on every CPU and [`Heap::shrink`] have not removed, or has had a partition,
    /// it is given back and goes on working.
    pub fn destroy_cache(&self, mut cache: OwnedCache<P>) -> Result<(), OwnedCache<P>> {
        if cache.usage().slabs != 0 || cache.parts().count() > 1 {
            return Err(cache);
        }
        while let Err(in_use) = cache.try_free(self) {
            cache = in_use;
            P::wait_for_grace_period();
        }
        Ok(())
    }

    /// Gets uninitialised metadata for the platform's own use, aligned to 8 bytes.
    pub fn alloc_metadata(&self, bytes: usize, request: P::Request) -> Option<NonNull<u8>> {
        self.common_arena().alloc(bytes, request)
    }

    /// The size of all blocks that hold metadata.
    pub fn metadata_bytes(&self) -> usize {
        self.arenas.iter().map(|it| it.block_bytes.get()).sum()
    }

    /// The first frame that the heap cannot use.
    pub fn frame_limit(&self) -> Frame {
        self.table.end()
    }
}
