// SPDX-License-Identifier: GPL-2.0

//! Which pages hold magazines: a bit for each page, in leaves that are made when first needed and
//! never freed. Reading takes no lock.

use crate::magazine::{Magazine, Word, WORD};
use crate::page::{zero_words, Page};
use crate::Platform;
use core::marker::PhantomData;
use ironheap_base::{Block, PAGE_SHIFT};

// loom tracks every word, so its leaves are small.
const LEAF_WORDS: usize = if cfg!(loom) { 1 } else { 512 };
const WORD_PAGES: usize = usize::BITS as usize;
const LEAF_PAGES: usize = LEAF_WORDS * WORD_PAGES;

/// # Invariants
///
/// - `root` is the address of `leaves` words. Each is zero or the address of a leaf.
/// - A page's bit is set only between [`Page::new`] and the start of the grace period that comes
///   before its release.
pub(crate) struct Registry<P> {
    /// Where page 0 would be. Counting from here, no other address has a page's number.
    origin: usize,
    root: usize,
    leaves: usize,
    platform: PhantomData<fn() -> P>,
}

impl<P: Platform> Registry<P> {
    pub(crate) fn new(request: P::Request) -> Option<Self> {
        let leaves = P::page_limit().0.div_ceil(LEAF_PAGES);
        let root = P::get_pages(Block::order_for(leaves * WORD)?, request)?.base;
        // SAFETY: The block is ours for good.
        unsafe { zero_words::<P>(root.0, leaves) };
        Some(Self {
            origin: root.0.wrapping_sub(P::page_number(root).0 << PAGE_SHIFT),
            root: root.0,
            leaves,
            platform: PhantomData,
        })
    }

    /// The magazine at `address`. It may be used for as long as `_pin` is held.
    #[inline(always)]
    pub(crate) fn magazine_at(&self, address: usize, _pin: &P::Pin) -> Option<Magazine<P>> {
        let number = self.number(address);
        if self.bits(number)?.acquire() >> (number % WORD_PAGES) & 1 == 0 {
            return None;
        }
        // SAFETY: By the type's invariants, the page outlasts the pin.
        Page::<P>::is_magazine_offset(address).then(|| unsafe { Magazine::at(address) })
    }

    /// Makes room for the page at `address`.
    pub(crate) fn prepare(&self, address: usize, request: P::Request) -> Option<()> {
        let leaf = self.leaf(self.number(address))?;
        if leaf.acquire() == 0 {
            let block = P::get_pages(0, request)?;
            // SAFETY: The block is ours. If another CPU was first, nobody has seen it.
            unsafe {
                zero_words::<P>(block.base.0, LEAF_WORDS);
                if !leaf.compare_and_swap(0, block.base.0) {
                    P::put_pages(block);
                }
            }
        }
        Some(())
    }

    /// Enters or strikes out a page that was prepared. The caller has locked the depot.
    pub(crate) fn set(&self, page: Page<P>, registered: bool) {
        let number = self.number(page.address());
        if let Some(bits) = self.bits(number) {
            let bit = 1 << (number % WORD_PAGES);
            bits.publish(bits.get() & !bit | if registered { bit } else { 0 });
        }
    }

    /// The address of each page that is entered.
    pub(crate) fn pages(&self) -> impl Iterator<Item = usize> + '_ {
        let leaves = (0..self.leaves).map(|leaf| leaf * LEAF_PAGES);
        (leaves.filter(|&first| self.bits(first).is_some()))
            .flat_map(|first| (first..first + LEAF_PAGES).step_by(WORD_PAGES))
            .filter_map(|first| Some((first, self.bits(first)?.acquire())))
            .filter(|&(_, bits)| bits != 0)
            .flat_map(|(first, bits)| {
                let set = (0..WORD_PAGES).filter(move |bit| bits >> bit & 1 != 0);
                set.map(move |bit| first + bit)
            })
            .map(|number| self.origin.wrapping_add(number << PAGE_SHIFT))
    }

    #[inline(always)]
    fn number(&self, address: usize) -> usize {
        address.wrapping_sub(self.origin) >> PAGE_SHIFT
    }

    #[inline(always)]
    fn leaf(&self, number: usize) -> Option<&Word<P>> {
        let index = number / LEAF_PAGES;
        // SAFETY: By the type's invariants.
        (index < self.leaves).then(|| unsafe { &*(self.root as *const Word<P>).add(index) })
    }

    #[inline(always)]
    fn bits(&self, number: usize) -> Option<&Word<P>> {
        let leaf = self.leaf(number)?.acquire() as *const Word<P>;
        // SAFETY: By the type's invariants, and the index is in the leaf.
        (!leaf.is_null()).then(|| unsafe { &*leaf.add(number % LEAF_PAGES / WORD_PAGES) })
    }
}
