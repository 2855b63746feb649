// SPDX-License-Identifier: GPL-2.0

//! The two bytes that a slab's map holds for each slot.

/// Who has a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotState {
    /// It is on its slab's free list.
    Free,
    /// It is in a CPU's sheaf, or on its way to or from one.
    Cached,
    /// It has been handed out.
    Live,
    /// It has been freed, and its cache's policy keeps it from being used again.
    Dead,
}

/// A map entry: the state, whether the slot has ever been handed out, and an index.
///
/// A free slot has the index of the next free one. A cached or dead slot has its own, from which
/// its descriptor can be found without the table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct MapEntry(pub(crate) u16);

const INDEX: u16 = 0x0fff;
const STATE: u16 = 0x3000;
const FRESH: u16 = 0x4000;
const CANDIDATE: u16 = 0x8000;

// Zero, so that the entry that a free writes is the index that it has just computed.
const CACHED: u16 = 0x0000;
const FREE: u16 = 0x1000;
const DEAD: u16 = 0x2000;

impl MapEntry {
    /// The index that ends a free list. Every slot's is lower.
    pub(crate) const END: u16 = INDEX;

    pub(crate) const LIVE: Self = Self(STATE);

    /// A live slot of a debugged cache, which the fast paths therefore do not free.
    pub(crate) const LIVE_DEBUGGED: Self = Self(STATE | 1);

    /// A live slot that is never to be freed.
    pub(crate) const LEAKED: Self = Self(STATE | 2);

    /// A live slot whose free has been refused for its canary, which has yet to be reported.
    pub(crate) const OVERFLOWED: Self = Self(STATE | 3);

    /// A free slot of a new slab.
    #[inline(always)]
    pub(crate) const fn fresh(next: u16) -> Self {
        Self(FRESH | FREE | next)
    }

    /// A slot that has just been freed.
    #[inline(always)]
    pub(crate) const fn freed(index: u16) -> Self {
        Self(CACHED | index)
    }

    #[inline(always)]
    pub(crate) const fn dead(index: u16) -> Self {
        Self(DEAD | index)
    }

    /// A slot that was dead before a scan, and to which that has found no pointer so far.
    #[inline(always)]
    pub(crate) const fn candidate(index: u16) -> Self {
        Self(CANDIDATE | DEAD | index)
    }

    #[inline(always)]
    pub(crate) const fn into_cached(self, index: u16) -> Self {
        Self(self.0 & FRESH | CACHED | index)
    }

    #[inline(always)]
    pub(crate) const fn into_free(self, next: u16) -> Self {
        Self(self.0 & FRESH | FREE | next)
    }

    #[inline(always)]
    pub(crate) const fn index(self) -> u16 {
        self.0 & INDEX
    }

    /// Whether the slot is live, and can be freed.
    #[inline(always)]
    pub(crate) fn is_in_use(self) -> bool {
        self == Self::LIVE || self == Self::LIVE_DEBUGGED
    }

    /// Whether the slot has never been handed out.
    pub(crate) const fn is_fresh(self) -> bool {
        self.0 & FRESH != 0
    }

    #[inline(always)]
    pub(crate) const fn state(self) -> SlotState {
        match self.0 & STATE {
            CACHED => SlotState::Cached,
            FREE => SlotState::Free,
            DEAD => SlotState::Dead,
            _ => SlotState::Live,
        }
    }
}
