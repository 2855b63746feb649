// SPDX-License-Identifier: GPL-2.0

//! The free pages of one node. Like the kernel's, a released block is soon handed out again.

use ironheap_base::{MAX_ORDER, PAGE_SIZE};
use std::collections::BTreeSet;
use std::ops::Range;

const TOP: usize = MAX_ORDER as usize;

/// The addresses of the free blocks of each order.
pub(super) struct Buddy([BTreeSet<usize>; TOP + 1]);

impl Buddy {
    pub(super) fn new(addresses: Range<usize>) -> Self {
        let mut buddy = Self(Default::default());
        buddy.0[TOP].extend(addresses.step_by(PAGE_SIZE << TOP));
        buddy
    }

    pub(super) fn take(&mut self, order: usize) -> Option<usize> {
        self.0.get_mut(order)?.pop_first().or_else(|| {
            let pair = self.take(order + 1)?;
            self.0[order].insert(pair + (PAGE_SIZE << order));
            Some(pair)
        })
    }

    pub(super) fn give(&mut self, base: usize, order: usize) {
        let other = base ^ (PAGE_SIZE << order);
        if order < TOP && self.0[order].remove(&other) {
            self.give(base.min(other), order + 1);
        } else {
            self.0[order].insert(base);
        }
    }
}
