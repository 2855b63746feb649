// SPDX-License-Identifier: GPL-2.0

//! Credits and magazines that one context keeps at hand, to spare it the depot's lock.

use crate::magazine::{Magazine, Pile, Slots, Word};
use crate::{OutOfMemory, Platform, Pool, Room};
use ironheap_base::Cell;

/// How many credits or magazines move to or from the depot at once.
const BATCH: usize = if cfg!(loom) { 1 } else { 16 };
const MOST_MAGAZINES: usize = 2 * BATCH;
const MOST_CREDITS: usize = 8 * BATCH;

/// It fills a cache line.
pub(crate) struct Stock<P: Platform> {
    pub(crate) magazines: Pile<P>,
    pub(crate) credits: Word<P>,
    labels_made: Word<P>,
    _padding: [usize; 4],
}

impl<P: Platform> Stock<P> {
    pub(crate) fn new() -> Self {
        Self {
            magazines: Pile::new(),
            credits: Cell::new(0),
            labels_made: Cell::new(0),
            _padding: [0; 4],
        }
    }

    #[inline(always)]
    pub(crate) fn withdraw(&self, credits: usize) -> bool {
        let left = self.credits.get().checked_sub(credits);
        left.map(|left| self.credits.set(left)).is_some()
    }

    /// Deposits unless the stock would have too many.
    #[inline(always)]
    pub(crate) fn try_deposit(&self, credits: usize) -> bool {
        let balance = self.credits.get().wrapping_add(credits);
        (balance <= MOST_CREDITS)
            .then(|| self.credits.set(balance))
            .is_some()
    }

    #[inline(always)]
    pub(crate) fn has_space(&self) -> bool {
        self.magazines.len() < MOST_MAGAZINES
    }

    /// Returns the new balance.
    #[inline(always)]
    fn deposit(&self, credits: usize) -> usize {
        let balance = self.credits.get().wrapping_add(credits);
        self.credits.set(balance);
        balance
    }
}

/// The bit of a label that marks a list with [`Room::Kept`].
const KEPT_LABEL: usize = 2;

/// The kind of the list that has `label`, and more than one magazine.
pub(crate) fn room_of_label(label: usize) -> Room {
    match (label & 1, label & KEPT_LABEL) {
        (0, _) => Room::Rcu,
        (_, 0) => Room::Once,
        _ => Room::Kept,
    }
}

impl<P: Platform> Pool<P> {
    #[inline(always)]
    pub(crate) fn get_credits(&self, count: usize, request: P::Request) -> Result<(), OutOfMemory> {
        if self.stock(&P::pin()).withdraw(count) {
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
        let stock = self.stock(&pin);
        if stock.deposit(count) > MOST_CREDITS {
            self.shed(stock);
        }
    }

    /// Exchanges a credit for a magazine. It fails only if some entry's room was forged.
    #[inline(always)]
    pub(crate) fn redeem(&self) -> Option<Magazine<P>> {
        let pin = P::pin();
        let stock = self.stock(&pin);
        let Some(magazine) = stock.magazines.pop() else {
            return self.take_from_depot(stock, 1);
        };
        if stock.deposit(1) > MOST_CREDITS {
            self.shed(stock);
        }
        Some(magazine)
    }

    /// A magazine that is free now and promised to nobody, if there is one.
    pub(crate) fn take_spare(&self) -> Option<Magazine<P>> {
        let pin = P::pin();
        let stock = self.stock(&pin);
        let at_hand = stock.magazines.pop();
        at_hand.or_else(|| self.take_from_depot(stock, 0))
    }

    /// Takes back a magazine that has left a list of kind `room`. Unless that is [`Room::Rcu`], its
    /// slots are zero.
    ///
    /// A list with [`Room::Kept`] stands for a credit or a magazine for each of its entries, so it
    /// gets a credit in exchange.
    #[inline(always)]
    pub(crate) fn recycle(&self, magazine: Magazine<P>, room: Room) {
        if room == Room::Rcu {
            return self.retire(magazine);
        }
        magazine.set_prev_and_used(magazine, Slots::NONE);
        let pin = P::pin();
        let stock = self.stock(&pin);
        if room == Room::Kept && !stock.withdraw(1) {
            self.exchange_at_depot(stock, magazine);
        } else if stock.magazines.push(magazine) > MOST_MAGAZINES {
            self.shed(stock);
        }
    }

    /// A label that no list has had.
    pub(crate) fn new_label(&self, room: Room) -> usize {
        let pin = P::pin();
        let made = &self.stock(&pin).labels_made;
        made.set(made.get().wrapping_add(P::contexts()));
        let kind = if room == Room::Kept { KEPT_LABEL } else { 0 };
        made.get().wrapping_add(P::context(&pin)) << 2 | kind | 1
    }

    #[inline(never)]
    fn retire(&self, magazine: Magazine<P>) {
        self.with_depot(|depot| depot.retire(magazine))
    }

    #[cold]
    #[inline(never)]
    fn take_from_depot(&self, stock: &Stock<P>, credits: usize) -> Option<Magazine<P>> {
        self.with_depot(|depot| {
            depot.cancel(credits);
            let magazine = depot.take_spare()?;
            for extra in (0..BATCH).map_while(|_| depot.take_spare()) {
                stock.magazines.push(extra);
            }
            Some(magazine)
        })
    }

    #[cold]
    #[inline(never)]
    fn exchange_at_depot(&self, stock: &Stock<P>, magazine: Magazine<P>) {
        self.with_depot(|depot| {
            depot.put(magazine);
            stock.deposit(depot.issue(1 + BATCH).saturating_sub(1));
        })
    }

    /// Halves whatever the stock has too much of.
    #[cold]
    #[inline(never)]
    fn shed(&self, stock: &Stock<P>) {
        self.with_depot(|depot| {
            if stock.credits.get() > MOST_CREDITS && stock.withdraw(MOST_CREDITS / 2) {
                depot.cancel(MOST_CREDITS / 2);
            }
            if stock.magazines.len() > MOST_MAGAZINES {
                let surplus = (0..MOST_MAGAZINES / 2).map_while(|_| stock.magazines.pop());
                surplus.for_each(|magazine| depot.put(magazine));
            }
        })
    }
}
