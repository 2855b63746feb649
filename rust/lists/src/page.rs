// SPDX-License-Identifier: GPL-2.0

//! Pages of magazines: the magazines, then their labels, then a header.

use crate::magazine::{Magazine, Pile, Slots, Word, MAGAZINE_BYTES, WORD};
use crate::Platform;
use core::marker::PhantomData;
use core::mem::size_of;
use core::ptr::{self, NonNull};
use ironheap_base::{Block, Cell, Store, PAGE_SIZE};

/// The magazines in a page. loom tracks every word, so its pages hold few.
pub const MAGAZINES_PER_PAGE: usize = if cfg!(loom) { 8 } else { 56 };

const LABELS: usize = MAGAZINES_PER_PAGE * MAGAZINE_BYTES;
const HEADER: usize = LABELS + MAGAZINES_PER_PAGE * WORD;

struct Header<P: Platform> {
    block: Block,
    free: Pile<P>,
    prev: Word<P>,
    next: Word<P>,
}

/// Fills `count` words from `address` with zero.
///
/// # Safety
///
/// They are in a block of the platform's, and used by nobody.
pub(crate) unsafe fn zero_words<P: Platform>(address: usize, count: usize) {
    for index in 0..count {
        // SAFETY: The caller vouches for the words.
        unsafe { place::<P, Word<P>>(address + index * WORD, Cell::new(0)) };
    }
}

/// # Safety
///
/// `address` is aligned for a `T`, has room for one in a block of the platform's, and is unused.
pub(crate) unsafe fn place<P: Platform, T>(address: usize, value: T) {
    // SAFETY: The caller vouches for the place.
    unsafe { P::Store::initialize(NonNull::new_unchecked(address as *mut T), value) }
}

/// # Invariants
///
/// It is the address of a page that [`Page::new`] laid out, and that is not yet released.
pub(crate) struct Page<P>(usize, PhantomData<P>);

impl<P> Clone for Page<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Page<P> {}

impl<P: Platform> Page<P> {
    const HEADER_FITS: () = assert!(HEADER + size_of::<Header<P>>() <= PAGE_SIZE);

    /// Fills one page from the platform with free magazines.
    pub(crate) fn new(block: Block) -> Self {
        let () = Self::HEADER_FITS;
        let page = Self(block.base.0, PhantomData);
        let header = Header::<P> {
            block,
            free: Pile::new(),
            prev: Cell::new(0),
            next: Cell::new(0),
        };
        // SAFETY: Whoever holds a block owns its page.
        unsafe {
            zero_words::<P>(page.0, HEADER / WORD);
            place::<P, _>(page.0 + HEADER, header);
        }
        for index in (0..MAGAZINES_PER_PAGE).rev() {
            // SAFETY: It is in the page, which is ours.
            let magazine = unsafe { Magazine::at(page.0 + index * MAGAZINE_BYTES) };
            magazine.set_prev_and_used(magazine, Slots::NONE);
            page.free().push(magazine);
        }
        page
    }

    /// Gives the page back to the platform.
    ///
    /// # Safety
    ///
    /// Nobody can reach the page any more.
    pub(crate) unsafe fn release(self) {
        // SAFETY: The block is read out once, since the page ends here.
        unsafe { P::put_pages(ptr::read(&self.header().block)) }
    }

    #[inline(always)]
    pub(crate) fn of(magazine: Magazine<P>) -> Self {
        Self(magazine.address() & !(PAGE_SIZE - 1), PhantomData)
    }

    /// Whether `address`, if it is in such a page, is that of one of its magazines.
    #[inline(always)]
    pub(crate) fn is_magazine_offset(address: usize) -> bool {
        // A rotation by the alignment makes a misaligned offset huge.
        (address % PAGE_SIZE).rotate_right(MAGAZINE_BYTES.ilog2()) < MAGAZINES_PER_PAGE
    }

    pub(crate) fn address(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub(crate) fn label_of(&self, magazine: Magazine<P>) -> &Word<P> {
        let index = magazine.address() % PAGE_SIZE / MAGAZINE_BYTES;
        // SAFETY: By the type's invariants. Each magazine has a label.
        unsafe { &*((self.0 | (LABELS + index * WORD)) as *const Word<P>) }
    }

    /// Its magazines that are in the depot.
    pub(crate) fn free(&self) -> &Pile<P> {
        &self.header().free
    }

    fn header(&self) -> &Header<P> {
        // SAFETY: By the type's invariants.
        unsafe { &*((self.0 | HEADER) as *const Header<P>) }
    }
}

/// Pages chained through their headers. A page is on one shelf at most.
pub(crate) struct Shelf<P: Platform>(Word<P>);

impl<P: Platform> Shelf<P> {
    pub(crate) fn new() -> Self {
        Self(Cell::new(0))
    }

    fn page_in(word: &Word<P>) -> Option<Page<P>> {
        let address = word.get();
        (address != 0).then_some(Page(address, PhantomData))
    }

    pub(crate) fn first(&self) -> Option<Page<P>> {
        Self::page_in(&self.0)
    }

    pub(crate) fn push(&self, page: Page<P>) {
        page.header().prev.set(0);
        page.header().next.set(self.0.get());
        if let Some(next) = self.first() {
            next.header().prev.set(page.0);
        }
        self.0.set(page.0);
    }

    /// Takes out `page`, which is on this shelf.
    pub(crate) fn remove(&self, page: Page<P>) {
        let Header { prev, next, .. } = page.header();
        match Self::page_in(prev) {
            Some(before) => before.header().next.set(next.get()),
            None => self.0.set(next.get()),
        }
        if let Some(after) = Self::page_in(next) {
            after.header().prev.set(prev.get());
        }
    }

    pub(crate) fn pop(&self) -> Option<Page<P>> {
        let page = self.first()?;
        self.remove(page);
        Some(page)
    }

    /// Moves every page to `empty`.
    pub(crate) fn move_to(&self, empty: &Self) {
        empty.0.set(self.0.get());
        self.0.set(0);
    }
}
