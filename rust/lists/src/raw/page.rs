// SPDX-License-Identifier: GPL-2.0

//! Pages of magazines: the magazines, then their list IDs, then a header.

use crate::raw::block::{place, UnusedBlock};
use crate::raw::magazine::{
    Magazine, MagazineStack, Word, LIST_IDS, MAGAZINES_PER_PAGE, MAGAZINE_BYTES, WORD,
};
use crate::raw::platform::Platform;
use crate::slots::Slots;
use core::marker::PhantomData;
use core::mem::size_of;
use core::ptr;
use ironheap_base::{Block, Cell, PAGE_SIZE};

const HEADER: usize = LIST_IDS + MAGAZINES_PER_PAGE * WORD;

pub(crate) struct Header<P: Platform> {
    block: Block,
    /// The page's magazines that are in the depot.
    pub(crate) free: MagazineStack<P>,
    pub(crate) prev: PageCell<P>,
    pub(crate) next: PageCell<P>,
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

    /// Fills the first page of `block` with free magazines.
    pub(crate) fn new(block: UnusedBlock<P>) -> Self {
        let () = Self::HEADER_FITS;
        let page = Self(block.address(), PhantomData);
        block.zero_words(HEADER / WORD);
        let header = Header::<P> {
            block: block.into_raw(),
            free: MagazineStack::new(),
            prev: PageCell::new(),
            next: PageCell::new(),
        };
        // SAFETY: The block was unused, and the header fits its page at that aligned offset.
        unsafe { place::<P, _>(page.0 + HEADER, header) };
        for index in (0..MAGAZINES_PER_PAGE).rev() {
            // SAFETY: It is in the page, which nobody else has seen.
            let magazine = unsafe { Magazine::at(page.0 + index * MAGAZINE_BYTES) };
            magazine.set_prev_and_used(magazine, Slots::NONE);
            page.header().free.push(magazine);
        }
        page
    }

    /// # Safety
    ///
    /// Nobody can reach the page any more.
    pub(super) unsafe fn into_block(self) -> UnusedBlock<P> {
        // SAFETY: The block is read out once, since the page ends here.
        unsafe { UnusedBlock::from_raw(ptr::read(&self.header().block)) }
    }

    #[inline(always)]
    pub(crate) fn of(magazine: Magazine<P>) -> Self {
        Self(magazine.address() & !(PAGE_SIZE - 1), PhantomData)
    }

    /// Whether `address`, if it is in such a page, is that of one of its magazines.
    #[inline(always)]
    pub(super) fn is_magazine_offset(address: usize) -> bool {
        // A rotation by the alignment makes a misaligned offset huge.
        (address % PAGE_SIZE).rotate_right(MAGAZINE_BYTES.ilog2()) < MAGAZINES_PER_PAGE
    }

    pub(super) fn address(self) -> usize {
        self.0
    }

    pub(crate) fn header(&self) -> &Header<P> {
        // SAFETY: `new` put a header there, and the page is not released.
        unsafe { &*((self.0 | HEADER) as *const Header<P>) }
    }
}

/// # Invariants
///
/// It holds zero, or the address of a [`Page`].
pub(crate) struct PageCell<P: Platform>(Word<P>);

impl<P: Platform> PageCell<P> {
    pub(crate) fn new() -> Self {
        Self(Cell::new(0))
    }

    pub(crate) fn get(&self) -> Option<Page<P>> {
        let address = self.0.get();
        (address != 0).then_some(Page(address, PhantomData))
    }

    pub(crate) fn set(&self, page: Option<Page<P>>) {
        self.0.set(page.map_or(0, Page::address))
    }
}
