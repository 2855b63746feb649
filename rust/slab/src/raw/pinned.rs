// SPDX-License-Identifier: GPL-2.0

//! The steps of a free. Each owns the pin that keeps its slab's descriptor, where a [`SlabRef`]
//! would borrow it, so that a fast path can leave by a tail call. A step that fails gives the pin
//! back, so that all refusals share the code that drops it.

use super::meta::Held;
use super::queue::Owned;
use super::slot::SlotRef;
use super::types::{Cache, Ended, Freed, Platform, Slab, SlabRef, Slot};
use crate::flags::SlabFlags;
use crate::state::MapEntry;
use ironheap_base::{Address, Node, Store};

/// A descriptor, and a pin that keeps it.
///
/// # Invariants
///
/// The slab was in the table at some time since `pin` was taken.
pub(crate) struct PinnedSlab<P: Platform> {
    slab: Held<Slab<P>>,
    pin: P::Pin,
}

impl<P: Platform> PinnedSlab<P> {
    #[inline(always)]
    pub(crate) fn slab(&self) -> SlabRef<'_, P> {
        self.slab.meta()
    }

    #[inline(always)]
    pub(crate) fn pin(&self) -> &P::Pin {
        &self.pin
    }
}

/// A slot in any state, and a pin that keeps its descriptor.
///
/// # Invariants
///
/// `slot` was borrowed from `pin`, and is lent for no longer than this is borrowed.
pub(crate) struct PinnedSlot<P: Platform> {
    slot: SlotRef<'static, P>,
    pin: P::Pin,
}

impl<P: Platform> PinnedSlot<P> {
    /// Pins the task, and has `look_up` find a slot.
    #[inline(always)]
    pub(crate) fn find(
        look_up: impl FnOnce(&P::Pin) -> Option<SlotRef<'_, P>>,
    ) -> Result<Self, P::Pin> {
        let pin = P::pin();
        // SAFETY: The descriptor stays as long as the pin, which goes with it.
        match look_up(&pin).map(|slot| unsafe { slot.extend() }) {
            Some(slot) => Ok(Self { slot, pin }),
            None => Err(pin),
        }
    }

    #[inline(always)]
    pub(crate) fn slot(&self) -> SlotRef<'_, P> {
        self.slot
    }

    #[inline(always)]
    pub(crate) fn into_slab(self) -> PinnedSlab<P> {
        PinnedSlab {
            // SAFETY: The pin that keeps the descriptor goes with it.
            slab: unsafe { self.slot.slab().hold() },
            pin: self.pin,
        }
    }

    /// Succeeds if the platform has a fast path for [`SlabFlags::SCANNED`], and the slab has no
    /// other flag.
    #[inline(always)]
    pub(crate) fn into_scanned(self) -> Result<ScannedSlot<P>, Self> {
        match P::SCANS && self.slot.slab().flags().has_only(SlabFlags::SCANNED) {
            true => Ok(ScannedSlot(self)),
            false => Err(self),
        }
    }

    /// [`SlotRef::free_at_once`], unless there is a canary to check.
    #[inline(always)]
    pub(crate) fn free_at_once(&self) -> bool {
        !self.slot.cache().has_canaries() && self.slot.free_at_once(&self.pin)
    }

    /// Takes the slot if it is live, and its object has not overflowed.
    #[inline(always)]
    pub(crate) fn claim_live(self) -> Result<Claimed<P>, P::Pin> {
        // SAFETY: The pin keeps the descriptor, and so its cache, and goes with the result.
        let cache = unsafe { self.slot.slab().cache.meta().hold() };
        let Some(slot) = self.slot.claim_intact() else {
            return Err(self.pin);
        };
        Ok(Claimed {
            flags: self.slot.slab().flags(),
            pinned: self.into_slab(),
            cache,
            slot,
        })
    }
}

/// A [`PinnedSlot`] whose slab counts its dead slots.
pub(crate) struct ScannedSlot<P: Platform>(PinnedSlot<P>);

impl<P: Platform> ScannedSlot<P> {
    /// Makes the slot dead if it is live, and its object has not overflowed.
    #[inline(always)]
    pub(crate) fn make_dead(self) -> Result<Uncounted<P>, P::Pin> {
        // SAFETY: A scanned slab that has a live slot under this pin stays mapped while that lasts.
        if unsafe { self.0.slot.mark_if_overflowed() } {
            return Err(self.0.pin);
        }
        match self.0.slot.make_dead() {
            true => Ok(Uncounted(self.0)),
            false => Err(self.0.pin),
        }
    }
}

/// A slot that has just been freed, and has yet to be put somewhere.
///
/// # Invariants
///
/// `slot` is in the pinned slab. `cache` and `flags` were read from that slab.
#[must_use]
pub(crate) struct Claimed<P: Platform> {
    pinned: PinnedSlab<P>,
    cache: Held<Cache<P>>,
    flags: SlabFlags,
    slot: Slot<P>,
}

impl<P: Platform> Claimed<P> {
    /// Pins the task.
    pub(crate) fn new(slot: Slot<P>) -> Self {
        let pin = P::pin();
        // SAFETY: The slab is in the table while the slot is held, and the pin is taken by then.
        let slab = unsafe { slot.slab().hold() };
        // SAFETY: It is the slot's own slab.
        unsafe { Self::join(PinnedSlab { slab, pin }, slot) }
    }

    /// # Safety
    ///
    /// `slot` is in the slab.
    #[inline(always)]
    unsafe fn join(pinned: PinnedSlab<P>, slot: Slot<P>) -> Self {
        Self {
            // SAFETY: The pin keeps the descriptor, and so its cache, and goes with the result.
            cache: unsafe { pinned.slab.cache.meta().hold() },
            flags: pinned.slab.flags(),
            pinned,
            slot,
        }
    }

    #[inline(always)]
    pub(crate) fn slab(&self) -> SlabRef<'_, P> {
        self.pinned.slab()
    }

    #[inline(always)]
    pub(crate) fn slot(&self) -> &Slot<P> {
        &self.slot
    }

    #[inline(always)]
    pub(crate) fn flags(&self) -> SlabFlags {
        self.flags
    }

    #[inline(always)]
    pub(crate) fn into_parts(self) -> (PinnedSlab<P>, Slot<P>) {
        (self.pinned, self.slot)
    }

    /// Calls `work` in a function of its own. The parts of the value get there in registers, where
    /// the whole would go through the stack.
    #[inline(always)]
    pub(crate) fn out_of_line<C>(
        self,
        context: &C,
        caller: Address,
        work: impl FnOnce(&C, Self, Address),
    ) {
        /// # Safety
        ///
        /// `pinned` and `slot` are the parts of one `Claimed`.
        #[inline(never)]
        unsafe fn call<P: Platform, C>(
            context: &C,
            pinned: PinnedSlab<P>,
            slot: Slot<P>,
            caller: Address,
            work: impl FnOnce(&C, Claimed<P>, Address),
        ) {
            // SAFETY: They are the parts of one `Claimed`, so the slot is in the slab.
            work(context, unsafe { Claimed::join(pinned, slot) }, caller)
        }
        // SAFETY: Both parts are from `self`.
        unsafe { call(context, self.pinned, self.slot, caller, work) }
    }

    /// Calls [`Platform::freed`].
    #[inline(always)]
    pub(crate) fn show_to_platform(&mut self) {
        let object = Freed {
            owner: self.cache.owner.as_ref(),
            address: self.slot.address,
            bytes: self.slab().slot_bytes(),
            index: self.slot.index().into(),
            node: self.flags.node(),
            extension: self.slab().extension(),
        };
        // SAFETY: It describes `self.slot`, which is held.
        unsafe { P::freed(object) };
        // Reading it again is cheaper than saving it across the call.
        // SAFETY: The pin keeps the descriptor, and so its cache.
        self.cache = unsafe { self.slab().cache.meta().hold() };
    }

    /// Pushes the slot on the local stack of this CPU's sheaf, if that can be opened, has space,
    /// and is for the slot's shard and a node that `accepts`.
    #[inline(always)]
    pub(crate) fn push_if(mut self, accepts: impl FnOnce(Node) -> bool) -> Result<(), Self> {
        if P::Store::is_gated() {
            let slot = self.slot.as_ref();
            // SAFETY: The slot is held, and `self` is given up if the sheaf takes it.
            return match unsafe { slot.push_at_once(slot.entry(), accepts, &self.pinned.pin) } {
                true => Ok(()),
                false => Err(self),
            };
        }
        if let Some(mut sheaf) = self.cache.open_sheaf(&self.pinned.pin) {
            if accepts(sheaf.node()) && sheaf.takes(self.pinned.slab().shard(), P::tick) {
                match sheaf.local().push(self.slot) {
                    Ok(()) => return Ok(()),
                    Err(left_over) => self.slot = left_over,
                }
            }
        }
        Err(self)
    }

    /// In a guarded cache, records the free and wipes any object but a large one.
    #[inline(always)]
    pub(crate) fn end_life(&self, caller: Address) {
        // SAFETY: The slot is held, and its object has been freed.
        unsafe { self.slot.as_ref().end_life(caller) }
    }

    /// Makes the slot dead. There is a result if its slab counts dead slots.
    #[inline(always)]
    pub(crate) fn make_dead(self) -> Option<Uncounted<P>> {
        // SAFETY: The descriptor stays as long as the pin, which goes with it.
        let slot = unsafe { self.slot.as_ref().extend() };
        self.slot.entry.publish(MapEntry::dead(self.slot.index()).0);
        let pin = self.pinned.pin;
        (self.flags.counts_dead()).then_some(Uncounted(PinnedSlot { slot, pin }))
    }

    /// Ends the slab of a large object, and drops the pin.
    #[inline(always)]
    pub(crate) fn end_if_large(self) -> Result<Owned<Slab<P>, Ended>, Self> {
        if !self.flags.has(SlabFlags::LARGE) {
            return Err(self);
        }
        // SAFETY: Such a slab is never in a shard. Its only slot is consumed here, and stays
        // cached, so nobody can claim it.
        Ok(unsafe { Owned::new(self.slab()) })
    }
}

/// The duty to count one slot that has just become dead. The pin keeps a scan from freeing the
/// slot first.
///
/// # Invariants
///
/// The slab counts its dead slots, and has one more than it has counted for each of these values.
#[must_use]
pub(crate) struct Uncounted<P: Platform>(PinnedSlot<P>);

impl<P: Platform> Uncounted<P> {
    #[inline(always)]
    pub(crate) fn slab(&self) -> SlabRef<'_, P> {
        self.0.slot.slab()
    }

    /// In a guarded cache, records the free and wipes the object.
    #[inline(always)]
    pub(crate) fn end_life(&self, caller: Address) {
        // SAFETY: The object has been freed, and its slab cannot end before it is counted.
        unsafe { self.0.slot.end_life(caller) }
    }

    /// Calls `work` in a function of its own, so that no other free saves registers for it.
    #[inline(always)]
    pub(crate) fn out_of_line<C>(
        self,
        context: &C,
        caller: Address,
        work: impl FnOnce(&C, Self, Address),
    ) {
        /// # Safety
        ///
        /// `pinned` and `index` are the parts of one `Uncounted`.
        #[inline(never)]
        unsafe fn call<P: Platform, C>(
            context: &C,
            PinnedSlab { slab, pin }: PinnedSlab<P>,
            index: usize,
            caller: Address,
            work: impl FnOnce(&C, Uncounted<P>, Address),
        ) {
            // SAFETY: The slab has such a slot, and stays as long as the pin that goes with it.
            let slot = unsafe { slab.meta().slot_at(index).unwrap_unchecked().extend() };
            work(context, Uncounted(PinnedSlot { slot, pin }), caller)
        }
        let index = self.0.slot.index();
        // SAFETY: Both parts are from `self`.
        unsafe { call(context, self.0.into_slab(), index, caller, work) }
    }

    /// Counts the slot. If that ends the slab, it goes to `ended` with the task still pinned.
    #[inline(always)]
    pub(crate) fn count(self, ended: impl FnOnce(Owned<Slab<P>, Ended>)) {
        let slab = self.slab();
        let objects = slab.objects;
        loop {
            let before = slab.dead.get();
            let after = before.wrapping_add(1);
            if slab.dead.compare_and_swap(before, after) {
                if after == objects {
                    // SAFETY: All slots are dead, so the slab is on no list. This task alone has
                    // raised the count to `objects`, at which no candidate can be claimed.
                    ended(unsafe { Owned::new(slab) });
                }
                return;
            }
        }
    }
}
