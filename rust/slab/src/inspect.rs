// SPDX-License-Identifier: GPL-2.0

//! From an address to its slot, and what can be learnt there.

use crate::cache::Cache;
use crate::debug;
use crate::heap::Heap;
use crate::meta::Meta;
use crate::platform::Platform;
use crate::slab::{Route, SlotView};
use crate::state::{MapEntry, SlotState};
use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use ironheap_base::{Address, Mistake, Name, Node, Violation};

/// A slot as seen by a pinned task. Unless that task holds it, its state may change at any time.
pub struct Object<'pin, P: Platform> {
    pub(crate) view: SlotView<P>,
    pin: PhantomData<&'pin P::Pin>,
}

impl<P: Platform> Object<'_, P> {
    /// Where it starts.
    #[inline]
    pub fn address(&self) -> Address {
        self.view.address
    }

    /// Its size, with any red zones.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.view.slab.slot_bytes()
    }

    /// Its number in its slab.
    #[inline]
    pub fn index(&self) -> usize {
        self.view.index
    }

    /// Who has it.
    #[inline]
    pub fn state(&self) -> SlotState {
        self.view.entry().state()
    }

    /// The node that it is on.
    #[inline]
    pub fn node(&self) -> Node {
        self.view.slab.route().node()
    }

    /// What [`Heap::extend_slab`] gave its slab.
    #[inline]
    pub fn extension(&self) -> Option<NonNull<u8>> {
        self.view.slab.extension.acquire().map(Meta::place)
    }

    /// Whether it is one of `cache`'s.
    #[inline]
    pub fn is_in(&self, cache: &Cache<P>) -> bool {
        ptr::eq(cache, &*self.view.slab.cache)
    }

    /// Whose cache it is in. A large object is in none.
    pub fn owner(&self) -> Option<&P::Owner> {
        self.view.slab.cache.owner()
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
    /// A cache's state on a node.
    Node,
}

impl<P: Platform> Heap<P> {
    /// Where that `part` of the metadata of the slot at `address` is, for tests of its protection.
    pub fn metadata_of(&self, address: Address, part: Part) -> Option<Address> {
        let pin = P::pin();
        let view = self.locate(address, &pin)?.view;
        let cache = &*view.slab.cache;
        Some(Address(match part {
            Part::Geometry => ptr::from_ref(cache.geometry()) as usize,
            Part::Descriptor => view.slab.place().as_ptr() as usize,
            Part::Map => view.entry.place().as_ptr() as usize,
            Part::Sheaf => cache.sheaf_link(&pin).get()?.place().as_ptr() as usize,
            Part::Node => ptr::from_ref(cache.node(view.slab.route().node())) as usize,
        }))
    }

    /// Where the head of the quarantine is, for the same tests.
    pub fn quarantine_address(&self) -> Address {
        Address(self.retired.place().as_ptr() as usize)
    }

    /// The one way from an address to its slot. An address outside the slab's own mapping of the
    /// frame can give any slot, so the caller compares the two.
    #[inline(always)]
    pub(crate) fn slot_around(&self, address: Address, pin: &P::Pin) -> Option<SlotView<P>> {
        let slab = self.table.slab_at(P::frame_of(address), pin)?;
        slab.slot_at(
            slab.cache
                .geometry()
                .index_at(address.offset_from(slab.base)),
        )
    }

    /// The slot that `address` is in, if any.
    #[inline(always)]
    pub fn locate<'pin>(&self, address: Address, pin: &'pin P::Pin) -> Option<Object<'pin, P>> {
        let view = self.slot_around(address, pin)?;
        (address.offset_from(view.slab.base) < view.slab.bytes()).then_some(Object {
            view,
            pin: PhantomData,
        })
    }

    /// The name of the cache whose slab `address` is in, for a report.
    #[cold]
    pub fn cache_name_at(&self, address: Address) -> Option<Name> {
        let pin = P::pin();
        Some(self.locate(address, &pin)?.view.slab.cache.name())
    }

    /// The usable size of the live object that starts at `address`.
    #[inline]
    pub fn usable_size(&self, address: Address) -> Option<usize> {
        let pin = P::pin();
        let view = self.slot_starting_at(address, None, &pin)?;
        if view.entry() == MapEntry::LIVE {
            return Some(view.slab.slot_bytes());
        }
        debug::usable_size(view.slab, view.index, pin)
    }

    /// Whether a copy to or from user space stays in the user window of the slot that `address`
    /// is in. All of a large object is its window.
    #[inline(always)]
    pub fn allows_user_copy(&self, address: Address, length: usize) -> bool {
        let pin = P::pin();
        let Some(view) = self.slot_around(address, &pin) else {
            return false;
        };
        let offset = address.offset_from(view.address);
        view.slab.cache.allows_user_copy(offset, length)
            || view.slab.route().has(Route::LARGE)
                && view
                    .slab
                    .bytes()
                    .checked_sub(offset)
                    .is_some_and(|room| length <= room)
    }

    /// Says why [`Heap::free`] refused these arguments.
    #[cold]
    pub fn explain_refusal(&self, address: Address, expected: Option<&Cache<P>>) -> Violation {
        let pin = P::pin();
        let object = self.locate(address, &pin);
        let actual = object.as_ref().map(|object| object.view.slab.cache.name());
        let mistake = match object.zip(actual) {
            None => Mistake::ForeignFree,
            Some((object, actual)) if expected.is_some_and(|cache| !object.is_in(cache)) => {
                Mistake::WrongCacheFree { actual }
            }
            Some((object, _)) if object.address() != address => Mistake::InteriorFree {
                offset: address.offset_from(object.address()),
            },
            Some((object, _)) if object.view.entry().is_fresh() => Mistake::NeverAllocatedFree,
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
        self.walk(None, state, visit)
    }

    /// [`Heap::for_each_slot`] for one cache.
    pub fn for_each_slot_of(
        &self,
        cache: &Cache<P>,
        state: SlotState,
        visit: impl FnMut(&Object<'_, P>),
    ) {
        self.walk(Some(cache), state, visit)
    }

    fn walk(
        &self,
        only: Option<&Cache<P>>,
        state: SlotState,
        mut visit: impl FnMut(&Object<'_, P>),
    ) {
        self.table.for_each_slab(
            || (),
            |slab, _pin| {
                if only.is_some_and(|cache| !ptr::eq(cache, &*slab.cache)) {
                    return;
                }
                let slots = (0..).map_while(|index| slab.slot_at(index));
                for view in slots.filter(|view| view.entry().state() == state) {
                    visit(&Object {
                        view,
                        pin: PhantomData,
                    });
                }
            },
        );
    }
}
