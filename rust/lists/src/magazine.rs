// SPDX-License-Identifier: GPL-2.0

//! Magazines and their slots.
//!
//! `ilist.h` reads the slots and the `next` word too, and relies on their places in 64 aligned bytes.

use crate::page::Page;
use crate::Platform;
use core::marker::PhantomData;
use core::mem::size_of;
use ironheap_base::Cell;

/// The entries that a magazine holds.
pub const SLOTS: usize = 6;

pub(crate) const MAGAZINE_BYTES: usize = 64;
pub(crate) const WORD: usize = size_of::<usize>();

const PREV: usize = SLOTS;
const NEXT: usize = SLOTS + 1;

/// The bits that a magazine's address leaves free in a word.
const LOW_BITS: usize = MAGAZINE_BYTES - 1;

/// One word of the pool's own state.
pub(crate) type Word<P> = Cell<usize, <P as Platform>::Store>;

/// A set of a magazine's slots, a bit for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Slots(usize);

impl Slots {
    pub(crate) const NONE: Self = Self(0);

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

/// Six slots, a `prev` word and a `next` word, with a label kept beside them.
///
/// - A slot holds the address of an entry, or zero. Entries are in the order of their slots.
/// - `prev` holds a magazine, and in its low bits the slots in use. The first magazine of a list
///   holds the last, and one that is on no list holds itself.
/// - `next` holds the following magazine, or in the last the list's *seal*: its head's address plus
///   its [`crate::Room`]. A seal is odd.
///
/// # Invariants
///
/// It is the address of a magazine whose page is not released while the value is used: the
/// magazine is on a list that the user has locked, or is the user's own, or the user is pinned or
/// reads under RCU.
pub(crate) struct Magazine<P>(usize, PhantomData<P>);

impl<P> Clone for Magazine<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Magazine<P> {}

impl<P> PartialEq for Magazine<P> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<P: Platform> Magazine<P> {
    /// The magazine that `address` is in.
    ///
    /// # Safety
    ///
    /// It meets the type's invariants.
    #[inline(always)]
    pub(crate) unsafe fn around(address: usize) -> Self {
        Self(address & !LOW_BITS, PhantomData)
    }

    /// # Safety
    ///
    /// `address` meets the type's invariants.
    #[inline(always)]
    pub(crate) unsafe fn at(address: usize) -> Self {
        Self(address, PhantomData)
    }

    /// # Safety
    ///
    /// `word` is zero or meets the type's invariants.
    #[inline(always)]
    pub(crate) unsafe fn unless_zero(word: usize) -> Option<Self> {
        (word != 0).then_some(Self(word, PhantomData))
    }

    #[inline(always)]
    pub(crate) fn address(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub(crate) fn contains(self, address: usize) -> bool {
        address & !LOW_BITS == self.0
    }

    /// The address of slot `index`, which is what its entry holds.
    #[inline(always)]
    pub(crate) fn slot_address(self, index: usize) -> usize {
        self.0.wrapping_add((index & 7) * WORD)
    }

    /// The index of the word that `address` is in.
    #[inline(always)]
    pub(crate) fn index_of(address: usize) -> usize {
        (address & LOW_BITS) / WORD
    }

    #[inline(always)]
    fn word(&self, index: usize) -> &Word<P> {
        // SAFETY: By the type's invariants, all eight words are there.
        unsafe { &*(self.slot_address(index) as *const Word<P>) }
    }

    /// The address of the entry in slot `index`, or zero.
    #[inline(always)]
    pub(crate) fn entry(self, index: usize) -> usize {
        self.word(index).acquire()
    }

    #[inline(always)]
    pub(crate) fn set_entry(self, index: usize, entry: usize) {
        self.word(index).publish(entry)
    }

    #[inline(always)]
    pub(crate) fn used(self) -> Slots {
        Slots(self.word(PREV).get() & LOW_BITS)
    }

    #[inline(always)]
    pub(crate) fn prev(self) -> Self {
        Self(self.word(PREV).get() & !LOW_BITS, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn prev_and_used(self) -> (Self, Slots) {
        let word = self.word(PREV).get();
        (Self(word & !LOW_BITS, PhantomData), Slots(word & LOW_BITS))
    }

    #[inline(always)]
    pub(crate) fn set_prev_and_used(self, prev: Self, used: Slots) {
        self.word(PREV).set(prev.0 | used.0)
    }

    #[inline(always)]
    pub(crate) fn set_used(self, used: Slots) {
        self.set_prev_and_used(self.prev(), used)
    }

    #[inline(always)]
    pub(crate) fn set_prev(self, prev: Self) {
        self.set_prev_and_used(prev, self.used())
    }

    #[inline(always)]
    pub(crate) fn next_word(self) -> usize {
        self.word(NEXT).acquire()
    }

    #[inline(always)]
    pub(crate) fn set_next_word(self, word: usize) {
        self.word(NEXT).publish(word)
    }

    /// The following magazine of its list.
    #[inline(always)]
    pub(crate) fn next(self) -> Option<Self> {
        let word = self.next_word();
        (word & 1 == 0).then_some(Self(word, PhantomData))
    }

    #[inline(always)]
    pub(crate) fn is_first(self) -> bool {
        self.prev().next().is_none()
    }

    /// Whether it is neither the first nor the last of its list.
    #[inline(always)]
    pub(crate) fn is_inner(self) -> bool {
        self.next().is_some() && !self.is_first()
    }

    /// What tells the magazines of one list from all others.
    ///
    /// Under RCU it is the head's address. Otherwise it is an odd number that stays with the
    /// magazines when they change heads, and means nothing in a list's only magazine.
    #[inline(always)]
    pub(crate) fn label(self) -> usize {
        Page::of(self).label_of(self).acquire()
    }

    #[inline(always)]
    pub(crate) fn set_label(self, label: usize) {
        Page::of(self).label_of(self).publish(label)
    }

    /// Leaves it with no entries and on no list, but for its `next` word.
    pub(crate) fn wipe(self) {
        (0..SLOTS).for_each(|index| self.set_entry(index, 0));
        self.set_prev_and_used(self, Slots::NONE);
    }
}

/// Wiped magazines, chained through their `next` words.
pub(crate) struct Pile<P: Platform> {
    top: Word<P>,
    len: Word<P>,
}

impl<P: Platform> Pile<P> {
    pub(crate) fn new() -> Self {
        Self {
            top: Cell::new(0),
            len: Cell::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len.get()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.top.get() == 0
    }

    /// Returns the new length.
    #[inline(always)]
    pub(crate) fn push(&self, magazine: Magazine<P>) -> usize {
        magazine.set_next_word(self.top.get());
        self.top.set(magazine.0);
        let len = self.len().wrapping_add(1);
        self.len.set(len);
        len
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<Magazine<P>> {
        // SAFETY: The pile owns the magazines that were pushed.
        let magazine = unsafe { Magazine::<P>::unless_zero(self.top.get()) }?;
        self.top.set(magazine.next_word());
        self.len.set(self.len().wrapping_sub(1));
        Some(magazine)
    }
}
