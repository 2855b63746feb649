// SPDX-License-Identifier: GPL-2.0

//! Freeing: the check, the way into a sheaf, and the way from there back to the slabs.

use crate::error::Refused;
use crate::flags::SlabFlags;
use crate::policy::Reuse;
use crate::raw::cache::OpenSheafOf;
use crate::raw::end::EndedSlabs;
use crate::raw::pinned::{Claimed, Uncounted};
use crate::raw::types::{Cache, Heap, Platform, Slot};
use core::iter;
use ironheap_base::{Address, Store};

impl<P: Platform> Heap<P> {
    /// Frees the object that starts at `address`. Anything but the start of a live object is
    /// refused, as is an object of a cache other than `expected`.
    #[inline(always)]
    pub fn free(
        &self,
        address: Address,
        expected: Option<&Cache<P>>,
        caller: Address,
    ) -> Result<(), Refused> {
        (self.try_free(address, expected, caller)).map_err(|_pin| Refused)
    }

    #[inline(always)]
    fn try_free(
        &self,
        address: Address,
        expected: Option<&Cache<P>>,
        caller: Address,
    ) -> Result<(), P::Pin> {
        match self.pin_slot(address, expected)?.into_scanned() {
            Ok(slot) => slot.make_dead()?.out_of_line(self, caller, Self::bury),
            Err(slot) if P::Store::is_gated() && slot.free_at_once() => {}
            Err(slot) => {
                let slot = slot.claim_live()?;
                let flags = slot.flags();
                if let Err(slot) = slot.push_if(|node| flags == SlabFlags::plain(node)) {
                    slot.out_of_line(self, Self::kept(caller), Self::free_by_flags);
                }
            }
        }
        Ok(())
    }

    /// [`Heap::free`] for each of `objects`. Those that are refused go to `refused`.
    #[inline(always)]
    pub fn free_bulk(
        &self,
        cache: &Cache<P>,
        objects: &[Address],
        caller: Address,
        mut refused: impl FnMut(Address),
    ) {
        let freed = self.free_into_sheaf(cache, objects);
        for &object in objects.get(freed..).unwrap_or_default() {
            if self.free(object, Some(cache), caller).is_err() {
                refused(object);
            }
        }
    }

    /// Opens the sheaf once, and frees `objects` for as long as they can go straight into it. Says
    /// how many that was.
    #[inline(always)]
    fn free_into_sheaf(&self, cache: &Cache<P>, objects: &[Address]) -> usize {
        let pin = P::pin();
        let Some(mut sheaf) = cache.open_sheaf(&pin) else {
            return 0;
        };
        let plain = SlabFlags::plain(sheaf.node());
        let takes = sheaf.taken_shards(P::tick());
        let mut stack = sheaf.local();
        stack.push_each(objects, |&address| {
            let slot = self.slot_starting_at(address, Some(cache), &pin)?;
            (slot.slab().flags() == plain && takes(slot.slab().shard()))
                .then(|| slot.claim_intact())?
        })
    }

    #[inline(always)]
    fn free_by_flags(&self, mut slot: Claimed<P>, caller: Address) {
        Self::show_if_watched(&mut slot);
        self.put_away(slot, Self::kept(caller))
    }

    /// Without guarded caches, no register need hold the caller.
    #[inline(always)]
    fn kept(caller: Address) -> Address {
        match P::GUARDS {
            true => caller,
            false => Address(0),
        }
    }

    /// The fast path's end for a scanned slot, which is dead already.
    #[inline(always)]
    fn bury(&self, slot: Uncounted<P>, caller: Address) {
        slot.end_life(caller);
        self.count_dead_slot(slot)
    }

    #[inline(always)]
    pub(crate) fn show_if_watched(slot: &mut Claimed<P>) {
        if slot.flags().has(SlabFlags::WATCHED) {
            slot.show_to_platform();
        }
    }

    /// Puts a freed slot wherever its slab's flags say.
    #[inline(always)]
    pub(crate) fn put_away(&self, mut slot: Claimed<P>, caller: Address) {
        let flags = slot.flags();
        if flags.counts_dead() {
            slot.end_life(caller);
            if let Some(dead) = slot.make_dead() {
                self.count_dead_slot(dead);
            }
            return;
        }
        if !flags.has(SlabFlags::LARGE | SlabFlags::DELAYED | SlabFlags::RESERVES) {
            match slot.push_if(|node| node == flags.node()) {
                Ok(()) => return,
                Err(left_over) => slot = left_over,
            }
        }
        slot.out_of_line(self, caller, Self::free_slowly);
    }

    #[inline(always)]
    fn free_slowly(&self, slot: Claimed<P>, caller: Address) {
        let flags = slot.flags();
        if flags.has(SlabFlags::DELAYED | SlabFlags::LARGE) {
            slot.end_life(Self::kept(caller));
        }
        if flags.has(SlabFlags::DELAYED) {
            slot.slab().cache.count_dead(slot.slab().slot_bytes());
            return drop(slot.make_dead());
        }
        let (pinned, mut slot) = match slot.end_if_large() {
            // Without the pin, since clearing up to 4 MiB should not keep others off the CPU.
            Ok(slab) => return self.retire(slab),
            Err(slot) => slot.into_parts(),
        };
        let slab = pinned.slab();
        let (cache, ended) = (&*slab.cache, EndedSlabs::new());
        'placed: {
            let wants_sheaf = !flags.has(SlabFlags::RESERVES);
            if let Some(mut sheaf) = wants_sheaf
                .then(|| self.open_or_make_sheaf(cache, pinned.pin()))
                .flatten()
            {
                let local = flags.node() == sheaf.node();
                if local && !sheaf.takes(slab.shard(), P::tick) {
                    let own = cache.own_shard(flags.node(), pinned.pin());
                    // A CPU without a shard of its own shares its slabs anyway.
                    let own = own.map_or(slab.shard(), |own| own.number);
                    sheaf.set_shard(own);
                    if own != slab.shard() {
                        break 'placed send_home(cache, sheaf, slot, &ended);
                    }
                }
                let mut stack = if local { sheaf.local() } else { sheaf.remote() };
                if stack.is_full() {
                    let batch = if local { stack.len() / 2 } else { stack.len() };
                    stack.remove_oldest(batch, |slots| return_to_slabs(cache, slots, &ended));
                }
                match stack.push(slot) {
                    Ok(()) => break 'placed,
                    Err(left_over) => slot = left_over,
                }
            }
            return_to_slabs(cache, iter::once(slot), &ended);
        }
        self.retire_all(&ended);
    }

    /// Returns the slots in this CPU's sheaf to their slabs. It fails, and should be tried again,
    /// only in an interrupt of code that is using the sheaf.
    #[must_use]
    pub fn drain(&self, cache: &Cache<P>) -> bool {
        let drain_part = |part: &Cache<P>| {
            let pin = P::pin();
            if part.local_sheaf(&pin).is_none() {
                return true;
            }
            let drained = (part.open_sheaf(&pin)).map(|sheaf| self.drain_sheaf(part, sheaf));
            drained.is_some()
        };
        cache.parts().filter(|part| !drain_part(part)).count() == 0
    }

    pub(crate) fn drain_sheaf(&self, cache: &Cache<P>, mut sheaf: OpenSheafOf<'_, P>) {
        let ended = EndedSlabs::new();
        return_to_slabs(cache, sheaf.local().remove_newest(usize::MAX), &ended);
        return_to_slabs(cache, sheaf.remote().remove_newest(usize::MAX), &ended);
        drop(sheaf);
        self.retire_all(&ended);
    }

    /// Gives up the cache's slabs that have no live or cached slot, but for those of
    /// [`Reuse::Delayed`] that have dead ones. Says how many slabs it has left.
    pub fn shrink(&self, cache: &Cache<P>) -> usize {
        self.shrink_yielding(cache, || ())
    }

    /// The same, with a call of `cond_resched` after each short hold of a lock.
    pub fn shrink_yielding(&self, cache: &Cache<P>, mut cond_resched: impl FnMut()) -> usize {
        let has_dead_slabs = cache.policy.reuse == Reuse::Scanned;
        let mut left = 0;
        for shard in cache.parts().flat_map(|it| it.shards(None)) {
            // Without allocations a slab joins a list only once, so this many steps reach them all.
            let mut steps_left = shard.lock().slabs.get();
            left += loop {
                let (ended, shard) = (EndedSlabs::new(), shard.lock());
                shard.end_empty_slabs(&ended);
                let has_seen_all = !has_dead_slabs || shard.end_dead_slabs(SHRINK_BATCH, &ended);
                let slabs = shard.slabs.get();
                drop(shard);
                self.retire_all(&ended);
                cond_resched();
                steps_left = steps_left.saturating_sub(SHRINK_BATCH);
                if has_seen_all || steps_left == 0 {
                    break slabs;
                }
            };
        }
        left
    }
}

/// The slabs that a shrink looks at while it keeps interrupts off.
const SHRINK_BATCH: usize = 256;

/// Empties `sheaf`, which has met a `stray` of another CPU's shard and may hold more.
///
/// A stray that stays in use here keeps a line of its map moving between the two CPUs. But sending
/// it home moves several lines, which is too dear for each free of a CPU that frees little else.
/// So this is done at most once in a tick.
#[cold]
#[inline(never)]
fn send_home<P: Platform>(
    cache: &Cache<P>,
    mut sheaf: OpenSheafOf<'_, P>,
    stray: Slot<P>,
    ended: &EndedSlabs<P>,
) {
    sheaf.set_emptied_at(P::tick());
    let mut stack = sheaf.local();
    return_to_slabs(cache, stack.remove_newest(usize::MAX).chain([stray]), ended);
}

/// Puts slots of `cache` on their slabs' free lists, taking a shard's lock once for each run of
/// its slots.
#[inline(always)]
pub(crate) fn return_to_slabs<P: Platform>(
    cache: &Cache<P>,
    slots: impl Iterator<Item = Slot<P>>,
    ended: &EndedSlabs<P>,
) {
    let mut slots = slots.map(Slot::with_slab);
    let mut next = slots.next();
    while let Some(mut slot) = next {
        let shard = slot.slab().lock_shard(cache);
        let number = shard.number;
        let mut count = 0usize;
        next = loop {
            shard.put(slot, ended);
            count = count.wrapping_add(1);
            match slots.next() {
                Some(same) if same.slab().shard() == number => slot = same,
                other => break other,
            }
        };
        shard.count_freed(count);
        cache.offer_spare_slots(&shard);
    }
}
