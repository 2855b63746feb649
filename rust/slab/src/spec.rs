// SPDX-License-Identifier: GPL-2.0

//! What a new heap or cache should be.

use crate::policy::{Bounds, Policy, Reuse};
use core::ops::Range;
use ironheap_base::Name;

/// What a new heap should be.
#[derive(Clone, Copy, Debug)]
pub struct HeapSpec {
    /// How many page frames there can ever be. A block beyond them is given back unused.
    pub frames: usize,
    /// How many pages [`crate::Platform::alias_page`] can name.
    pub alias_pages: usize,
    /// The largest order of a slab whose objects would fit a smaller one.
    pub max_slab_order: u8,
    /// What reports call the cache of a large object.
    pub large_name: Name,
    /// Whether large objects are guarded and under [`Reuse::Scanned`].
    pub scan_large: bool,
    /// Whether they have [`Bounds::has_canaries`].
    pub large_canaries: bool,
}

impl HeapSpec {
    /// The cache that stands for large objects. It has no owner.
    pub(crate) fn large_cache<Owner>(&self) -> CacheSpec<Option<Owner>> {
        CacheSpec {
            name: self.large_name,
            size: 0,
            align: 0,
            usercopy_region: 0..0,
            policy: Policy {
                reuse: if self.scan_large {
                    Reuse::Scanned
                } else {
                    Reuse::Immediate
                },
                is_guarded: self.scan_large,
                watch_frees: true,
                bounds: self.large_canaries.then_some(Bounds {
                    has_canaries: true,
                    takes_any_size: true,
                    partitions: 0,
                }),
                ..Policy::default()
            },
            owner: None,
        }
    }
}

/// What a new cache should be.
#[derive(Clone, Debug)]
pub struct CacheSpec<Owner> {
    /// The name in reports.
    pub name: Name,
    /// The size of an object.
    pub size: usize,
    /// Its alignment.
    pub align: usize,
    /// The bytes of an object that may be copied to and from user space.
    pub usercopy_region: Range<usize>,
    /// What is special about the cache.
    pub policy: Policy,
    /// What the platform wants to know of it.
    pub owner: Owner,
}

impl<Owner> CacheSpec<Owner> {
    /// The same cache, for a platform that knows something else of it.
    pub fn with_owner<New>(self, owner: New) -> CacheSpec<New> {
        CacheSpec {
            name: self.name,
            size: self.size,
            align: self.align,
            usercopy_region: self.usercopy_region,
            policy: self.policy,
            owner,
        }
    }
}
