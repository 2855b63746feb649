// SPDX-License-Identifier: GPL-2.0

//! Positions within a magazine.

/// The entries that a magazine holds.
pub const SLOTS: usize = 6;

/// One end of a list, or the direction towards it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Where the first entry is.
    Front,
    /// Where the last entry is.
    Back,
}

/// A set of a magazine's slots, a bit for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Slots(usize);

impl Slots {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self((1 << SLOTS) - 1);

    /// The set in the low bits of `word`.
    #[inline(always)]
    pub(crate) fn from_bits(word: usize) -> Self {
        Self(word & Self::ALL.0)
    }

    #[inline(always)]
    pub(crate) fn bits(self) -> usize {
        self.0
    }

    /// The slots before `index`.
    #[inline(always)]
    pub(crate) fn up_to(index: usize) -> Self {
        Self((1usize << (index & 7)).wrapping_sub(1))
    }

    #[inline(always)]
    pub(crate) fn with(self, index: usize) -> Self {
        Self(self.0 | 1 << (index & 7))
    }

    #[inline(always)]
    pub(crate) fn without(self, index: usize) -> Self {
        Self(self.0 & !(1 << (index & 7)))
    }

    #[inline(always)]
    pub(crate) fn before(self, index: usize) -> Self {
        Self(self.0 & Self::up_to(index).0)
    }

    #[inline(always)]
    pub(crate) fn starting_at(self, index: usize) -> Self {
        Self(self.0 & !Self::up_to(index).0)
    }

    #[inline(always)]
    pub(crate) fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The lowest index, or [`SLOTS`] if there is none.
    #[inline(always)]
    pub(crate) fn start(self) -> usize {
        (self.0 | 1 << SLOTS).trailing_zeros() as usize
    }

    /// One more than the highest index, or 0 if there is none.
    #[inline(always)]
    pub(crate) fn end(self) -> usize {
        (self.0 << 1 | 1).ilog2() as usize
    }

    #[inline(always)]
    pub(crate) fn indices(self) -> impl Iterator<Item = usize> {
        (0..SLOTS).filter(move |index| self.0 & 1 << index != 0)
    }
}
