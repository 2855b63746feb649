// SPDX-License-Identifier: GPL-2.0

//! The one word that an object holds.

use crate::raw::tag::reservation_in;
use crate::reservation::Reservation;
use ironheap_base::{Cell, PlainStore};

/// An entry or a head. It may be overwritten at any time, so each use reads it once and checks it.
///
/// An entry on a list holds the address of its slot, and a head with entries that of its first
/// magazine. Otherwise the word is the link's own address plus a [`Reservation`], so that neither
/// zero nor a copy of another link passes for an *idle* one, which is on no list.
#[repr(transparent)]
pub struct Link(Cell<usize, PlainStore>);

impl Link {
    /// A link that is refused until [`Link::init`] is called where it will stay.
    pub fn zeroed() -> Self {
        Self(Cell::new(0))
    }

    /// Makes it an empty head, or an entry with no list and no reservation.
    #[inline(always)]
    pub fn init(&self) {
        self.set_idle(Reservation::None)
    }

    /// What the entry has reserved, unless it is on a list or damaged.
    #[inline(always)]
    pub fn idle(&self) -> Option<Reservation> {
        reservation_in(self.word(), self.address())
    }

    /// Reads the word.
    #[inline(always)]
    pub fn word(&self) -> usize {
        self.0.acquire()
    }

    /// Writes the word. Outside this crate, that is the mistake which lists defend against.
    #[inline(always)]
    pub fn set_word(&self, word: usize) {
        self.0.publish(word)
    }

    /// Where the link is.
    #[inline(always)]
    pub fn address(&self) -> usize {
        self as *const Self as usize
    }

    #[inline(always)]
    pub(crate) fn tagged(&self, reservation: Reservation) -> usize {
        self.address().wrapping_add(reservation as usize)
    }

    #[inline(always)]
    pub(crate) fn set_idle(&self, reservation: Reservation) {
        self.set_word(self.tagged(reservation))
    }
}
