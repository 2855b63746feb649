// SPDX-License-Identifier: GPL-2.0

//! The free magazines that all CPUs share, and those that wait for a grace period.
//!
//! A *credit* is the promise of one free magazine. The depot never has fewer free magazines than
//! there are credits, which is why an entry that holds one can always be inserted.

use crate::page_list::PageList;
use crate::raw::access::GracePeriod;
use crate::raw::block::UnusedBlock;
use crate::raw::magazine::{Magazine, RetiredMagazines, Word, MAGAZINES_PER_PAGE};
use crate::raw::page::Page;
use crate::raw::platform::Platform;
use crate::raw::registry::{Registry, RetiredPages};
use crate::slots::Slots;
use ironheap_base::Cell;

/// An unused page is released only if this many spare magazines remain.
const SPARE_TO_KEEP: usize = 2 * MAGAZINES_PER_PAGE;

/// What must wait for one grace period.
struct Retired<P: Platform> {
    magazines: RetiredMagazines<P>,
    pages: RetiredPages<P>,
}

impl<P: Platform> Retired<P> {
    fn new() -> Self {
        Self {
            magazines: RetiredMagazines::new(),
            pages: RetiredPages::new(),
        }
    }

    fn is_empty(&self) -> bool {
        self.magazines.is_empty() && self.pages.is_empty()
    }

    fn move_to(&self, empty: &Self) {
        self.magazines.move_to(&empty.magazines);
        self.pages.move_to(&empty.pages);
    }
}

/// One thing whose grace period is over.
pub(crate) enum Expired<P> {
    /// A magazine, which is free again.
    Magazine,
    /// A page, which the caller must release.
    Page(UnusedBlock<P>),
}

/// A number that changes under the depot's lock.
pub(crate) struct Count<P: Platform>(Word<P>);

impl<P: Platform> Count<P> {
    fn new() -> Self {
        Self(Cell::new(0))
    }

    pub(crate) fn get(&self) -> usize {
        self.0.get()
    }

    fn add(&self, amount: usize) {
        self.0.set(self.get().wrapping_add(amount))
    }

    /// It stops at zero, since an overwritten entry can claim a credit that it never had.
    fn subtract(&self, amount: usize) {
        self.0.set(self.get().saturating_sub(amount))
    }
}

pub(crate) struct Depot<P: Platform> {
    partly_used: PageList<P>,
    unused: PageList<P>,
    in_grace_period: Cell<u8, P::Store>,
    /// What that grace period is for.
    waiting: Retired<P>,
    waiting_next: Retired<P>,
    pub(crate) pages: Count<P>,
    pub(crate) free: Count<P>,
    pub(crate) credits: Count<P>,
    pub(crate) retired: Count<P>,
}

impl<P: Platform> Depot<P> {
    pub(crate) fn new() -> Self {
        Self {
            partly_used: PageList::new(),
            unused: PageList::new(),
            in_grace_period: Cell::new(0),
            waiting: Retired::new(),
            waiting_next: Retired::new(),
            pages: Count::new(),
            free: Count::new(),
            credits: Count::new(),
            retired: Count::new(),
        }
    }

    pub(crate) fn add_page(&self, page: Page<P>, registry: &Registry<P>) {
        registry.insert(page);
        self.unused.push(page);
        self.pages.add(1);
        self.free.add(MAGAZINES_PER_PAGE);
    }

    /// The free magazines that are promised to nobody.
    pub(crate) fn spare(&self) -> usize {
        self.free.get().saturating_sub(self.credits.get())
    }

    /// Issues up to `wanted` credits, and says how many.
    pub(crate) fn issue(&self, wanted: usize) -> usize {
        let issued = wanted.min(self.spare());
        self.credits.add(issued);
        issued
    }

    pub(crate) fn cancel(&self, credits: usize) {
        self.credits.subtract(credits)
    }

    /// Takes a magazine that is promised to nobody.
    pub(crate) fn take_spare(&self) -> Option<Magazine<P>> {
        if self.spare() == 0 {
            return None;
        }
        let page = self.partly_used.first().or_else(|| {
            let page = self.unused.pop()?;
            self.partly_used.push(page);
            Some(page)
        })?;
        let magazine = page.header().free.pop()?;
        if page.header().free.is_empty() {
            self.partly_used.remove(page);
        }
        self.free.subtract(1);
        Some(magazine)
    }

    /// Takes back a wiped magazine.
    pub(crate) fn put(&self, magazine: Magazine<P>) {
        let page = Page::of(magazine);
        match page.header().free.push(magazine) {
            1 => self.partly_used.push(page),
            MAGAZINES_PER_PAGE => {
                self.partly_used.remove(page);
                self.unused.push(page);
            }
            _ => {}
        }
        self.free.add(1);
    }

    /// Takes back a magazine that readers may still be in. It loses its list ID at once, so that
    /// no reference to it passes from now on.
    pub(crate) fn retire(&self, magazine: Magazine<P>) {
        magazine.set_prev_and_used(magazine, Slots::NONE);
        self.waiting_next.magazines.push(magazine);
        self.retired.add(1);
    }

    /// Sets aside the pages that are not needed, and says whether a grace period must be started.
    pub(crate) fn retire_surplus(&self, registry: &Registry<P>) -> bool {
        while self.spare() >= SPARE_TO_KEEP + MAGAZINES_PER_PAGE {
            let Some(page) = self.unused.pop() else {
                break;
            };
            self.waiting_next.pages.push(page, registry);
            self.pages.subtract(1);
            self.free.subtract(MAGAZINES_PER_PAGE);
        }
        let due = self.in_grace_period.get() == 0 && !self.waiting_next.is_empty();
        if due {
            self.in_grace_period.set(1);
            self.waiting_next.move_to(&self.waiting);
        }
        due
    }

    /// Deals with one thing that the grace period was for. Once there is none, another may start.
    pub(crate) fn expire(&self, ended: &GracePeriod) -> Option<Expired<P>> {
        if let Some(magazine) = self.waiting.magazines.pop() {
            magazine.wipe();
            self.put(magazine);
            self.retired.subtract(1);
            return Some(Expired::Magazine);
        }
        let page = self.waiting.pages.pop(ended);
        self.in_grace_period.set(page.is_some().into());
        page.map(Expired::Page)
    }
}
