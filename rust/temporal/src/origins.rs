// SPDX-License-Identifier: GPL-2.0

//! Numbers that stand for the names of caches, and outlive them.

use crate::raw::machine::Machine;
use crate::raw::names::OnceName;
use crate::raw::pages::{zeroed, Guarded};
use ironheap_base::{Address, Name};

pub(crate) const ORIGIN_BITS: u32 = 10;
const NAMED: usize = (1 << ORIGIN_BITS) - 1;
const PROBES: usize = 32;

/// A hash table.
pub(crate) struct Origins<M: Machine>(&'static [OnceName<M>]);

impl<M: Machine> Origins<M> {
    pub(crate) fn new(request: M::Request) -> Option<Self> {
        zeroed::<Guarded<M>, _>(NAMED, request).map(Self)
    }

    /// If the table is full, the number has no name.
    #[inline]
    pub(crate) fn find_or_add(&self, name: Name) -> usize {
        let first = name.digest();
        let mut probes = (0..PROBES).map(|probe| first.wrapping_add(probe) % NAMED);
        let is_ours = |place: &OnceName<M>| {
            place.fill(name);
            place.get() == Some(name)
        };
        (probes.find(|&origin| self.0.get(origin).is_some_and(is_ours))).unwrap_or(NAMED)
    }

    pub(crate) fn address(&self) -> Address {
        Address(self.0.as_ptr() as usize)
    }

    pub(crate) fn name(&self, origin: usize) -> Option<Name> {
        self.0.get(origin)?.get()
    }
}
