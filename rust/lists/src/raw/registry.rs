// SPDX-License-Identifier: GPL-2.0

//! Which pages hold magazines: a bit for each page, in leaves that are made when first needed and
//! never freed. Reading takes no lock.

use crate::raw::access::GracePeriod;
use crate::raw::block::UnusedBlock;
use crate::raw::magazine::{Magazine, Word, WORD};
use crate::raw::page::{Page, PageCell};
use crate::raw::platform::Platform;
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
        let root = UnusedBlock::<P>::get(Block::order_for(leaves * WORD)?, request)?;
        root.zero_words(leaves);
        let root = root.into_raw().base;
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
        // SAFETY: The page's bit is set, so a grace period, which outlasts the pin, comes before
        // its release.
        Page::<P>::is_magazine_offset(address).then(|| unsafe { Magazine::at(address) })
    }

    /// Makes the leaf for the page at `address`.
    pub(crate) fn prepare(&self, address: usize, request: P::Request) -> Option<()> {
        let leaf = self.leaf(self.number(address))?;
        if leaf.acquire() == 0 {
            let block = UnusedBlock::<P>::get(0, request)?;
            block.zero_words(LEAF_WORDS);
            if !leaf.compare_and_swap(0, block.address()) {
                block.release();
            }
        }
        Some(())
    }

    /// Enters a page that was prepared. The caller has locked the depot.
    pub(crate) fn insert(&self, page: Page<P>) {
        self.set(page, true)
    }

    fn set(&self, page: Page<P>, registered: bool) {
        let number = self.number(page.address());
        if let Some(bits) = self.bits(number) {
            let bit = 1 << (number % WORD_PAGES);
            bits.publish(bits.get() & !bit | if registered { bit } else { 0 });
        }
    }

    #[inline(always)]
    fn number(&self, address: usize) -> usize {
        address.wrapping_sub(self.origin) >> PAGE_SHIFT
    }

    #[inline(always)]
    fn leaf(&self, number: usize) -> Option<&Word<P>> {
        let index = number / LEAF_PAGES;
        // SAFETY: The root has `leaves` words, and is never freed.
        (index < self.leaves).then(|| unsafe { &*(self.root as *const Word<P>).add(index) })
    }

    #[inline(always)]
    fn bits(&self, number: usize) -> Option<&Word<P>> {
        let leaf = self.leaf(number)?.acquire() as *const Word<P>;
        // SAFETY: A leaf has a word for each `WORD_PAGES` of its pages, and is never freed.
        (!leaf.is_null()).then(|| unsafe { &*leaf.add(number % LEAF_PAGES / WORD_PAGES) })
    }
}

/// Pages that a check of a forged reference may still be reading.
///
/// # Invariants
///
/// None of them is in the registry. They are chained through `next` in their headers.
pub(crate) struct RetiredPages<P: Platform>(PageCell<P>);

impl<P: Platform> RetiredPages<P> {
    pub(crate) fn new() -> Self {
        Self(PageCell::new())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    /// Takes over a page whose magazines are all free. The caller has locked the depot.
    pub(crate) fn push(&self, page: Page<P>, registry: &Registry<P>) {
        registry.set(page, false);
        page.header().next.set(self.0.get());
        self.0.set(Some(page));
    }

    /// Takes out a page, after a grace period that began since the last was added.
    pub(crate) fn pop(&self, _ended: &GracePeriod) -> Option<UnusedBlock<P>> {
        let page = self.0.get()?;
        self.0.set(page.header().next.get());
        // SAFETY: It left the registry before the grace period, and has now left this chain.
        Some(unsafe { page.into_block() })
    }

    /// Moves every page to `empty`.
    pub(crate) fn move_to(&self, empty: &Self) {
        empty.0.set(self.0.get());
        self.0.set(None);
    }
}
