// SPDX-License-Identifier: GPL-2.0

//! The heap's part in a scan, which frees the dead slots that nothing points at.
//!
//! First [`Heap::mark_candidates`] goes over all frames. Then each pointer goes to
//! [`Heap::note_pointer`]. After a grace period, [`Heap::free_candidates`] frees the slots that were
//! dead before, and that no pointer leads into. Any number of tasks can share each step, while
//! others allocate and free. Calls in any other order may free a slot that is still pointed at, but
//! leave the heap consistent.

use crate::error::Refused;
use crate::flags::SlabFlags;
use crate::free::return_to_slabs;
use crate::inspect::Object;
use crate::raw::end::EndedSlabs;
use crate::raw::types::{Heap, Platform, Slab, SlabRef, Slot};
use crate::state::SlotState;
use core::iter;
use core::ops::Range;
use ironheap_base::{Address, Frame, PAGE_SIZE};

/// A smaller usercopy region is not worth splitting an object for.
const LARGEST_SCANNED_REGION: usize = 64;

/// What a scan must read of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// It is in no slab.
    NoSlab,
    /// All of it, as what is not live is zero.
    Whole,
    /// What [`Heap::for_each_live_range`] shows.
    LiveObjects,
}

impl<P: Platform> Heap<P> {
    /// Makes each dead slot of the slabs that start in `frames` a candidate for reuse, and shows it
    /// to `visit` with the task pinned. Returns the size of their guarded caches' free slots that
    /// have been used. `cond_resched` is called between slabs.
    #[inline]
    pub fn mark_candidates(
        &self,
        frames: Range<Frame>,
        cond_resched: impl Fn(),
        mut visit: impl FnMut(Range<Address>),
    ) -> usize {
        let mut holes = 0;
        self.for_each_slab_in(frames, cond_resched, |slab| {
            let (bytes, has_dead) = (slab.slot_bytes(), may_have_dead_slots(&slab));
            let counts_holes = slab.cache.is_guarded() && !slab.is_quarantined();
            if !has_dead && (!counts_holes || slab.taken() == slab.objects) {
                return;
            }
            for slot in slab.slots() {
                let entry = slot.entry();
                let is_hole = entry.state() == SlotState::Free && !entry.is_fresh();
                holes += bytes * usize::from(counts_holes && is_hole);
                if has_dead && slot.mark_candidate() {
                    visit(slot.address()..slot.address().plus(bytes));
                }
            }
        });
        holes
    }

    /// Keeps the slot that `address` is in dead, if it is so.
    #[inline]
    pub fn note_pointer(&self, address: Address) {
        if let Some(object) = self.locate(address, &P::pin()) {
            object.slot.unmark_candidate();
        }
    }

    /// Frees the slots that are still candidates in the slabs that start in `frames`, and returns
    /// their size. `cond_resched` is called between slabs.
    pub fn free_candidates(&self, frames: Range<Frame>, cond_resched: impl Fn()) -> usize {
        let mut freed = 0;
        self.for_each_slab_in(frames, cond_resched, |slab| {
            if may_have_dead_slots(&slab) {
                freed += self.free_candidates_of(slab);
            }
        });
        freed
    }

    /// Each is claimed and freed under one hold of the lock, or it would look live to
    /// [`Heap::shrink`] in between.
    fn free_candidates_of(&self, slab: SlabRef<'_, P>) -> usize {
        let (cache, ended) = (&*slab.cache, EndedSlabs::new());
        let shard = slab.lock_shard(cache);
        let mut count = 0;
        for slot in slab.slots().filter_map(|slot| slot.claim_candidate()) {
            shard.put(slot.with_slab(), &ended);
            count += 1;
        }
        shard.count_freed(count);
        cache.offer_spare_slots(&shard);
        drop(shard);
        let bytes = count * slab.slot_bytes();
        cache.count_dead(bytes.wrapping_neg());
        self.retire_all(&ended);
        bytes
    }

    /// Frees each dead slot of [`crate::Reuse::Delayed`] for which `reusable`, called with the task
    /// pinned, says so. Returns how many.
    pub fn free_dead_if(&self, mut reusable: impl FnMut(&Object<'_, P>) -> bool) -> usize {
        let mut freed = 0;
        self.for_each_slot(SlotState::Dead, |object| {
            let slot = object.slot;
            let is_wanted = is_delayed(&slot.slab()) && reusable(object);
            if let Some(held) = is_wanted.then(|| slot.claim_dead()).flatten() {
                self.free_dead(&slot.slab(), held);
                freed += 1;
            }
        });
        freed
    }

    /// Frees the dead slot of [`crate::Reuse::Delayed`] that starts at `address`.
    pub fn free_dead_at(&self, address: Address) -> Result<(), Refused> {
        let pin = P::pin();
        let slot = self.slot_starting_at(address, None, &pin).ok_or(Refused)?;
        self.free_dead(&slot.slab(), slot.claim_dead().ok_or(Refused)?);
        Ok(())
    }

    /// Puts a slot that was dead on the free list of `slab`, which is its own.
    fn free_dead(&self, slab: &Slab<P>, slot: Slot<P>) {
        slab.cache.count_dead(slab.slot_bytes().wrapping_neg());
        let ended = EndedSlabs::new();
        return_to_slabs(&slab.cache, iter::once(slot), &ended);
        self.retire_all(&ended);
    }

    /// How to read `frame`.
    #[inline(always)]
    pub fn contents_of(&self, frame: Frame, pin: &P::Pin) -> Contents {
        match self.table.slab_at(frame, pin) {
            None => Contents::NoSlab,
            Some(slab) if slab.cache.policy.wipes() && user_region(&slab).is_none() => {
                Contents::Whole
            }
            Some(_) => Contents::LiveObjects,
        }
    }

    /// Shows the parts of `frame` that are in live objects, as few ranges of offsets in it, if
    /// `is_wanted` says so of their cache's owner. Under [`crate::Policy::holds_user_data`], a large
    /// usercopy region is left out.
    #[inline]
    pub fn for_each_live_range(
        &self,
        frame: Frame,
        pin: &P::Pin,
        is_wanted: impl FnOnce(Option<&P::Owner>) -> bool,
        mut visit: impl FnMut(Range<usize>),
    ) {
        let Some(slab) = self.table.slab_at(frame, pin) else {
            return;
        };
        if !is_wanted(slab.cache.owner()) {
            return;
        }
        let (page, bytes) = ((frame.0 - slab.frame.0) * PAGE_SIZE, slab.slot_bytes());
        let region = user_region(&slab).unwrap_or(bytes..bytes);
        let in_page = |offset: usize| offset.saturating_sub(page).min(PAGE_SIZE);
        let mut run = 0..0;
        let mut add = |part: Range<usize>| {
            let part = in_page(part.start)..in_page(part.end);
            if part.is_empty() {
                return;
            }
            if part.start != run.end {
                let done = core::mem::replace(&mut run, part.clone());
                (!done.is_empty()).then(|| visit(done));
            }
            run.end = part.end;
        };
        let [first, last] = [page, page + PAGE_SIZE - 1].map(|it| slab.cache.geometry.index_at(it));
        let slots = (first..=last).map_while(|index| slab.slot_at(index));
        for slot in slots.filter(|slot| slot.entry().state() == SlotState::Live) {
            let start = slot.index() * bytes;
            add(start..start + region.start);
            add(start + region.end..start + bytes);
        }
        if !run.is_empty() {
            visit(run);
        }
    }

    /// The address that the heap gave out for the byte at `address`, which may be in another
    /// mapping of the same frame.
    pub fn own_address(&self, address: Address) -> Option<Address> {
        let (frame, pin) = (P::frame_of(address), P::pin());
        let slab = (self.table.slab_at(frame, &pin)).filter(|_| frame < self.table.end())?;
        let page = slab.base.plus((frame.0 - slab.frame.0) * PAGE_SIZE);
        Some(page.plus(address.0 % PAGE_SIZE))
    }
}

/// It says no of a slab that has ended.
#[inline(always)]
fn may_have_dead_slots<P: Platform>(slab: &Slab<P>) -> bool {
    is_delayed(slab) || (1..slab.objects).contains(&slab.dead())
}

/// The part of each object that a scan leaves out.
#[inline(always)]
fn user_region<P: Platform>(slab: &Slab<P>) -> Option<Range<usize>> {
    let region = &slab.cache.usercopy_region;
    (slab.cache.policy.holds_user_data && region.len() > LARGEST_SCANNED_REGION)
        .then(|| region.clone())
}

/// Such a slab does not count its dead slots.
#[inline(always)]
fn is_delayed<P: Platform>(slab: &Slab<P>) -> bool {
    slab.flags().has(SlabFlags::DELAYED)
}
