// SPDX-License-Identifier: GPL-2.0

//! The frees of objects that KFENCE has sampled, which lie in its pool and in no slab.

use ironheap_base::Address;

/// What KFENCE knows of the last object in one of its pages. `C` stands for a cache.
#[derive(Clone, Copy, Debug)]
pub struct Sampled<C> {
    /// `None` if the page has never had an object.
    pub cache: Option<C>,
    /// Where the object starts.
    pub start: Address,
    /// Its size.
    pub size: usize,
    /// Whether KFENCE takes it for live.
    pub is_allocated: bool,
    /// A free has been found valid. KFENCE learns of that only after the kernel's hooks.
    pub is_being_freed: bool,
    /// A memory cgroup is charged for it.
    pub is_charged: bool,
    /// Its cache has `SLAB_TYPESAFE_BY_RCU`.
    pub typesafe_by_rcu: bool,
}

/// What becomes of a free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The hooks run, and KFENCE frees the object.
    Valid,
    /// KFENCE refuses and reports it, as it also knows who allocated and first freed the object.
    ForKfence,
    /// KFENCE would accept it, or act before it checks, and so must not see it.
    Refused,
}

/// Why a free of a sampled object is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampledMistake<C> {
    /// The object is free, or another free is under way.
    DoubleFree,
    /// The address is this far into the object.
    InteriorFree(usize),
    /// The caller named this cache, which is not the object's.
    WrongCache(C),
}

impl<C: Copy + PartialEq> Sampled<C> {
    /// Judges a free of `address`, to `expected` if the caller has named a cache.
    pub fn judge(&self, address: Address, expected: Option<C>) -> Verdict {
        if !self.is_live_at(address) {
            return match self.is_charged || self.typesafe_by_rcu {
                true => Verdict::Refused,
                false => Verdict::ForKfence,
            };
        }
        match self.is_being_freed || self.other_than(expected).is_some() {
            true => Verdict::Refused,
            false => Verdict::Valid,
        }
    }

    /// Explains [`Verdict::Refused`], and names the object's cache. `None` if `address` is outside
    /// the object.
    pub fn explain(&self, address: Address, expected: Option<C>) -> Option<(SampledMistake<C>, C)> {
        let wrong_cache = self
            .other_than(expected)
            .filter(|_| self.is_live_at(address));
        let mistake = match (wrong_cache, address.offset_from(self.start)) {
            (Some(named), _) => SampledMistake::WrongCache(named),
            (None, offset) if offset >= self.size => return None,
            (None, 0) => SampledMistake::DoubleFree,
            (None, offset) => SampledMistake::InteriorFree(offset),
        };
        Some((mistake, self.cache?))
    }

    fn is_live_at(&self, address: Address) -> bool {
        self.cache.is_some() && self.is_allocated && address == self.start
    }

    fn other_than(&self, expected: Option<C>) -> Option<C> {
        expected.filter(|_| expected != self.cache)
    }
}
