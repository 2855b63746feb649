// SPDX-License-Identifier: GPL-2.0

//! What can be learnt of the slot at an address.

use crate::debug::check;
use crate::debug::track::Track;
use crate::flags::SlabFlags;
use crate::raw::slot::SlotRef;
use crate::raw::types::{Cache, Heap, Platform};
use crate::state::{MapEntry, SlotState};
use core::ptr::{self, NonNull};
use ironheap_base::{Address, Mistake, Name, Node, Violation};

/// A slot as seen by a pinned task. Unless that task holds it, its state may change at any time.
pub struct Object<'pin, P: Platform> {
    pub(crate) slot: SlotRef<'pin, P>,
}

impl<P: Platform> Object<'_, P> {
    /// Where it starts.
    #[inline]
    pub fn address(&self) -> Address {
        self.slot.address()
    }

    /// Its size, with any red zones.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.slot.slab().slot_bytes()
    }

    /// Its number in its slab.
    #[inline]
    pub fn index(&self) -> usize {
        self.slot.index()
    }

    /// Who has it.
    #[inline]
    pub fn state(&self) -> SlotState {
        self.slot.entry().state()
    }

    /// The node that it is on.
    #[inline]
    pub fn node(&self) -> Node {
        self.slot.slab().flags().node()
    }

    /// What [`Heap::extend_slab`] gave its slab.
    #[inline]
    pub fn extension(&self) -> Option<NonNull<u8>> {
        self.slot.slab().extension()
    }

    /// Whether it is one of `cache`'s.
    #[inline]
    pub fn is_in(&self, cache: &Cache<P>) -> bool {
        self.slot.cache().is_part_of(cache)
    }

    /// The number of its partition, if its cache can have any.
    pub fn partition(&self) -> Option<u8> {
        let cache = self.slot.cache();
        let is_divided = cache.policy.bounds.is_some_and(|it| it.partitions != 0);
        (is_divided || cache.number != 0).then_some(cache.number)
    }

    /// Who allocated its latest object, if its cache records that.
    pub fn allocation(&self) -> Option<Track> {
        self.slot.history().allocated
    }

    /// Who last freed an object in it, which is an earlier one while it is live.
    pub fn last_free(&self) -> Option<Track> {
        self.slot.last_free()
    }

    /// How many bytes of a live object were not asked for, as far as that is known.
    pub fn waste(&self) -> usize {
        let unasked = |size| self.slot.cache().object_size.saturating_sub(size);
        (self.slot.size_if_live().map_or(0, unasked)).max(self.slot.tail_len())
    }

    /// Whose cache it is in. A large object is in none.
    pub fn owner(&self) -> Option<&P::Owner> {
        self.slot.cache().owner()
    }
}

/// A kind of metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Part {
    /// A cache's layout.
    Geometry,
    /// A slab's descriptor.
    Descriptor,
    /// A slot's entry in its slab's map.
    Map,
    /// A cache's state on the current CPU.
    Sheaf,
    /// The shard that a slab is in.
    Node,
}

impl<P: Platform> Heap<P> {
    /// Where that `part` of the metadata of the slot at `address` is, for tests of its protection.
    pub fn metadata_of(&self, address: Address, part: Part) -> Option<Address> {
        let pin = P::pin();
        let slot = self.locate(address, &pin)?.slot;
        let cache = slot.cache();
        Some(Address(match part {
            Part::Geometry => ptr::from_ref(cache.geometry()) as usize,
            Part::Descriptor => slot.slab().as_raw().as_ptr() as usize,
            Part::Map => slot.entry_place().as_ptr() as usize,
            Part::Sheaf => cache.local_sheaf(&pin)?.as_raw().as_ptr() as usize,
            Part::Node => ptr::from_ref(cache.shard(slot.slab().shard().into())?.0) as usize,
        }))
    }

    /// Where the first CPU's quarantine is, for the same tests.
    pub fn quarantine_address(&self) -> Option<Address> {
        Some(Address(ptr::from_ref(self.quarantine(0)?) as usize))
    }

    /// The slot that `address` is in, if any.
    #[inline(always)]
    pub fn locate<'pin>(&self, address: Address, pin: &'pin P::Pin) -> Option<Object<'pin, P>> {
        let slot = self.slot_around(address, pin)?;
        (address.offset_from(slot.slab().base) < slot.slab().bytes()).then_some(Object { slot })
    }

    /// The name of the cache whose slab `address` is in, for a report.
    #[cold]
    pub fn cache_name_at(&self, address: Address) -> Option<Name> {
        let pin = P::pin();
        Some(self.locate(address, &pin)?.slot.slab().cache.name())
    }

    /// The usable size of the live object that starts at `address`.
    #[inline]
    pub fn usable_size(&self, address: Address) -> Option<usize> {
        let pinned = self.pin_slot(address, None).ok()?;
        let slot = pinned.slot();
        if slot.entry() == MapEntry::LIVE {
            return Some(slot.slab().slot_bytes());
        }
        let index = slot.index();
        check::usable_size(pinned.into_slab(), index)
    }

    /// Whether a copy to or from user space stays in the usercopy region of the slot that `address`
    /// is in, and in the size that was asked for if that is known. All of a large object is its
    /// region.
    #[inline(always)]
    pub fn allows_user_copy(&self, address: Address, length: usize) -> bool {
        let pin = P::pin();
        let Some(slot) = self.slot_around(address, &pin) else {
            return false;
        };
        let offset = address.offset_from(slot.address());
        if (slot.size_if_live()).is_some_and(|size| offset.saturating_add(length) > size) {
            return false;
        }
        slot.slab().cache.allows_user_copy(offset, length)
            || slot.slab().flags().has(SlabFlags::LARGE)
                && slot
                    .slab()
                    .bytes()
                    .checked_sub(offset)
                    .is_some_and(|space| length <= space)
    }

    /// Says why [`Heap::free`] refused these arguments.
    #[cold]
    pub fn explain_refusal(&self, address: Address, expected: Option<&Cache<P>>) -> Violation {
        let pin = P::pin();
        let object = self.locate(address, &pin);
        let actual = object
            .as_ref()
            .map(|object| object.slot.slab().cache.name());
        let mistake = match object.zip(actual) {
            None => Mistake::ForeignFree,
            Some((object, actual)) if expected.is_some_and(|cache| !object.is_in(cache)) => {
                Mistake::WrongCacheFree { actual }
            }
            Some((object, _)) if object.address() != address => Mistake::InteriorFree {
                offset: address.offset_from(object.address()),
            },
            Some((object, _)) if object.slot.entry().is_fresh() => Mistake::NeverAllocatedFree,
            // It may be live by now, but it was not when the free was refused.
            Some(_) => Mistake::DoubleFree,
        };
        Violation {
            mistake,
            address,
            cache: expected.map(Cache::name).or(actual),
        }
    }

    /// Calls `visit`, with the task pinned, for each slot that is in `state` throughout the walk.
    /// Slots that change meanwhile may or may not be visited.
    pub fn for_each_slot(&self, state: SlotState, visit: impl FnMut(&Object<'_, P>)) {
        self.walk(None, state, || (), visit)
    }

    /// The same, with a call of `cond_resched` now and then while the task is not pinned.
    pub fn for_each_slot_yielding(
        &self,
        state: SlotState,
        cond_resched: impl FnMut(),
        visit: impl FnMut(&Object<'_, P>),
    ) {
        self.walk(None, state, cond_resched, visit)
    }

    /// [`Heap::for_each_slot`] for one cache.
    pub fn for_each_slot_of(
        &self,
        cache: &Cache<P>,
        state: SlotState,
        visit: impl FnMut(&Object<'_, P>),
    ) {
        self.walk(Some(cache), state, || (), visit)
    }

    /// [`Heap::for_each_slot_yielding`] for one cache's live slots.
    pub fn for_each_object_of(
        &self,
        cache: &Cache<P>,
        cond_resched: impl FnMut(),
        visit: impl FnMut(&Object<'_, P>),
    ) {
        self.walk(Some(cache), SlotState::Live, cond_resched, visit)
    }

    fn walk(
        &self,
        only: Option<&Cache<P>>,
        state: SlotState,
        cond_resched: impl FnMut(),
        mut visit: impl FnMut(&Object<'_, P>),
    ) {
        self.for_each_slab(cond_resched, |slab| {
            if only.is_some_and(|cache| !slab.cache.is_part_of(cache)) {
                return;
            }
            let slots = (0..).map_while(|index| slab.slot_at(index));
            for slot in slots.filter(|slot| slot.entry().state() == state) {
                visit(&Object { slot });
            }
        });
    }
}
