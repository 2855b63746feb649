// SPDX-License-Identifier: GPL-2.0

//! The kinds of reservation.

/// What an entry has reserved. All entries of a list have the same kind.
///
/// The discriminant is the *tag* that a word adds to an address to stand for the kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)]
pub enum Reservation {
    /// Nothing.
    None = 1,
    /// Space for one insertion, which uses it up.
    Once = 3,
    /// Space for any number of insertions and moves, until it is released.
    Reusable = 5,
    /// Space for one insertion into a list that is walked under RCU.
    Rcu = 7,
}

impl Reservation {
    /// The most magazines that one insertion takes.
    #[inline(always)]
    pub(crate) fn credits(self) -> usize {
        match self {
            Self::None => 0,
            Self::Once | Self::Reusable => 1,
            Self::Rcu => 2,
        }
    }

    /// What an entry has once it is deleted from a list of this kind.
    #[inline(always)]
    pub(crate) fn after_deletion(self) -> Self {
        match self {
            Self::Reusable => Self::Reusable,
            _ => Self::None,
        }
    }
}
