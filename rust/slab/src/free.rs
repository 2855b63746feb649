// SPDX-License-Identifier: GPL-2.0

//! Freeing: the check, the way into a sheaf, and the way from there back to the slabs.

use crate::cache::Cache;
use crate::heap::Heap;
use crate::inspect::Object;
use crate::meta::Meta;
use crate::node::Unwanted;
use crate::platform::{Freed, Platform};
use crate::policy::Reuse;
use crate::sheaf::OpenSheaf;
use crate::slab::{Route, Slab, Slot, SlotView};
use crate::state::{MapEntry, SlotState};
use core::{iter, ptr, slice};
use ironheap_base::Address;

/// A free that changed nothing. [`Heap::explain_refusal`] says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refused;

impl<P: Platform> Heap<P> {
    /// Frees the object that starts at `address`. Anything but the start of a live object is
    /// refused, as is an object of a cache other than `expected`.
    #[inline(always)]
    pub fn free(&self, address: Address, expected: Option<&Cache<P>>) -> Result<(), Refused> {
        let pin = P::pin();
        let view = self
            .slot_starting_at(address, expected, &pin)
            .ok_or(Refused)?;
        if P::SCANS && view.slab.route().reasons() == Route::SCANNED {
            return self.bury_live(view, pin);
        }
        let cache = view.slab.cache;
        let mut slot = view.claim(MapEntry::LIVE).ok_or(Refused)?;

        if let Some(mut sheaf) = cache.open_sheaf(&pin) {
            if view.slab.route() == Route(sheaf.node().0) {
                match sheaf.local().push(slot) {
                    Ok(()) => return Ok(()),
                    Err(left_over) => slot = left_over,
                }
            }
        }
        self.free_routed(view.slab, slot, pin);
        Ok(())
    }

    /// [`Heap::free`] for each of `objects`. Those that are refused go to `refused`.
    #[inline(always)]
    pub fn free_bulk(
        &self,
        cache: &Cache<P>,
        objects: &[Address],
        mut refused: impl FnMut(Address),
    ) {
        let mut objects = objects.iter();
        self.free_into_sheaf(cache, &mut objects);
        for &object in objects {
            if self.free(object, Some(cache)).is_err() {
                refused(object);
            }
        }
    }

    /// Opens the sheaf once, and takes from `objects` for as long as they can go straight into it.
    #[inline(always)]
    fn free_into_sheaf(
        &self,
        cache: &Cache<P>,
        objects: &mut slice::Iter<'_, Address>,
    ) -> Option<()> {
        let pin = P::pin();
        let mut sheaf = cache.open_sheaf(&pin)?;
        let straight = Route(sheaf.node().0);
        let mut stack = sheaf.local();
        let room = stack.capacity().saturating_sub(stack.len());
        for &address in objects.as_slice().iter().take(room) {
            let view = self.slot_starting_at(address, Some(cache), &pin)?;
            let slot = (view.slab.route() == straight).then(|| view.claim(MapEntry::LIVE))??;
            // SAFETY: There is room for this many.
            unsafe { stack.push_unchecked(slot) };
            objects.next();
        }
        Some(())
    }

    #[inline(always)]
    pub(crate) fn slot_starting_at(
        &self,
        address: Address,
        expected: Option<&Cache<P>>,
        pin: &P::Pin,
    ) -> Option<SlotView<P>> {
        let view = self.slot_around(address, pin)?;
        let is_expected = expected.map_or(true, |expected| ptr::eq(expected, &*view.slab.cache));
        (view.address == address && is_expected).then_some(view)
    }

    /// Takes a slot wherever its slab's route says.
    #[inline(never)]
    fn free_routed(&self, slab: Meta<Slab<P>>, slot: Slot<P>, pin: P::Pin) {
        let route = Self::show_freed(slab, &slot, &pin);
        self.place_freed(slab, route, slot, pin)
    }

    /// Shows the object to the platform if the slab's route says so, and returns the route.
    #[inline(always)]
    pub(crate) fn show_freed(slab: Meta<Slab<P>>, slot: &Slot<P>, _pin: &P::Pin) -> Route {
        let (cache, route) = (slab.cache, slab.route());
        if route.has(Route::WATCHED) {
            let object = Freed {
                owner: cache.owner(),
                address: slot.address(),
                bytes: slab.slot_bytes(),
                index: slot.index().into(),
                node: route.node(),
                extension: slab.extension.acquire().map(Meta::place),
            };
            // SAFETY: `slot` is that object's.
            unsafe { P::freed(object) };
        }
        route
    }

    #[inline(always)]
    pub(crate) fn place_freed(
        &self,
        slab: Meta<Slab<P>>,
        route: Route,
        mut slot: Slot<P>,
        pin: P::Pin,
    ) {
        let cache = slab.cache;
        if route.0 & (Route::SCANNED | Route::LARGE) == Route::SCANNED {
            return self.bury(slab, slot, pin);
        }
        if !route.has(Route::LARGE | Route::DELAYED | Route::RESERVES) {
            if let Some(mut sheaf) = cache
                .open_sheaf(&pin)
                .filter(|sheaf| sheaf.node() == route.node())
            {
                match sheaf.local().push(slot) {
                    Ok(()) => return,
                    Err(left_over) => slot = left_over,
                }
            }
        }
        self.free_slowly(slab, slot, pin);
    }

    #[inline(never)]
    fn free_slowly(&self, slab: Meta<Slab<P>>, mut slot: Slot<P>, pin: P::Pin) {
        let (cache, route) = (slab.cache, slab.route());
        if route.has(Route::DELAYED) {
            P::count_dead(slab.slot_bytes());
            return slot.withhold();
        }
        if route.has(Route::LARGE) {
            // Clearing up to 4 MiB should not keep others off the CPU.
            drop(pin);
            return self.retire(slab);
        }
        let unwanted = Unwanted::new();
        'placed: {
            let wants_sheaf = !route.has(Route::RESERVES);
            if let Some(mut sheaf) = wants_sheaf
                .then(|| self.open_or_make_sheaf(&cache, &pin))
                .flatten()
            {
                let local = route.node() == sheaf.node();
                let mut stack = if local { sheaf.local() } else { sheaf.remote() };
                if stack.is_full() {
                    let batch = if local { stack.len() / 2 } else { stack.len() };
                    stack.remove_oldest(batch, |slots| return_to_slabs(&cache, slots, &unwanted));
                }
                match stack.push(slot) {
                    Ok(()) => break 'placed,
                    Err(left_over) => slot = left_over,
                }
            }
            return_to_slabs(&cache, iter::once(slot), &unwanted);
        }
        self.retire_all(&unwanted);
    }

    /// Returns the slots in this CPU's sheaf to their slabs. It fails, and should be tried again,
    /// only in an interrupt of code that is using the sheaf.
    #[must_use]
    pub fn drain(&self, cache: &Cache<P>) -> bool {
        let pin = P::pin();
        if cache.sheaf_link(&pin).get().is_none() {
            return true;
        }
        let drained = cache
            .open_sheaf(&pin)
            .map(|sheaf| self.drain_sheaf(cache, sheaf));
        drained.is_some()
    }

    /// [`Heap::drain`] for a CPU that has stopped.
    ///
    /// # Safety
    ///
    /// During the call `cpu` does not run and nobody else drains it. It stopped outside the
    /// allocator, and all that it wrote is visible to the caller.
    pub unsafe fn drain_stopped_cpu(&self, cache: &Cache<P>, cpu: usize) {
        let Some(sheaf) = cache.sheaf_of(cpu) else {
            return;
        };
        // SAFETY: The caller has the sheaf to itself.
        if let Some(sheaf) = unsafe { OpenSheaf::new(sheaf) } {
            self.drain_sheaf(cache, sheaf);
        }
    }

    fn drain_sheaf(&self, cache: &Cache<P>, mut sheaf: OpenSheaf<'_, P>) {
        let unwanted = Unwanted::new();
        return_to_slabs(cache, sheaf.local().remove_newest(usize::MAX), &unwanted);
        return_to_slabs(cache, sheaf.remote().remove_newest(usize::MAX), &unwanted);
        drop(sheaf);
        self.retire_all(&unwanted);
    }

    /// Gives up the cache's slabs that have no live or cached slot, but for those of
    /// [`Reuse::Delayed`] that have dead ones. Says how many slabs it has left.
    pub fn shrink(&self, cache: &Cache<P>) -> usize {
        let unwanted = Unwanted::new();
        let mut left = 0;
        for node in cache.all_nodes().iter().map(|node| node.lock()) {
            node.give_up_empty(&unwanted);
            if cache.policy.reuse == Reuse::Scanned {
                node.give_up_lifeless(&unwanted);
            }
            left += node.slabs.get();
        }
        self.retire_all(&unwanted);
        left
    }

    /// Frees each dead slot of [`Reuse::Delayed`] for which `reusable`, called with the task
    /// pinned, says so. Returns how many. No scan may be under way.
    pub fn free_dead_if(&self, mut reusable: impl FnMut(&Object<'_, P>) -> bool) -> usize {
        let mut revived = 0;
        self.for_each_slot(SlotState::Dead, |object| {
            let view = &object.view;
            if let Some(slot) = (view.slab.route().has(Route::DELAYED) && reusable(object))
                .then(|| view.claim(MapEntry::dead(view.index as u16)))
                .flatten()
            {
                self.free_dead(view.slab, slot);
                revived += 1;
            }
        });
        revived
    }

    /// Frees the dead slot of [`Reuse::Delayed`] that starts at `address`. No scan may be under
    /// way.
    pub fn free_dead_at(&self, address: Address) -> Result<(), Refused> {
        let pin = P::pin();
        let view = self.slot_starting_at(address, None, &pin);
        let view = view
            .filter(|view| view.slab.route().has(Route::DELAYED))
            .ok_or(Refused)?;
        let slot = view
            .claim(MapEntry::dead(view.index as u16))
            .ok_or(Refused)?;
        self.free_dead(view.slab, slot);
        Ok(())
    }

    /// Puts a slot that was dead on its slab's free list.
    pub(crate) fn free_dead(&self, slab: Meta<Slab<P>>, slot: Slot<P>) {
        P::count_dead(slab.slot_bytes().wrapping_neg());
        let unwanted = Unwanted::new();
        return_to_slabs(&slab.cache, iter::once(slot), &unwanted);
        self.retire_all(&unwanted);
    }
}

/// Puts slots on their slabs' free lists, taking a node's lock once for each run of its slots.
#[inline(always)]
pub(crate) fn return_to_slabs<P: Platform>(
    cache: &Cache<P>,
    slots: impl Iterator<Item = Slot<P>>,
    unwanted: &Unwanted<P>,
) {
    let mut slots = slots.map(|slot| (slot.slab(), slot));
    let mut next = slots.next();
    while let Some((mut slab, mut slot)) = next {
        let node = slab.route().node();
        let slabs = cache.node(node).lock();
        let mut count = 0usize;
        next = loop {
            slabs.put(slab, slot, unwanted);
            count = count.wrapping_add(1);
            match slots.next() {
                Some(same) if same.0.route().node() == node => (slab, slot) = same,
                other => break other,
            }
        };
        slabs.count_freed(count);
    }
}
