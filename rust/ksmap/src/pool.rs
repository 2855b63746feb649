// SPDX-License-Identifier: GPL-2.0

//! When protected memory grows.
//!
//! A new block must leave the direct map, which flushes every TLB and so cannot be done with
//! interrupts off. A worker therefore keeps a reserve for callers that cannot sleep.

use crate::buddy::{Buddy, NotTaken, BLOCK_ORDER};
use crate::mode::Mode;
use crate::raw::extent::{ByteStore, Mapping};
use crate::raw::for_store::ForStore;
use crate::raw::lock::{Interrupts, SpinLock};
use ironheap_base::{Address, Locked};

/// A reserve must include a run of this order, the largest of an ordinary slab.
const RESERVE_ORDER: u8 = 3;

/// How long a caller may wait for pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// It cannot sleep.
    Never,
    /// It may sleep, and may fail.
    Bounded,
    /// It may sleep, and must not fail.
    Forever,
}

/// Why a caller adds a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// It has its pages, and only makes up the reserve.
    Optional,
    /// It cannot go on without one.
    Needed,
}

/// What the platform does for one caller of a [`Pool`]. No lock is held.
pub trait Growth {
    /// Tries to give the pool a block, by [`Pool::add_block`]. It may sleep, and may always fail.
    fn grow(&self, urgency: Urgency) -> bool;

    /// Has the worker call [`Pool::top_up`] soon. It must not sleep.
    fn wake_worker(&self);

    /// Lets other tasks run.
    fn cond_resched(&self);
}

/// A [`Buddy`] with its lock and its reserve.
pub struct Pool<S, I> {
    buddy: Locked<Buddy<S>, SpinLock<S, I>>,
    reserve_bytes: usize,
}

impl<S: ByteStore, I: Interrupts> Pool<S, I> {
    /// A pool with no memory, whose first block will be at `base`.
    pub fn new(base: Address, mode: Mode, for_store: &ForStore<S>) -> Self {
        Self {
            buddy: for_store.locked(Buddy::new(base, for_store)),
            reserve_bytes: mode.reserve_bytes(),
        }
    }

    /// The size of its blocks.
    pub fn bytes(&self) -> usize {
        self.buddy.lock().bytes()
    }

    /// How much of that is free.
    pub fn free_bytes(&self) -> usize {
        self.buddy.lock().free_bytes()
    }

    /// Takes `2^order` pages.
    pub fn take(&self, order: u8, wait: Wait, growth: &impl Growth) -> Option<Address> {
        if order >= BLOCK_ORDER {
            return None;
        }
        loop {
            let buddy = self.buddy.lock();
            let (taken, is_low) = (buddy.take(order), self.is_low(&buddy));
            drop(buddy);
            // A caller that may sleep makes up what it took, but does not fail for that.
            let repays = taken.is_some() && wait != Wait::Never;
            if is_low && !(repays && growth.grow(Urgency::Optional)) {
                growth.wake_worker();
            }
            if taken.is_some() || wait == Wait::Never {
                return taken;
            }
            if !growth.grow(Urgency::Needed) {
                if wait == Wait::Bounded {
                    return self.buddy.lock().take(order);
                }
                growth.cond_resched();
            }
        }
    }

    /// Undoes [`Pool::take`].
    pub fn give_back(&self, address: Address, order: u8) -> Result<(), NotTaken> {
        self.buddy.lock().give_back(address, order)
    }

    /// Makes up the reserve, and says whether it could.
    pub fn top_up(&self, growth: &impl Growth) -> bool {
        loop {
            if !self.is_low(&self.buddy.lock()) {
                return true;
            }
            if !growth.grow(Urgency::Needed) {
                return false;
            }
        }
    }

    /// Where its next block must be mapped, unless it has all that it can have.
    pub fn next_block(&self) -> Option<Address> {
        self.buddy.lock().next_block()
    }

    /// Has `map` put a block at `place`, under the lock. Fails, without calling it, if another CPU
    /// has filled that place since [`Pool::next_block`] gave it.
    #[must_use]
    pub fn add_block(&self, place: Address, map: impl FnOnce() -> Mapping<[u8], S>) -> bool {
        let buddy = self.buddy.lock();
        let is_next = buddy.next_block() == Some(place);
        if is_next {
            buddy.add_block(map());
        }
        is_next
    }

    fn is_low(&self, buddy: &Buddy<S>) -> bool {
        buddy.free_bytes() < self.reserve_bytes || !buddy.has(RESERVE_ORDER)
    }
}
