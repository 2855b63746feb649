// SPDX-License-Identifier: GPL-2.0

//! The magazines of all lists, and reservations of them.

use crate::depot::{Depot, Expired};
use crate::page::{place, Page, MAGAZINES_PER_PAGE};
use crate::registry::Registry;
use crate::stock::Stock;
use crate::{Fault, Link, Platform, Refusal, Room};
use core::mem::size_of;
use ironheap_base::{Address, Block, Locked};

type LockedDepot<P> = Locked<Depot<P>, <P as Platform>::Lock>;

/// No page could be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory;

/// What a pool holds. The numbers are exact only while no list changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Pages of magazines.
    pub pages: usize,
    /// Magazines on lists.
    pub listed: usize,
    /// Free magazines that are promised to entries.
    pub reserved: usize,
    /// Magazines that wait for their RCU readers to leave.
    pub retired: usize,
}

/// Where magazines come from. It never changes itself: all its state is in the platform's pages.
///
/// # Invariants
///
/// `stocks` is the address of a stock for each context, and `depot` that of the depot. They are
/// never freed.
pub struct Pool<P: Platform> {
    pub(crate) registry: Registry<P>,
    stocks: usize,
    depot: usize,
}

impl<P: Platform> Pool<P> {
    /// Makes a pool, which lasts for good.
    pub fn new(request: P::Request) -> Option<Self> {
        let stock_bytes = P::contexts() * size_of::<Stock<P>>();
        let order = Block::order_for(stock_bytes + size_of::<LockedDepot<P>>())?;
        let block = P::get_pages(order, request)?;
        let Some(registry) = Registry::new(request) else {
            // SAFETY: The block is unused.
            unsafe { P::put_pages(block) };
            return None;
        };
        let (stocks, depot) = (block.base.0, block.base.0 + stock_bytes);
        // SAFETY: The block is ours and has room for them all. No alignment is above a stock's.
        unsafe {
            for stock in (stocks..depot).step_by(size_of::<Stock<P>>()) {
                place::<P, _>(stock, Stock::<P>::new());
            }
            place::<P, LockedDepot<P>>(depot, Locked::new(Depot::new()));
        }
        Some(Self {
            registry,
            stocks,
            depot,
        })
    }

    /// Gives `entry`, which is on no list, `room` in place of what it has.
    #[inline(always)]
    pub fn reserve(
        &self,
        entry: &Link,
        room: Room,
        request: P::Request,
    ) -> Result<Result<(), OutOfMemory>, Refusal> {
        let had = self.idle(entry, Fault::DoubleAdd)?;
        if had == room {
            return Ok(Ok(()));
        }
        Ok(self.get_credits(room.credits(), request).map(|()| {
            entry.set_idle(room);
            if had != Room::None {
                self.put_credits(had.credits());
            }
        }))
    }

    /// Takes away the room of `entry`, which is on no list.
    #[inline(always)]
    pub fn release(&self, entry: &Link) -> Result<(), Refusal> {
        let had = self.idle(entry, Fault::StillListed)?;
        entry.init();
        self.put_credits(had.credits());
        Ok(())
    }

    /// Exchanges the room of two entries that are on no list.
    pub fn swap_room(&self, one: &Link, other: &Link) -> Result<(), Refusal> {
        let ones = self.idle(one, Fault::StillListed)?;
        let others = self.idle(other, Fault::StillListed)?;
        one.set_idle(others);
        other.set_idle(ones);
        Ok(())
    }

    /// Frees what waited for the grace period.
    ///
    /// # Safety
    ///
    /// It is called once for each [`Platform::start_grace_period`], after that period.
    pub unsafe fn grace_period_ended(&self) {
        // The depot is locked for one step at a time, as its lock keeps interrupts off.
        while let Some(expired) = self.with_depot(Depot::expire) {
            if let Expired::Page(page) = expired {
                // SAFETY: It was struck from the registry before the grace period.
                unsafe { page.release() };
            }
        }
    }

    /// The pages that hold magazines. They stay while `_pin` is held.
    pub fn pages<'a>(&'a self, _pin: &'a P::Pin) -> impl Iterator<Item = Address> + 'a {
        self.registry.pages().map(Address)
    }

    /// Counts pages and magazines.
    pub fn usage(&self) -> Usage {
        let depot = self.depot().lock();
        let (mut free, mut reserved) = (depot.free.get(), depot.credits.get());
        for stock in (0..P::contexts()).map(|context| self.stock_of(context)) {
            free += stock.magazines.len();
            reserved = reserved.saturating_sub(stock.credits.get());
        }
        let (pages, retired) = (depot.pages.get(), depot.retired.get());
        Usage {
            pages,
            listed: (pages * MAGAZINES_PER_PAGE).saturating_sub(free + retired),
            reserved,
            retired,
        }
    }

    pub(crate) fn new_page(&self, request: P::Request) -> Option<Page<P>> {
        let block = P::get_pages(0, request)?;
        if self.registry.prepare(block.base.0, request).is_none() {
            // SAFETY: The block is unused.
            unsafe { P::put_pages(block) };
            return None;
        }
        Some(Page::new(block))
    }

    /// Runs `work` with the depot locked, and then starts to free what it no longer needs.
    #[inline]
    pub(crate) fn with_depot<T>(&self, work: impl FnOnce(&Depot<P>) -> T) -> T {
        let depot = self.depot().lock();
        let result = work(&depot);
        let grace_period_due = depot.tidy(&self.registry);
        drop(depot);
        if grace_period_due {
            P::start_grace_period();
        }
        result
    }

    #[inline(always)]
    pub(crate) fn stock<'a>(&'a self, pin: &'a P::Pin) -> &'a Stock<P> {
        self.stock_of(P::context(pin))
    }

    #[inline(always)]
    fn stock_of(&self, context: usize) -> &Stock<P> {
        // SAFETY: By the type's invariants. Both callers pass a number below `P::contexts()`.
        unsafe { &*(self.stocks as *const Stock<P>).add(context) }
    }

    fn depot(&self) -> &LockedDepot<P> {
        // SAFETY: By the type's invariants.
        unsafe { &*(self.depot as *const LockedDepot<P>) }
    }
}
