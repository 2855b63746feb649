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
        let is_done = address != given && self.free(address, expected, caller).is_ok()
            || self.free_debugged(address, expected, caller).is_ok()
            || self.is_leaked(address);
        match is_done {
            true => Ok(()),
            false => Err(self.explain_refusal(address, expected)),
        }
    }
}
