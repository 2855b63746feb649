// SPDX-License-Identifier: GPL-2.0

//! The magazines of all lists.

use crate::cpu_cache::CpuCache;
use crate::depot::{Depot, Expired};
use crate::raw::access::{GracePeriod, OnlyPool};
use crate::raw::block::{PerContext, UnusedBlock};
use crate::raw::magazine::MAGAZINES_PER_PAGE;
use crate::raw::page::Page;
use crate::raw::platform::Platform;
use crate::raw::registry::Registry;
use crate::reservation::Reservation;
use ironheap_base::{Address, Block, Locked};

type LockedDepot<P> = Locked<Depot<P>, <P as Platform>::Lock>;
type State<P> = PerContext<CpuCache<P>, LockedDepot<P>, P>;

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
pub struct Pool<P: Platform> {
    pub(crate) registry: Registry<P>,
    state: State<P>,
}

impl<P: Platform> Pool<P> {
    /// Makes a pool, which lasts for good.
    pub fn new(_: OnlyPool<P>, request: P::Request) -> Option<Self> {
        let block = UnusedBlock::get(Block::order_for(State::<P>::bytes())?, request)?;
        let Some(registry) = Registry::new(request) else {
            block.release();
            return None;
        };
        let state = PerContext::new(block, CpuCache::new, Locked::new(Depot::new()));
        Some(Self { registry, state })
    }

    /// Frees what waited for the grace period.
    pub fn grace_period_ended(&self, ended: GracePeriod) {
        // The depot is locked for one step at a time, as its lock keeps interrupts off.
        while let Some(expired) = self.with_depot(|depot| depot.expire(&ended)) {
            if let Expired::Page(page) = expired {
                page.release();
            }
        }
    }

    /// Whether `page` holds magazines. It then stays while `pin` is held. It takes no lock.
    pub fn has_page(&self, page: Address, pin: &P::Pin) -> bool {
        self.registry.magazine_at(page.0, pin).is_some()
    }

    /// Counts pages and magazines.
    pub fn usage(&self) -> Usage {
        let depot = self.state.shared().lock();
        let (mut free, mut reserved) = (depot.free.get(), depot.credits.get());
        for cpu_cache in self.state.locals() {
            free += cpu_cache.magazines.len();
            reserved = reserved.saturating_sub(cpu_cache.credits.get());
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
        let block = UnusedBlock::get(0, request)?;
        if self.registry.prepare(block.address(), request).is_none() {
            block.release();
            return None;
        }
        Some(Page::new(block))
    }

    /// Runs `work` with the depot locked, and then starts to free what it no longer needs.
    #[inline]
    pub(crate) fn with_depot<T>(&self, work: impl FnOnce(&Depot<P>) -> T) -> T {
        let depot = self.state.shared().lock();
        let result = work(&depot);
        let grace_period_due = depot.retire_surplus(&self.registry);
        drop(depot);
        if grace_period_due {
            crate::raw::platform::start_due_grace_period::<P>();
        }
        result
    }

    #[inline(always)]
    pub(crate) fn cpu_cache<'a>(&'a self, pin: &'a P::Pin) -> &'a CpuCache<P> {
        self.state.local(pin)
    }

    /// An ID that no list has had.
    pub(crate) fn new_list_id(&self, reservation: Reservation) -> usize {
        let pin = P::pin();
        (self.cpu_cache(&pin)).new_list_id(P::context(&pin), reservation)
    }
}
