// SPDX-License-Identifier: GPL-2.0

//! Credits and magazines that one context keeps at hand, to spare it the depot's lock.

use crate::raw::magazine::{MagazineStack, Word};
use crate::raw::platform::Platform;
use crate::reservation::Reservation;
use ironheap_base::Cell;

/// How many credits or magazines move to or from the depot at once.
pub(crate) const BATCH: usize = if cfg!(loom) { 1 } else { 16 };
pub(crate) const MOST_MAGAZINES: usize = 2 * BATCH;
pub(crate) const MOST_CREDITS: usize = 8 * BATCH;

/// Each CPU has one for each of its contexts. It fills a cache line.
pub(crate) struct CpuCache<P: Platform> {
    pub(crate) magazines: MagazineStack<P>,
    pub(crate) credits: Word<P>,
    ids_made: Word<P>,
    _padding: [usize; 4],
}

impl<P: Platform> CpuCache<P> {
    pub(crate) fn new() -> Self {
        Self {
            magazines: MagazineStack::new(),
            credits: Cell::new(0),
            ids_made: Cell::new(0),
            _padding: [0; 4],
        }
    }

    #[inline(always)]
    pub(crate) fn withdraw(&self, credits: usize) -> bool {
        let left = self.credits.get().checked_sub(credits);
        left.map(|left| self.credits.set(left)).is_some()
    }

    /// Deposits unless it would then have too many.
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
    pub(crate) fn deposit(&self, credits: usize) -> usize {
        let balance = self.credits.get().wrapping_add(credits);
        self.credits.set(balance);
        balance
    }

    /// An ID that no list has had. `context` is the one that has this cache.
    #[inline(always)]
    pub(crate) fn new_list_id(&self, context: usize, reservation: Reservation) -> usize {
        let made = self.ids_made.get().wrapping_add(P::contexts());
        self.ids_made.set(made);
        let kind = if reservation == Reservation::Reusable {
            REUSABLE_ID
        } else {
            0
        };
        made.wrapping_add(context) << 2 | kind | 1
    }
}

/// The bit of a list ID that marks a list with [`Reservation::Reusable`].
const REUSABLE_ID: usize = 2;

/// The kind of the list that has `list_id`, and more than one magazine.
pub(crate) fn reservation_of_list(list_id: usize) -> Reservation {
    match (list_id & 1, list_id & REUSABLE_ID) {
        (0, _) => Reservation::Rcu,
        (_, 0) => Reservation::Once,
        _ => Reservation::Reusable,
    }
}
