// SPDX-License-Identifier: GPL-2.0

//! The end of slots and slabs under [`crate::Reuse::Scanned`].
//!
//! A freed slot is dead. A slab whose slots are all dead waits in the quarantine of the CPU that
//! made it, where a second free is still told apart, until a *rotation* has closed its address. It
//! can then wait for one more as a *spare*. Its cache takes that before it asks for pages, and so
//! needs neither those nor metadata, and checks for zeros where it would have had to write them.

use crate::debug::track::History;
use crate::raw::types::{Platform, SlabRef};
use ironheap_base::{Block, Name};

/// What a rotation does with the pages of the slabs that it closes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pages {
    /// They stay as spares.
    Keep,
    /// They go back to the platform.
    Release,
}

/// A slab whose address is to be closed.
pub struct DeadSlab<'a, P: Platform>(pub(crate) SlabRef<'a, P>);

impl<P: Platform> DeadSlab<'_, P> {
    /// Its pages, at that address.
    #[inline(always)]
    pub fn block(&self) -> Block {
        self.0.block()
    }

    /// The name of its cache.
    #[inline(always)]
    pub fn name(&self) -> Name {
        self.0.cache.name
    }

    /// The size of each slot.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.0.slot_bytes()
    }

    /// How many there are.
    #[inline(always)]
    pub fn slots(&self) -> usize {
        self.0.objects.into()
    }

    /// Whether [`DeadSlab::life_of`] gives [`crate::Track::stack`]s, and not [`crate::Caller`]s.
    #[inline(always)]
    pub fn has_stacks(&self) -> bool {
        self.0.cache.policy.debugging.store_user
    }

    /// Who allocated the last object in a slot, and in the upper half who freed it. Zero is nobody.
    #[inline(always)]
    pub fn life_of(&self, index: usize) -> u64 {
        let Some(slot) = self.0.slot_at(index) else {
            return 0;
        };
        match self.has_stacks() {
            true => stacks_in(slot.history()),
            false => slot.packed_callers(),
        }
    }
}

fn stacks_in(history: History) -> u64 {
    let [allocated, freed] = [history.allocated, history.freed]
        .map(|track| track.map_or(0, |track| u64::from(track.stack.get())));
    allocated | freed << u32::BITS
}
