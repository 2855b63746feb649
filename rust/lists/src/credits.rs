// SPDX-License-Identifier: GPL-2.0

//! Making and releasing reservations, and exchanging their credits for magazines.

use crate::cpu_cache::{CpuCache, BATCH, MOST_CREDITS, MOST_MAGAZINES};
use crate::link::Link;
use crate::pool::Pool;
use crate::raw::magazine::Magazine;
use crate::raw::platform::Platform;
use crate::refusal::{Fault, Refusal};
use crate::reservation::Reservation;
use crate::slots::Slots;

/// No page could be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory;

impl<P: Platform> Pool<P> {
    /// Gives `entry`, which is on no list, `reservation` in place of what it has.
    #[inline(always)]
    pub fn reserve(
        &self,
        entry: &Link,
        reservation: Reservation,
        request: P::Request,
    ) -> Result<Result<(), OutOfMemory>, Refusal> {
        let had = self.idle(entry, Fault::DoubleAdd)?;
        if had == reservation {
            return Ok(Ok(()));
        }
        Ok(self.get_credits(reservation.credits(), request).map(|()| {
            entry.set_idle(reservation);
            if had != Reservation::None {
                self.put_credits(had.credits());
            }
        }))
    }

    /// Takes away the reservation of `entry`, which is on no list.
    #[inline(always)]
    pub fn release(&self, entry: &Link) -> Result<(), Refusal> {
        let had = self.idle(entry, Fault::StillListed)?;
        entry.init();
        self.put_credits(had.credits());
        Ok(())
    }

    /// Exchanges the reservations of two entries that are on no list.
    pub fn swap_reservations(&self, one: &Link, other: &Link) -> Result<(), Refusal> {
        let ones = self.idle(one, Fault::StillListed)?;
        let others = self.idle(other, Fault::StillListed)?;
        one.set_idle(others);
        other.set_idle(ones);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn get_credits(&self, count: usize, request: P::Request) -> Result<(), OutOfMemory> {
        if self.cpu_cache(&P::pin()).withdraw(count) {
            return Ok(());
        }
        self.get_credits_from_depot(count, request)
    }

    #[cold]
    #[inline(never)]
    fn get_credits_from_depot(&self, count: usize, request: P::Request) -> Result<(), OutOfMemory> {
        let mut page = None;
        loop {
            let issued = self.with_depot(|depot| {
                if let Some(page) = page {
                    depot.add_page(page, &self.registry);
                }
                (depot.spare() >= count).then(|| depot.issue(count + 2 * BATCH))
            });
            if let Some(issued) = issued {
                self.put_credits(issued - count);
                return Ok(());
            }
            page = Some(self.new_page(request).ok_or(OutOfMemory)?);
        }
    }

    #[inline(always)]
    pub(crate) fn put_credits(&self, count: usize) {
        let pin = P::pin();
        let cpu_cache = self.cpu_cache(&pin);
        if cpu_cache.deposit(count) > MOST_CREDITS {
            self.trim(cpu_cache);
        }
    }

    /// Exchanges a credit for a magazine. It fails only if some entry's reservation was
    /// forged.
    #[inline(always)]
    pub(crate) fn redeem(&self) -> Option<Magazine<P>> {
        let pin = P::pin();
        let cpu_cache = self.cpu_cache(&pin);
        let Some(magazine) = cpu_cache.magazines.pop() else {
            return self.take_from_depot(cpu_cache, 1);
        };
        if cpu_cache.deposit(1) > MOST_CREDITS {
            self.trim(cpu_cache);
        }
        Some(magazine)
    }

    /// A magazine that is free now and promised to nobody, if there is one.
    pub(crate) fn take_spare(&self) -> Option<Magazine<P>> {
        let pin = P::pin();
        let cpu_cache = self.cpu_cache(&pin);
        let at_hand = cpu_cache.magazines.pop();
        at_hand.or_else(|| self.take_from_depot(cpu_cache, 0))
    }

    /// Takes back a magazine that has left a list of kind `reservation`. Unless that is
    /// [`Reservation::Rcu`], its slots are zero.
    ///
    /// A list with [`Reservation::Reusable`] stands for a credit or a magazine for each of its
    /// entries, so it gets a credit in exchange.
    #[inline(always)]
    pub(crate) fn recycle(&self, magazine: Magazine<P>, reservation: Reservation) {
        if reservation == Reservation::Rcu {
            return self.retire(magazine);
        }
        magazine.set_prev_and_used(magazine, Slots::NONE);
        let pin = P::pin();
        let cpu_cache = self.cpu_cache(&pin);
        if reservation == Reservation::Reusable && !cpu_cache.withdraw(1) {
            self.exchange_at_depot(cpu_cache, magazine);
        } else if cpu_cache.magazines.push(magazine) > MOST_MAGAZINES {
            self.trim(cpu_cache);
        }
    }

    #[inline(never)]
    fn retire(&self, magazine: Magazine<P>) {
        self.with_depot(|depot| depot.retire(magazine))
    }

    #[cold]
    #[inline(never)]
    fn take_from_depot(&self, cpu_cache: &CpuCache<P>, credits: usize) -> Option<Magazine<P>> {
        self.with_depot(|depot| {
            depot.cancel(credits);
            let magazine = depot.take_spare()?;
            for extra in (0..BATCH).map_while(|_| depot.take_spare()) {
                cpu_cache.magazines.push(extra);
            }
            Some(magazine)
        })
    }

    #[cold]
    #[inline(never)]
    fn exchange_at_depot(&self, cpu_cache: &CpuCache<P>, magazine: Magazine<P>) {
        self.with_depot(|depot| {
            depot.put(magazine);
            cpu_cache.deposit(depot.issue(1 + BATCH).saturating_sub(1));
        })
    }

    /// Halves whatever the per-CPU cache has too much of.
    #[cold]
    #[inline(never)]
    fn trim(&self, cpu_cache: &CpuCache<P>) {
        self.with_depot(|depot| {
            if cpu_cache.credits.get() > MOST_CREDITS && cpu_cache.withdraw(MOST_CREDITS / 2) {
                depot.cancel(MOST_CREDITS / 2);
            }
            if cpu_cache.magazines.len() > MOST_MAGAZINES {
                let surplus = (0..MOST_MAGAZINES / 2).map_while(|_| cpu_cache.magazines.pop());
                surplus.for_each(|magazine| depot.put(magazine));
            }
        })
    }
}
