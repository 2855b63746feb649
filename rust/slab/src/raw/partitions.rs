// SPDX-License-Identifier: GPL-2.0

//! A cache's partitions: further caches of the same name, layout and owner, which share no slab.
//!
//! Each is made when it is first asked for. To whoever counts, drains or shrinks the whole cache,
//! they are parts of it.

use super::cache::OwnedCache;
use super::types::{Cache, Heap, Platform};
use core::{iter, ptr};

impl<P: Platform> Cache<P> {
    /// The partition of that `number`, if it has been made. Number 0, and any that the cache cannot
    /// have, is the cache itself.
    #[inline(always)]
    pub fn existing_partition(&self, number: usize) -> Option<&Self> {
        match self.partitions.get(number.wrapping_sub(1)) {
            // SAFETY: A partition is made before it is published, and is never freed.
            Some(link) => Some(unsafe { link.acquire()?.as_ref() }),
            None => Some(self),
        }
    }

    /// The cache itself, and then the partitions that have been made.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Self> {
        let others = (1..=self.partitions.len()).filter_map(|it| self.existing_partition(it));
        iter::once(self).chain(others)
    }

    /// Whether it is `whole`, or a partition of that.
    #[inline]
    pub(crate) fn is_part_of(&self, whole: &Self) -> bool {
        let found = whole.existing_partition(self.number.into());
        ptr::eq(self, whole) || found.is_some_and(|it| ptr::eq(self, it))
    }
}

impl<P: Platform> Heap<P> {
    /// [`Cache::existing_partition`], which is made if need be and there is memory.
    #[inline]
    pub fn partition<'a>(
        &self,
        whole: &'a Cache<P>,
        number: usize,
        request: P::Request,
    ) -> Option<&'a Cache<P>> {
        (whole.existing_partition(number)).or_else(|| self.make_partition(whole, number, request))
    }

    #[cold]
    fn make_partition<'a>(
        &self,
        whole: &'a Cache<P>,
        number: usize,
        request: P::Request,
    ) -> Option<&'a Cache<P>> {
        let link = whole.partitions.get(number.wrapping_sub(1))?;
        let (spec, arena) = (whole.spec_of_partition(), self.common_arena());
        let new = OwnedCache::new(spec, whole.geometry, number as u8, arena, request)?;
        if !link.install(new.as_raw()) {
            // Another was first. Nobody has seen this one, so it has no slab to keep it.
            let _ = new.try_free(self);
        }
        whole.existing_partition(number)
    }
}
