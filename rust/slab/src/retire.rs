// SPDX-License-Identifier: GPL-2.0

//! The end of a slab.
//!
//! An invalid free on another CPU may have found the descriptor just before it left the table, so
//! the descriptor stays for a grace period, with no slot live. The pages go at once, unless the
//! cache's policy defers them too.

use crate::debug::check;
use crate::flags::SlabFlags;
use crate::raw::end::{EndedSlab, EndedSlabs};
use crate::raw::meta::start_due_grace_period;
use crate::raw::queue::Queue;
use crate::raw::types::{Heap, Platform, Retired, Slab};

impl<P: Platform> Heap<P> {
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
        if slab.flags().has(SlabFlags::SCANNED) {
            let is_large = slab.flags().has(SlabFlags::LARGE);
            let dead = if is_large { 0 } else { slab.taken() };
            P::count_dead((usize::from(dead) * slab.slot_bytes()).wrapping_neg());
            // First, so that it is counted in before it can be counted out.
            P::count_quarantined(slab.bytes());
            return self.waiting.lock().quarantine.push(ended);
        }
        let retired = self.remove_from_table(ended);
        // Whoever waits for the grace period must not keep this task from starting it.
        let _pin = P::pin();
        let waiting = self.waiting.lock();
        if waiting.this_period.is_empty() {
            waiting.this_period.push(retired);
            drop(waiting);
            start_due_grace_period::<P>();
        } else {
            waiting.next_period.push(retired);
        }
    }

    /// Takes the slabs that were retired before the latest grace period began, and starts the next
    /// period if more are waiting.
    #[inline(always)]
    pub(crate) fn advance_grace_period(&self) -> Queue<Slab<P>, Retired> {
        let expired = Queue::new();
        let waiting = self.waiting.lock();
        expired.swap(&waiting.this_period);
        waiting.this_period.swap(&waiting.next_period);
        let more = !waiting.this_period.is_empty();
        drop(waiting);
        if more {
            start_due_grace_period::<P>();
        }
        expired
    }
}
