// SPDX-License-Identifier: GPL-2.0

//! The stages of a slab after its end. Each step consumes the ownership of the stage before.

use super::chunk::Chunk;
use super::queue::{Owned, Queue};
use super::types::{Ended, Heap, Platform, Retired, Slab};

pub(crate) type EndedSlab<P> = Owned<Slab<P>, Ended>;

/// Slabs on their way out, on the stack of whoever will retire them.
pub(crate) type EndedSlabs<P> = Queue<Slab<P>, Ended>;

impl<P: Platform> Heap<P> {
    /// Takes `slab` out of the table, and releases its pages unless its cache defers that.
    #[inline(always)]
    pub(crate) fn remove_from_table(&self, slab: EndedSlab<P>) -> Owned<Slab<P>, Retired> {
        let slab = slab.get();
        // SAFETY: The entries get no target. An ended slab has its pages and no slot in use, and
        // its owner is consumed here, so they are released once. That makes it a retired slab.
        unsafe {
            self.set_frames_of(&slab, None);
            if !slab.cache.policy.defer_release {
                release_pages(&slab);
            }
            Owned::new(slab)
        }
    }

    /// Frees a slab's metadata, and `with_pages` its pages.
    ///
    /// # Safety
    ///
    /// The slab left the table a grace period ago. `with_pages` says whether it still has them, and
    /// then nobody can reach them.
    pub(super) unsafe fn free_slab<Stage>(&self, slab: Owned<Slab<P>, Stage>, with_pages: bool) {
        let slab = slab.get();
        let node = slab.flags().node();
        // SAFETY: Every pin that found the slab has been dropped, and its owner is consumed here.
        // The descriptor and the extension came from its node. The cache stays until its count of
        // descriptors falls, which is therefore last.
        unsafe {
            let cache = slab.cache.meta().hold();
            if with_pages {
                release_pages(&slab);
            }
            if let Some(extension) = slab.extension() {
                P::free_extension(self, node, extension);
            }
            (self.arena(node)).free(Chunk::from_contents(slab.as_raw().cast()));
            if cache.owner.is_some() {
                cache.descriptors.update(|count| count - 1);
            }
        }
    }
}

/// # Safety
///
/// Nobody uses the slab's pages again, and they have not been released before.
unsafe fn release_pages<P: Platform>(slab: &Slab<P>) {
    // SAFETY: The block was got for this purpose, is still the slab's, and is not used again.
    unsafe { P::release(slab.cache.purpose(slab.objects), slab.block()) }
}
