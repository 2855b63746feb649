// SPDX-License-Identifier: GPL-2.0

//! The one word that an object holds.

use ironheap_base::{Cell, PlainStore};

/// What an entry has reserved. All entries of a list have the same kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)]
pub enum Room {
    /// Nothing.
    None = 1,
    /// Room for one insertion, which uses it up.
    Once = 3,
    /// Room for any number of insertions and moves, until it is released.
    Kept = 5,
    /// Room for one insertion into a list that is walked under RCU.
    Rcu = 7,
}

impl Room {
    /// The room that `word` stands for, if it is `address` with a tag added.
    #[inline(always)]
    pub(crate) fn tagged(word: usize, address: usize) -> Option<Self> {
        let tag = word.wrapping_sub(address);
        // SAFETY: The numbers that pass are 1, 3, 5 and 7.
        (tag | 6 == 7).then(|| unsafe { core::mem::transmute::<usize, Self>(tag) })
    }

    /// The most magazines that one insertion takes.
    #[inline(always)]
    pub(crate) fn credits(self) -> usize {
        match self {
            Self::None => 0,
            Self::Once | Self::Kept => 1,
            Self::Rcu => 2,
        }
    }

    /// What an entry has once it is deleted from a list of this kind.
    #[inline(always)]
    pub(crate) fn after_deletion(self) -> Self {
        match self {
            Self::Kept => Self::Kept,
            _ => Self::None,
        }
    }
}

/// An entry or a head. It may be overwritten at any time, so each use reads it once and checks it.
///
/// An entry on a list holds the address of its slot, and a head with entries that of its first
/// magazine. Otherwise the word is the link's own address plus a [`Room`], so that neither zero nor
/// a copy of another link passes for an idle one.
#[repr(transparent)]
pub struct Link(Cell<usize, PlainStore>);

impl Link {
    /// A link that is refused until [`Link::init`] is called where it will stay.
    pub fn zeroed() -> Self {
        Self(Cell::new(0))
    }

    /// Makes it an empty head, or an entry with no list and no room.
    #[inline(always)]
    pub fn init(&self) {
        self.set_idle(Room::None)
    }

    /// What the entry has reserved, unless it is on a list or damaged.
    #[inline(always)]
    pub fn idle(&self) -> Option<Room> {
        Room::tagged(self.word(), self.address())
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
    pub(crate) fn tagged(&self, room: Room) -> usize {
        self.address().wrapping_add(room as usize)
    }

    #[inline(always)]
    pub(crate) fn set_idle(&self, room: Room) {
        self.set_word(self.tagged(room))
    }

    /// # Safety
    ///
    /// There is a link at `address` throughout `'a`.
    #[inline(always)]
    pub(crate) unsafe fn at<'a>(address: usize) -> &'a Self {
        // SAFETY: The caller vouches for it.
        unsafe { &*(address as *const Self) }
    }
}
