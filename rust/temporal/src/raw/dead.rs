// SPDX-License-Identifier: GPL-2.0

//! The steps that dead blocks must go through before their frames are released.

use super::machine::Machine;
use super::tables::{NoPruning, Tables};
use crate::entry::{Entry, Key, Origin};
use core::marker::PhantomData;
use ironheap_base::{Address, Name};

/// Blocks that nobody may use any more.
///
/// # Safety
///
/// [`Dead::for_each`] gives the live alias from [`crate::Windows::map`] of each, once, and no
/// other.
pub unsafe trait Dead {
    /// Shows the address, the order and the cache of each.
    fn for_each(&self, visit: impl FnMut(Address, u8, Name));

    /// Gives their frames back, and returns their size.
    ///
    /// # Safety
    ///
    /// A grace period has passed since they died, and no CPU can reach them by their aliases.
    unsafe fn release(self) -> usize;
}

/// # Invariants
///
/// A grace period has passed since the blocks died.
pub(crate) struct WithoutReaders<M, D>(D, PhantomData<fn() -> M>);

/// # Invariants
///
/// A grace period has passed since the blocks died. Each of their entries is stale, or has the key
/// `locking`.
pub(crate) struct Closing<M, D> {
    dead: WithoutReaders<M, D>,
    locking: Option<Key>,
}

impl<M: Machine, D: Dead> WithoutReaders<M, D> {
    #[inline(always)]
    pub(crate) fn wait_for(dead: D) -> Self {
        M::wait_for_readers();
        Self(dead, PhantomData)
    }

    /// Makes the entries that have the key `locking` locked, and the others stale.
    #[inline(always)]
    pub(crate) fn close(
        self,
        tables: &Tables<M>,
        proof: NoPruning<'_>,
        locking: Option<Key>,
        origin_of: impl Fn(Name, u8) -> Origin,
    ) -> Closing<M, D> {
        self.0.for_each(|address, order, name| {
            let origin = origin_of(name, order);
            tables.for_each_entry(address, order, proof, |place| {
                let entry = Entry::read(place);
                match locking.is_some_and(|key| entry.has_key(key)) {
                    true => entry.with_origin(origin).write(place),
                    false => Entry::stale(origin).write(place),
                }
            });
        });
        Closing {
            dead: self,
            locking,
        }
    }
}

impl<M: Machine, D: Dead> Closing<M, D> {
    /// Closes the key, opens the others, and releases the blocks. Returns their size.
    #[inline(always)]
    pub(crate) fn release(self) -> usize {
        // Until now a CPU could have a survivor cached with the key that closes, or a dead slab
        // with the key that opens.
        M::flush_everywhere();
        if let Some(key) = self.locking {
            M::load_keys_everywhere(key.closed());
        }
        // SAFETY: The readers have gone, and on every CPU each alias is unmapped or has the closed
        // key.
        unsafe { self.dead.0.release() }
    }
}
