// SPDX-License-Identifier: GPL-2.0

//! The end of a slab.
//!
//! An invalid free on another CPU may have found the descriptor just before it left the table, so
//! the descriptor stays for a grace period, with no slot live. The pages go at once, unless the
//! cache's policy defers them too.
//!
//! Each CPU queues what it retires, and all share one grace period at a time. It is started by the
//! first CPU to have a slab waiting, and then by the end of the last period for as long as any has.
//!
//! The page allocator is likely to give a CPU the block that it has just released. If that is for
//! the same cache, the descriptor is used again at once. All that a late free has read from it is
//! then still true, and it finds what a free that began now would find.

use crate::debug::check;
use crate::flags::SlabFlags;
use crate::raw::end::{EndedSlab, EndedSlabs};
use crate::raw::meta::start_due_grace_period;
use crate::raw::pinned::Uncounted;
use crate::raw::queue::{Owned, Queue};
use crate::raw::types::{Heap, Platform, Retired, Slab};

impl<P: Platform> Heap<P> {
    /// Counts a scanned slot that has just become dead. If it was its slab's last, the slab ends.
    #[inline(always)]
    pub(crate) fn count_dead_slot(&self, slot: Uncounted<P>) {
        (slot.slab().cache).count_dead(slot.slab().cache.geometry.stride());
        slot.count(|slab| self.retire_dead(slab))
    }

    #[inline(never)]
    fn retire_dead(&self, ended: EndedSlab<P>) {
        let slab = ended.get();
        slab.lock_shard(&slab.cache).count_out(&slab);
        self.retire(ended);
    }

    #[inline(always)]
    pub(crate) fn retire_all(&self, slabs: &EndedSlabs<P>) {
        while let Some(slab) = slabs.pop() {
            self.retire(slab);
        }
    }

    /// Has a slab wait for a grace period, or in the quarantine.
    #[inline(never)]
    pub(crate) fn retire(&self, ended: EndedSlab<P>) {
        let slab = ended.get();
        if slab.cache.is_debugged {
            check::validate(slab);
        }
        if slab.cache.is_guarded() {
            self.end_extension(&ended);
        }
        if slab.flags().has(SlabFlags::SCANNED) {
            let dead = usize::from(slab.taken()) * slab.slot_bytes();
            slab.cache.count_dead(dead.wrapping_neg());
            return self.enter_quarantine(ended);
        }
        let retired = self.remove_from_table(ended);
        // Whoever waits for the grace period must not keep this task from starting it.
        let pin = P::pin();
        let waiting = &self.waiting[P::current(&pin)];
        let periods = waiting.periods.lock();
        if waiting.is_counted.get() == 0 {
            waiting.is_counted.set(1);
            if self.waiting_cpus.replace_with(|count| count + 1) == 0 {
                periods.this.push(retired);
                drop(periods);
                return start_due_grace_period::<P>();
            }
        }
        periods.next.push(retired);
    }

    /// Passes the slabs that were retired before the latest grace period began to `free`. If more
    /// are waiting, their period starts first, so that it passes during the freeing.
    #[inline(always)]
    pub(crate) fn advance_grace_period(&self, free: impl Fn(Owned<Slab<P>, Retired>)) {
        let expired = Queue::new();
        let mut done = 0;
        // A CPU that is being counted just now has nothing that waits for this period.
        for waiting in self.waiting.iter().filter(|it| it.is_counted.get() != 0) {
            let periods = waiting.periods.lock();
            expired.append(&periods.this);
            periods.this.swap(&periods.next);
            if periods.this.is_empty() {
                waiting.is_counted.set(0);
                done += 1;
            }
        }
        if self.waiting_cpus.replace_with(|count| count - done) != done {
            start_due_grace_period::<P>();
        }
        while let Some(slab) = expired.pop() {
            free(slab);
        }
    }
}
