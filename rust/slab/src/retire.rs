// SPDX-License-Identifier: GPL-2.0

//! The end of a slab.
//!
//! An invalid free on another CPU may have found the descriptor just before it left the table, so
//! the descriptor is kept for a grace period, with no slot live. The pages go at once, unless the
//! cache's policy defers them too.

use crate::debug;
use crate::heap::Heap;
use crate::meta::Meta;
use crate::node::{SlabList, Unwanted};
use crate::platform::Unplaced;
use crate::platform::{Locked, Platform};
use crate::slab::{Route, Slab};

/// Slabs that have left the table.
pub(crate) struct Retired<P: Platform>(Locked<Batches<P>, P>);

struct Batches<P: Platform> {
    /// Retired before the grace period under way began. Empty exactly when there is none.
    ageing: SlabList<P>,
    /// Retired since.
    waiting: SlabList<P>,
    /// Those of [`Route::SCANNED`], which wait for the platform and are still in the table.
    quarantined: SlabList<P>,
}

impl<P: Platform> Retired<P> {
    pub(crate) fn new() -> Self {
        Self(Locked::<_, P>::unplaced(Batches {
            ageing: SlabList::new(),
            waiting: SlabList::new(),
            quarantined: SlabList::new(),
        }))
    }

    /// Moves the quarantine to `batch`, which is empty.
    pub(crate) fn take_quarantined(&self, batch: &Unwanted<P>) {
        batch.swap(&self.0.lock().quarantined);
    }
}

impl<P: Platform> Heap<P> {
    #[inline(always)]
    pub(crate) fn retire_all(&self, slabs: &Unwanted<P>) {
        while let Some(slab) = slabs.pop_front() {
            self.retire(slab);
        }
    }

    /// Ends a slab that is on no list and has no live slot.
    #[inline(never)]
    pub(crate) fn retire(&self, slab: Meta<Slab<P>>) {
        if slab.cache.is_debugged() {
            // SAFETY: Nothing releases its pages before this function has passed it on.
            unsafe { debug::validate(slab) };
        }
        if slab.route().has(Route::SCANNED) {
            let is_large = slab.route().has(Route::LARGE);
            let dead = if is_large { 0 } else { slab.taken() };
            P::count_dead((usize::from(dead) * slab.slot_bytes()).wrapping_neg());
            // First, so that it is counted in before it can be counted out.
            P::count_quarantined(slab.bytes());
            return self.retired.0.lock().quarantined.push_back(slab);
        }
        self.table.remove(&slab);
        if !slab.cache.policy.defer_release {
            // SAFETY: No slot is live or can become so, and this is the policy's only release.
            unsafe { release_pages(&slab) };
        }
        // Whoever waits for the grace period must not keep this task from starting it.
        let _pin = P::pin();
        let batches = self.retired.0.lock();
        if batches.ageing.is_empty() {
            batches.ageing.push_back(slab);
            drop(batches);
            P::start_grace_period();
        } else {
            batches.waiting.push_back(slab);
        }
    }

    /// Frees what waited for the grace period, and starts the next one if more is waiting.
    ///
    /// # Safety
    ///
    /// It is called once for each `start_grace_period`, after that grace period has ended.
    pub unsafe fn grace_period_ended(&self) {
        let aged = Unwanted::<P>::new();
        let batches = self.retired.0.lock();
        aged.swap(&batches.ageing);
        batches.ageing.swap(&batches.waiting);
        let more = !batches.ageing.is_empty();
        drop(batches);
        if more {
            P::start_grace_period();
        }

        while let Some(slab) = aged.pop_front() {
            // SAFETY: Whoever found the slab in the table has let go of it since, and `retire`
            // kept the pages under this policy.
            unsafe { self.forget(slab, slab.cache.policy.defer_release) };
        }
    }

    /// Frees a slab's metadata, and `with_pages` its pages.
    ///
    /// # Safety
    ///
    /// The slab left the table a grace period ago, and is on no list. `with_pages` says whether it
    /// still has them, and then nobody can reach them.
    pub(crate) unsafe fn forget(&self, slab: Meta<Slab<P>>, with_pages: bool) {
        let (cache, node) = (slab.cache, slab.route().node());
        // SAFETY: The caller vouches for the slab, whose metadata came from its node's arena.
        unsafe {
            if with_pages {
                release_pages(&slab);
            }
            if let Some(extension) = slab.extension.acquire() {
                P::free_extension(self, node, extension.place());
            }
            self.arena(node).free(slab.place());
        }
        // Last, as the cache may be destroyed from here on.
        cache.descriptors.update(|count| count - 1);
    }
}

/// # Safety
///
/// Nobody uses the slab's pages again, and they have not been released before.
unsafe fn release_pages<P: Platform>(slab: &Slab<P>) {
    // SAFETY: The block was got for this purpose, and the caller vouches for the rest.
    unsafe { P::release(slab.cache.purpose(slab.objects), slab.block()) }
}
