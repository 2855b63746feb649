// SPDX-License-Identifier: GPL-2.0

//! What can be asked of a cache: objects of one size, and the policy for them.

use crate::geometry::Geometry;
use crate::policy::{Debugging, Reuse};
use crate::raw::types::{Cache, Platform};
use ironheap_base::Name;

impl<P: Platform> Cache<P> {
    /// The name in reports.
    pub fn name(&self) -> Name {
        self.name
    }

    /// How objects lie in slabs.
    #[inline(always)]
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// When its slots are used again.
    pub fn reuse(&self) -> Reuse {
        self.policy.reuse
    }

    /// Whether it has [`crate::Policy::is_guarded`].
    #[inline(always)]
    pub fn is_guarded(&self) -> bool {
        P::GUARDS && self.policy.is_guarded
    }

    /// Whether it has [`crate::Policy::bounds`].
    #[inline(always)]
    pub fn is_bounded(&self) -> bool {
        P::BOUNDS && self.choices != 0
    }

    /// Whether its objects can have a canary.
    #[inline(always)]
    pub fn has_canaries(&self) -> bool {
        P::BOUNDS && self.canaries
    }

    /// Whether each slot has a word for who allocated its object.
    #[inline(always)]
    pub(crate) fn keeps_callers(&self) -> bool {
        self.is_guarded() || self.has_canaries()
    }

    /// Whether its objects need no clearing, as they are handed out or freed.
    #[inline(always)]
    pub fn gives_zeros(&self) -> bool {
        self.is_guarded() && !self.policy.debugging.poison
    }

    /// The checks that it was asked for and can have.
    pub fn debugging(&self) -> Debugging {
        self.policy.debugging
    }

    /// How much of a slot its holder may use.
    pub fn usable_size(&self) -> usize {
        if self.is_debugged {
            self.object_size
        } else {
            self.geometry.stride()
        }
    }

    /// What the platform knows of the cache. The one that stands for large objects has nothing.
    #[inline(always)]
    pub fn owner(&self) -> Option<&P::Owner> {
        self.owner.as_ref()
    }

    /// Whether `length` bytes from `offset` in an object may be copied to or from user space.
    #[inline(always)]
    pub fn allows_user_copy(&self, offset: usize, length: usize) -> bool {
        let space = self.usercopy_region.end.checked_sub(offset);
        offset >= self.usercopy_region.start && space.is_some_and(|space| length <= space)
    }
}
