// SPDX-License-Identifier: GPL-2.0

//! Which object an access just outside a slab has run from.

use crate::raw::slot::SlotRef;
use crate::raw::types::{Heap, Platform};
use crate::state::SlotState;
use ironheap_base::{Address, Mistake, Violation, PAGE_SIZE};

impl<P: Platform> Heap<P> {
    /// Explains a fault in the page before or after a slab, in the name of the nearest live object.
    #[cold]
    pub fn explain_overrun(&self, address: Address, is_write: bool) -> Option<Violation> {
        let (pin, in_page) = (P::pin(), address.0 % PAGE_SIZE);
        let page = Address(address.0 - in_page);
        let slab_with = |byte: Address| {
            let slab = self.slab_near(byte, &pin)?;
            (byte.offset_from(slab.base) < slab.bytes()).then_some(slab)
        };
        if slab_with(address).is_some() {
            return None;
        }
        let is_live = |slot: &SlotRef<'_, P>| slot.entry().state() == SlotState::Live;
        let before = slab_with(Address(page.0.wrapping_sub(1)))
            .and_then(|slab| (slab.slots().filter(is_live).last()).or(slab.slots().last()));
        let after = slab_with(page.plus(PAGE_SIZE))
            .and_then(|slab| slab.slots().find(is_live).or(slab.slot_at(0)));
        let slot = match in_page < PAGE_SIZE / 2 {
            true => before.or(after),
            false => after.or(before),
        }?;
        Some(Violation {
            mistake: Mistake::OutOfBounds {
                is_write,
                offset: address.offset_from(slot.address()) as isize,
            },
            address: slot.address(),
            cache: Some(slot.cache().name()),
        })
    }
}
