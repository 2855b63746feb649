// SPDX-License-Identifier: GPL-2.0

//! The cache's name and the block's order that each [`Origin`] stands for. They outlive the cache.

use crate::entry::{Origin, ORIGINS};
use crate::raw::machine::Machine;
use crate::raw::store::NameArray;
use ironheap_base::{Name, MAX_ORDER};

/// Those from 1 up to here have an order and no name, for when the table is full.
const FIRST_NAMED: usize = MAX_ORDER as usize + 2;
const PROBES: usize = 32;

/// A hash table, to which only the collector adds.
pub(crate) struct Origins<M: Machine>(pub(crate) &'static NameArray<M, ORIGINS>);

impl<M: Machine> Origins<M> {
    #[inline]
    pub(crate) fn find_or_add(&self, name: Name, order: u8) -> Origin {
        let first = name.digest().wrapping_add(order.into());
        for probe in 0..PROBES {
            let index = FIRST_NAMED + first.wrapping_add(probe) % (ORIGINS - FIRST_NAMED);
            self.0.fill(index, name, order);
            if self.0.order(index) == order && self.0.name(index) == Some(name) {
                return Origin::numbered(index);
            }
        }
        Origin::numbered(usize::from(order) + 1)
    }

    #[inline(always)]
    pub(crate) fn order(&self, origin: Origin) -> u8 {
        let order = match origin.number() {
            index if index < FIRST_NAMED => (index as u8).wrapping_sub(1),
            index => self.0.order(index),
        };
        order.min(MAX_ORDER)
    }

    #[inline]
    pub(crate) fn name(&self, origin: Origin) -> Option<Name> {
        self.0.name(origin.number())
    }
}
