// SPDX-License-Identifier: GPL-2.0

//! Operations that were refused.

use crate::link::Link;
use ironheap_base::{Address, Kind, Mistake};

const BAD_REFERENCE: Kind = Kind {
    counter: c"bad_list_reference",
    text: "bad list reference",
};

const DOUBLE_ADD: Kind = Kind {
    counter: c"double_list_add",
    text: "double list add",
};

const DOUBLE_DELETE: Kind = Kind {
    counter: c"double_list_delete",
    text: "double list delete",
};

/// What was wrong with a [`Link`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Its word is zero.
    Zeroed,
    /// Its word leads to no magazine.
    Forged,
    /// Its word leads to a slot or a list that is another's.
    Borrowed,
    /// Its word leads to an empty slot or magazine.
    Stale,
    /// It is on another list than the one named.
    WrongList,
    /// It is being added, and is on a list.
    DoubleAdd,
    /// It is being deleted, and is on none.
    DoubleDelete,
    /// It stands for a place in a list, and is on none.
    NotListed,
    /// It is being given up, and is on a list.
    StillListed,
    /// It has reserved nothing.
    NoReservation,
    /// Its kind of reservation is not the one that the list or the operation needs.
    WrongReservation,
}

/// An operation that changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Why.
    pub fault: Fault,
    /// The entry or head at fault.
    pub link: Address,
}

impl Fault {
    #[inline(always)]
    pub(crate) fn at(self, link: &Link) -> Refusal {
        Refusal {
            fault: self,
            link: Address(link.address()),
        }
    }

    /// The fault as a report names it.
    #[inline]
    pub fn mistake(self) -> Mistake {
        let other = |kind, reason| Mistake::Other { kind, reason };
        let reason = match self {
            Self::DoubleAdd => return other(&DOUBLE_ADD, None),
            Self::DoubleDelete => return other(&DOUBLE_DELETE, None),
            Self::Zeroed => "it is zero",
            Self::Forged => "it leads to no magazine",
            Self::Borrowed => "it is another's",
            Self::Stale => "it is stale",
            Self::WrongList => "the entry is on another list",
            Self::NotListed => "the entry is on no list",
            Self::StillListed => "the entry is still on a list",
            Self::NoReservation => "no room is reserved",
            Self::WrongReservation => "the wrong kind of room is reserved",
        };
        other(&BAD_REFERENCE, Some(reason))
    }
}
