// SPDX-License-Identifier: GPL-2.0

//! When protected memory grows and shrinks.
//!
//! A new block must leave the direct map, which flushes every TLB and so cannot be done with
//! interrupts off. A worker therefore keeps a reserve for callers that cannot sleep.
//!
//! For the same reason a block goes back only if the pool could have done without it for a whole
//! *watch*, which is some calls of the trimmer, about a second apart.

use crate::block::{BLOCK_BYTES, BLOCK_ORDER};
use crate::buddy::{Buddy, NotTaken};
use crate::mode::Mode;
use crate::raw::extent::{block_at, flag_of, ByteStore, Mapping};
use crate::raw::for_store::ForStore;
use crate::raw::lock::{Interrupts, SpinLock};
use ironheap_base::{Address, Cell, Locked, PAGE_SIZE};

/// A reserve must include a run of this order, the largest of an ordinary slab.
const RESERVE_ORDER: u8 = 3;

/// So many idle blocks stay. They hold the reserve, so trimming never makes a pool grow.
const SPARE_BLOCKS: usize = 1;
const _: () = assert!(Mode::All.reserve_bytes() < SPARE_BLOCKS * (BLOCK_BYTES - PAGE_SIZE));

/// A watch ends so many calls of [`Pool::trim`] after the one that began it.
const WATCH_ROUNDS: u8 = 8;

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

/// What the platform does for one call of [`Pool::trim`]. No lock is held, and all may sleep.
pub trait Shrinkage {
    /// Waits for all that runs with preemption off.
    fn wait_for_readers(&mut self);

    /// Takes the block at `place` out of the page tables, but frees nothing. The pool has given up
    /// its [`Mapping`], and has waited for readers since.
    fn unmap(&mut self, place: Address);

    /// Flushes the TLB of every CPU.
    fn flush_tlbs(&mut self);

    /// Frees the blocks that were unmapped, and their page tables.
    fn free_unmapped(&mut self);

    /// Lets other tasks run.
    fn cond_resched(&mut self);
}

/// Whether [`Pool::trim`] is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Trim {
    /// There is nothing to trim, or the trimmer knows.
    NotNeeded,
    /// It must be called in about a second.
    Soon,
}

/// What the lock guards.
struct Stock<S> {
    buddy: Buddy<S>,
    /// The trimmer's calls in this watch, or zero if there is none.
    rounds: Cell<u8, S>,
    /// The fewest idle blocks that there have been in this watch.
    least_idle: Cell<usize, S>,
}

impl<S: ByteStore> Stock<S> {
    fn take(&self, order: u8) -> Option<Address> {
        let taken = self.buddy.take(order);
        if self.buddy.idle_blocks() < self.least_idle.get() {
            self.least_idle.set(self.buddy.idle_blocks());
        }
        taken
    }

    fn has_surplus(&self) -> bool {
        self.buddy.idle_blocks() > SPARE_BLOCKS
    }

    fn next_trim(&self) -> Trim {
        match self.rounds.get() == 0 && self.has_surplus() {
            true => Trim::Soon,
            false => Trim::NotNeeded,
        }
    }

    /// Retires a block that was not needed in this watch, and says whether there was one.
    fn retire_block(&self) -> bool {
        let unneeded = self.least_idle.get();
        let is_retired = unneeded > SPARE_BLOCKS && self.buddy.retire_block().is_some();
        if is_retired {
            self.least_idle.set(unneeded - 1);
        }
        is_retired
    }
}

/// A [`Buddy`] with its lock and its reserve.
pub struct Pool<S, I> {
    stock: Locked<Stock<S>, SpinLock<S, I>>,
    base: Address,
    /// No place from this number on has ever had a block.
    reach: Cell<usize, S>,
    reserve_bytes: usize,
}

impl<S: ByteStore, I: Interrupts> Pool<S, I> {
    /// A pool with no memory, whose blocks will be within `max_blocks` from `base`.
    pub fn new(base: Address, max_blocks: usize, mode: Mode, for_store: &ForStore<S>) -> Self {
        Self {
            stock: for_store.locked(Stock {
                buddy: Buddy::new(base, max_blocks, for_store),
                rounds: for_store.cell(0),
                least_idle: for_store.cell(0),
            }),
            base,
            reach: for_store.cell(0),
            reserve_bytes: mode.reserve_bytes(),
        }
    }

    /// Where its first block is, or will be.
    #[inline(always)]
    pub fn base(&self) -> Address {
        self.base
    }

    /// Shows the start of each block until `visit` has a result. It takes no lock. A block that it
    /// shows stays mapped for as long as the caller is one that [`Shrinkage::wait_for_readers`]
    /// waits for. `acquire` loads a byte of the first block, so that no gate need be opened.
    #[inline(always)]
    pub fn find_block<R>(
        &self,
        acquire: impl Fn(Address) -> u8,
        mut visit: impl FnMut(Address) -> Option<R>,
    ) -> Option<R> {
        let (mut block, reach) = (0, self.reach.acquire());
        // An iterator's methods might not be inlined.
        while block < reach {
            if acquire(flag_of(self.base, block)) != 0 {
                if let Some(found) = visit(block_at(self.base, block)) {
                    return Some(found);
                }
            }
            block = block.wrapping_add(1);
        }
        None
    }

    /// Whether [`Pool::find_block`] would show the block that has `address`.
    #[inline(always)]
    pub fn has_block_at(&self, acquire: impl Fn(Address) -> u8, address: Address) -> bool {
        let block = address.offset_from(self.base) / BLOCK_BYTES;
        block < self.reach.acquire() && acquire(flag_of(self.base, block)) != 0
    }

    /// The size of its blocks.
    pub fn bytes(&self) -> usize {
        self.stock.lock().buddy.bytes()
    }

    /// How much of that is free.
    pub fn free_bytes(&self) -> usize {
        self.stock.lock().buddy.free_bytes()
    }

    /// Takes `2^order` pages.
    pub fn take(&self, order: u8, wait: Wait, growth: &impl Growth) -> Option<Address> {
        if order >= BLOCK_ORDER {
            return None;
        }
        loop {
            let stock = self.stock.lock();
            let (taken, is_low) = (stock.take(order), self.is_low(&stock.buddy));
            drop(stock);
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
                    return self.stock.lock().take(order);
                }
                growth.cond_resched();
            }
        }
    }

    /// Undoes [`Pool::take`].
    pub fn give_back(&self, address: Address, order: u8) -> Result<Trim, NotTaken> {
        let stock = self.stock.lock();
        stock.buddy.give_back(address, order)?;
        Ok(stock.next_trim())
    }

    /// Makes up the reserve, and says whether it could.
    pub fn top_up(&self, growth: &impl Growth) -> bool {
        loop {
            if !self.is_low(&self.stock.lock().buddy) {
                return true;
            }
            if !growth.grow(Urgency::Needed) {
                return false;
            }
        }
    }

    /// Where its next block must be mapped, unless it has all that it can have.
    pub fn next_block(&self) -> Option<Address> {
        self.stock.lock().buddy.next_block()
    }

    /// Has `map` put a block at `place`. Fails, without calling it, if another CPU has taken that
    /// place since [`Pool::next_block`] gave it. Many that grow at once can leave a surplus.
    #[must_use]
    pub fn add_block(&self, place: Address, map: impl FnOnce() -> Mapping<S>) -> Option<Trim> {
        let mut stock = self.stock.lock();
        // Only the first block is mapped under the lock, as there is nowhere to note its claim.
        let mapping = if stock.buddy.bytes() == 0 && place == self.base {
            map()
        } else {
            stock.buddy.claim(place).then_some(())?;
            drop(stock);
            let mapping = map();
            stock = self.stock.lock();
            mapping
        };
        stock.buddy.add_block(mapping);
        let reach = place.offset_from(self.base) / BLOCK_BYTES + 1;
        self.reach.publish(reach.max(self.reach.get()));
        Some(stock.next_trim())
    }

    /// One round of the watch. After the last, it gives up the blocks that were not needed.
    pub fn trim(&self, shrinkage: &mut impl Shrinkage) -> Trim {
        let stock = self.stock.lock();
        let round = stock.rounds.get();
        if round > WATCH_ROUNDS {
            // Another caller is giving them up.
            return Trim::NotNeeded;
        }
        if !stock.has_surplus() {
            stock.rounds.set(0);
            return Trim::NotNeeded;
        }
        if round == 0 {
            stock.least_idle.set(stock.buddy.idle_blocks());
        }
        stock.rounds.set(round + 1);
        drop(stock);
        if round < WATCH_ROUNDS {
            return Trim::Soon;
        }
        self.give_up_unneeded(shrinkage);
        let stock = self.stock.lock();
        stock.rounds.set(0);
        stock.next_trim()
    }

    /// The lock is held for one block at a time, and all share the waits and the flush.
    fn give_up_unneeded(&self, shrinkage: &mut impl Shrinkage) {
        while self.stock.lock().retire_block() {
            shrinkage.cond_resched();
        }
        if self.retired().next().is_none() {
            return;
        }
        shrinkage.wait_for_readers();
        for place in self.retired() {
            shrinkage.unmap(place);
            shrinkage.cond_resched();
        }
        shrinkage.flush_tlbs();
        // For those who were walking the page tables.
        shrinkage.wait_for_readers();
        shrinkage.free_unmapped();
        for place in self.retired() {
            self.stock.lock().buddy.vacate(place);
            shrinkage.cond_resched();
        }
    }

    fn retired(&self) -> impl Iterator<Item = Address> + '_ {
        let next = |from| self.stock.lock().buddy.next_retired(from);
        core::iter::successors(next(self.base), move |place| next(place.plus(BLOCK_BYTES)))
    }

    fn is_low(&self, buddy: &Buddy<S>) -> bool {
        buddy.free_bytes() < self.reserve_bytes || !buddy.has(RESERVE_ORDER)
    }
}
