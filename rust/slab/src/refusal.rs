// SPDX-License-Identifier: GPL-2.0

//! What follows when [`Heap::free`] refuses: the valid frees that it does not know.

use crate::raw::types::{Cache, Heap, Platform};
use ironheap_base::{Address, Violation};

impl<P: Platform> Heap<P> {
    /// The address that was handed out for the byte at `address`, if that is an alias and
    /// `address` is in the direct mapping. Otherwise `address`.
    pub fn resolve_alias(&self, address: Address) -> Address {
        let own = P::is_direct(address).then(|| self.own_address(address));
        own.flatten().unwrap_or(address)
    }

    /// Frees an object that [`Heap::free`] has refused, or says what was wrong. The free of a
    /// leaked object does nothing, and is no mistake.
    #[cold]
    pub fn free_refused(
        &self,
        given: Address,
        expected: Option<&Cache<P>>,
        caller: Address,
    ) -> Result<(), Violation> {
        // Some drivers free what `sg_virt()` or `page_address()` gave them.
        let address = self.resolve_alias(given);
        // The fast path knows only the cache itself, and none of its partitions.
        let is_in_partition = expected.is_some_and(|cache| {
            let pin = P::pin();
            (self.locate(address, &pin))
                .is_some_and(|it| it.is_in(cache) && it.partition() > Some(0))
        });
        let exact = expected.filter(|_| !is_in_partition);
        let is_retried = address != given || is_in_partition;
        let is_freed = is_retried && self.free(address, exact, caller).is_ok()
            || self.free_debugged(address, exact, caller).is_ok();
        if is_freed {
            return Ok(());
        }
        if let Some(slot) = self.slot_starting_at(address, None, &P::pin()) {
            (slot.take_overflow()).map_or(Ok(()), |damage| Err(slot.overflow(damage)))?;
        }
        match self.is_leaked(address) {
            true => Ok(()),
            false => Err(self.explain_refusal(address, expected)),
        }
    }
}
