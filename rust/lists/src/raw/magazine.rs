// SPDX-License-Identifier: GPL-2.0

//! Magazines and their slots.
//!
//! `<linux/ilist_magazines.h>` reads the slots and the `next` word too, and relies on their places
//! in 64 aligned bytes.

use crate::link::Link;
use crate::raw::platform::Platform;
use crate::reservation::Reservation;
use crate::slots::{Slots, SLOTS};
use core::marker::PhantomData;
use core::mem::size_of;
use ironheap_base::{Cell, PAGE_SIZE};

pub(crate) const MAGAZINE_BYTES: usize = 64;
pub(crate) const WORD: usize = size_of::<usize>();

/// The magazines in a page. loom tracks every word, so its pages hold few.
pub const MAGAZINES_PER_PAGE: usize = if cfg!(loom) { 8 } else { 56 };

/// Where in a page the magazines end, and their list IDs begin.
pub(super) const LIST_IDS: usize = MAGAZINES_PER_PAGE * MAGAZINE_BYTES;

const PREV: usize = SLOTS;
const NEXT: usize = SLOTS + 1;

/// The bits that a magazine's address leaves free in a word.
const LOW_BITS: usize = MAGAZINE_BYTES - 1;

/// One word of the pool's own state.
pub(crate) type Word<P> = Cell<usize, <P as Platform>::Store>;

/// Six slots, a `prev` word and a `next` word, with a list ID elsewhere in the page.
///
/// - A slot holds the address of an entry, or zero. Entries are in the order of their slots.
/// - `prev` holds a magazine, and in its low bits the slots in use. The first magazine of a list
///   holds the last, and one that is on no list holds itself.
/// - `next` holds the following magazine, or in the last the list's *terminator*: its head's
///   address plus its [`Reservation`]. A terminator is odd.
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
    /// That is a magazine, whose page is not released while the result is used.
    #[inline(always)]
    pub(super) unsafe fn around(address: usize) -> Self {
        Self(address & !LOW_BITS, PhantomData)
    }

    /// # Safety
    ///
    /// `address` is that of a magazine, whose page is not released while the result is used.
    #[inline(always)]
    pub(super) unsafe fn at(address: usize) -> Self {
        Self(address, PhantomData)
    }

    /// # Safety
    ///
    /// `word` is zero, or as for [`Magazine::at`].
    #[inline(always)]
    unsafe fn unless_zero(word: usize) -> Option<Self> {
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

    /// Whichever of `self` and `other` contains `address`.
    #[inline(always)]
    pub(crate) fn either_around(self, other: Self, address: usize) -> Option<Self> {
        (self.contains(address) || other.contains(address))
            .then_some(Self(address & !LOW_BITS, PhantomData))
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
        // SAFETY: The magazine's page is not released, and the index is cut to its eight words.
        unsafe { &*(self.slot_address(index) as *const Word<P>) }
    }

    /// The address of the entry in slot `index`, or zero.
    #[inline(always)]
    pub(crate) fn entry(self, index: usize) -> usize {
        self.word(index).acquire()
    }

    #[inline(always)]
    pub(crate) fn set_entry(self, index: usize, entry: &Link) {
        self.word(index).publish(entry.address())
    }

    #[inline(always)]
    pub(crate) fn clear_entry(self, index: usize) {
        self.word(index).publish(0)
    }

    #[inline(always)]
    pub(crate) fn used(self) -> Slots {
        Slots::from_bits(self.word(PREV).get())
    }

    #[inline(always)]
    pub(crate) fn prev(self) -> Self {
        Self(self.word(PREV).get() & !LOW_BITS, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn prev_and_used(self) -> (Self, Slots) {
        let word = self.word(PREV).get();
        (Self(word & !LOW_BITS, PhantomData), Slots::from_bits(word))
    }

    #[inline(always)]
    pub(crate) fn set_prev_and_used(self, prev: Self, used: Slots) {
        self.word(PREV).set(prev.0 | used.bits())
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
    fn set_next_word(self, word: usize) {
        self.word(NEXT).publish(word)
    }

    #[inline(always)]
    pub(crate) fn set_next(self, next: Self) {
        self.set_next_word(next.0)
    }

    /// Makes it the last magazine of the list at `head`.
    #[inline(always)]
    pub(crate) fn terminate(self, head: &Link, reservation: Reservation) {
        self.set_next_word(head.tagged(reservation))
    }

    /// What follows it, to be given to another magazine.
    #[inline(always)]
    pub(crate) fn successor(self) -> Successor<P> {
        Successor(self.next_word(), PhantomData)
    }

    #[inline(always)]
    pub(crate) fn set_successor(self, successor: Successor<P>) {
        self.set_next_word(successor.0)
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
    pub(crate) fn list_id(self) -> usize {
        self.list_id_word().acquire()
    }

    #[inline(always)]
    pub(crate) fn set_list_id(self, list_id: usize) {
        self.list_id_word().publish(list_id)
    }

    #[inline(always)]
    fn list_id_word(&self) -> &Word<P> {
        let (page, index) = (
            self.0 & !(PAGE_SIZE - 1),
            self.0 % PAGE_SIZE / MAGAZINE_BYTES,
        );
        // SAFETY: The page is not released, and has a list ID for each of its magazines.
        unsafe { &*((page | (LIST_IDS + index * WORD)) as *const Word<P>) }
    }

    /// Leaves it with no entries and on no list, but for its `next` word.
    pub(crate) fn wipe(self) {
        (0..SLOTS).for_each(|index| self.clear_entry(index));
        self.set_prev_and_used(self, Slots::NONE);
    }
}

/// The `next` word of a magazine on a list: a magazine or a terminator.
pub(crate) struct Successor<P>(usize, PhantomData<P>);

impl<P> Successor<P> {
    #[inline(always)]
    pub(crate) fn word(&self) -> usize {
        self.0
    }
}

/// Wiped magazines, chained through their `next` words.
///
/// # Invariants
///
/// `top`, and the `next` word of each magazine in the stack, is zero or a magazine that was pushed.
pub(crate) struct MagazineStack<P: Platform> {
    top: Word<P>,
    len: Word<P>,
}

impl<P: Platform> MagazineStack<P> {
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
        // SAFETY: `top` is zero or a magazine that was pushed, which the stack owns.
        let magazine = unsafe { Magazine::<P>::unless_zero(self.top.get()) }?;
        self.top.set(magazine.next_word());
        self.len.set(self.len().wrapping_sub(1));
        Some(magazine)
    }
}

/// Magazines that readers may still be in. They are chained through their list IDs, since readers
/// follow their slots and `next` words.
///
/// # Invariants
///
/// Its word, and the list ID of each magazine in it, is zero or a magazine that was pushed.
pub(crate) struct RetiredMagazines<P: Platform>(Word<P>);

impl<P: Platform> RetiredMagazines<P> {
    pub(crate) fn new() -> Self {
        Self(Cell::new(0))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.get() == 0
    }

    pub(crate) fn push(&self, magazine: Magazine<P>) {
        magazine.set_list_id(self.0.get());
        self.0.set(magazine.0);
    }

    pub(crate) fn pop(&self) -> Option<Magazine<P>> {
        // SAFETY: The word is zero or a magazine that was pushed, which the chain owns.
        let magazine = unsafe { Magazine::<P>::unless_zero(self.0.get()) }?;
        self.0.set(magazine.list_id());
        Some(magazine)
    }

    /// Moves every magazine to `empty`.
    pub(crate) fn move_to(&self, empty: &Self) {
        empty.0.set(self.0.get());
        self.0.set(0);
    }
}
