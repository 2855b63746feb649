// SPDX-License-Identifier: GPL-2.0

//! A slab's descriptor, its map, and the ownership of its slots.

use crate::cache::Cache;
use crate::list::{Linked, Links};
use crate::meta::{Link, Meta, Pointer};
use crate::platform::Unplaced;
use crate::platform::{Cell, Platform};
use crate::state::MapEntry;
use core::mem::size_of;
use core::ptr::NonNull;
use ironheap_base::{Address, Block, Frame, Node, PAGE_SIZE};

/// A slab's node, and each reason why its objects cannot go straight back into a sheaf.
///
/// A free compares this with its sheaf's node, so one comparison covers NUMA, the reserves, large
/// objects and every policy, and those that do not apply cost nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Route(pub(crate) u16);

impl Route {
    const NODE: u16 = Node::LIMIT as u16 - 1;

    /// The platform wants to see each free.
    pub(crate) const WATCHED: u16 = 1 << 10;
    /// The pages came from the reserves.
    pub(crate) const RESERVES: u16 = 1 << 11;
    /// The block is one object.
    pub(crate) const LARGE: u16 = 1 << 12;
    /// A freed slot becomes dead.
    pub(crate) const DELAYED: u16 = 1 << 13;
    /// A freed slot becomes dead and is counted, and the slab ends in the quarantine.
    pub(crate) const SCANNED: u16 = 1 << 14;

    #[inline(always)]
    pub(crate) fn node(self) -> Node {
        Node(self.0 & Self::NODE)
    }

    #[inline(always)]
    pub(crate) fn reasons(self) -> u16 {
        self.0 & !Self::NODE
    }

    #[inline(always)]
    pub(crate) fn has(self, reasons: u16) -> bool {
        self.0 & reasons != 0
    }
}

const _: () = assert!(Route::NODE < Route::WATCHED);

/// The descriptor of a slab or a large object.
///
/// # Invariants
///
/// - `objects` map entries follow it, and `objects` is from 1 to [`MapEntry::END`].
/// - From `first_free` the free entries form a list of `objects - taken` slots. The lock of the
///   slab's node guards that list, `taken` and `links`.
/// - Each cached entry has exactly one [`Slot`], perhaps stored in a sheaf.
/// - Under [`Route::SCANNED`], `dead` is at most the number of dead entries, or else it is
///   `objects` and the slab has ended. Whoever raises it to `objects` ends the slab.
#[repr(C)]
pub(crate) struct Slab<P: Platform> {
    links: Links<Self, P>,
    pub(crate) extension: Link<u8, P>,
    /// Kept apart from `base`, which need not be the frame's only mapping.
    pub(crate) frame: Frame,
    pub(crate) base: Address,
    pub(crate) cache: Meta<Cache<P>>,
    pub(crate) order: u8,
    pub(crate) objects: u16,
    route: Cell<u16, P>,
    first_free: Cell<u16, P>,
    taken: Cell<u16, P>,
    pub(crate) dead: Cell<u16, P>,
}

impl<P: Platform> Linked<P> for Slab<P> {
    #[inline]
    fn links(&self) -> &Links<Self, P> {
        &self.links
    }
}

impl<P: Platform> Slab<P> {
    const MAP: usize = size_of::<Self>();
    const ENTRY: usize = size_of::<Cell<u16, P>>();

    /// The metadata that a slab of `objects` takes.
    pub(crate) fn metadata_bytes(objects: u16) -> usize {
        Self::MAP + usize::from(objects) * Self::ENTRY
    }

    /// Describes `block` as a slab whose slots are all free, shuffled if there is a `seed`.
    ///
    /// # Safety
    ///
    /// `place` is the caller's own metadata of [`Slab::metadata_bytes`], and `objects` is from 1
    /// to [`MapEntry::END`].
    pub(crate) unsafe fn new(
        place: NonNull<u8>,
        cache: Meta<Cache<P>>,
        block: Block,
        objects: u16,
        seed: Option<u64>,
    ) -> Meta<Self> {
        let reserves = if block.from_reserves {
            Route::RESERVES
        } else {
            0
        };
        let descriptor = Self {
            links: Links::new(),
            extension: Pointer::empty(),
            frame: block.frame,
            base: block.base,
            cache,
            order: block.order,
            objects,
            route: Cell::<_, P>::unplaced(block.node.0 | reserves | cache.route_reasons),
            first_free: Cell::<_, P>::unplaced(MapEntry::END),
            taken: Cell::<_, P>::unplaced(0),
            dead: Cell::<_, P>::unplaced(0),
        };
        // SAFETY: The caller vouches for `place`, and the map is filled before anyone sees it.
        unsafe {
            let slab = Meta::new::<P>(place, descriptor);
            slab.fill_map(seed);
            slab
        }
    }

    #[inline(always)]
    pub(crate) fn route(&self) -> Route {
        Route(self.route.get())
    }

    pub(crate) fn watch_frees(&self) {
        self.route.update(|route| route | Route::WATCHED);
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> usize {
        PAGE_SIZE.wrapping_shl(self.order.into())
    }

    /// The size of each of its slots.
    #[inline(always)]
    pub(crate) fn slot_bytes(&self) -> usize {
        match self.cache.geometry().stride() {
            0 => self.bytes(),
            stride => stride,
        }
    }

    /// The block that [`Slab::new`] took.
    pub(crate) fn block(&self) -> Block {
        Block {
            base: self.base,
            frame: self.frame,
            order: self.order,
            node: self.route().node(),
            from_reserves: self.route().has(Route::RESERVES),
        }
    }

    /// The head of the free list. The node's lock is held.
    pub(crate) fn first_free(&self) -> u16 {
        self.first_free.get()
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.first_free.get() == MapEntry::END
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.taken.get() == 0
    }

    /// How many slots are off the free list. The node's lock is held, or the slab has ended.
    #[inline(always)]
    pub(crate) fn taken(&self) -> u16 {
        self.taken.get()
    }
}

impl<P: Platform> Meta<Slab<P>> {
    /// # Safety
    ///
    /// `index` is below `objects`.
    #[inline(always)]
    unsafe fn entry_place(self, index: usize) -> NonNull<u8> {
        let offset = index
            .wrapping_mul(Slab::<P>::ENTRY)
            .wrapping_add(Slab::<P>::MAP);
        // SAFETY: The map has that entry.
        unsafe { self.offset(offset as isize) }
    }

    /// Links all slots into the free list. With a seed, each goes in after a random one of those
    /// before it or at the head, which makes every order equally likely.
    ///
    /// # Safety
    ///
    /// Nobody else can reach the slab.
    #[inline]
    unsafe fn fill_map(self, seed: Option<u64>) {
        let mut random = seed;
        let mut first = MapEntry::END;
        for index in 0..self.objects {
            let after = match &mut random {
                Some(state) => next_below(state, index.wrapping_add(1)),
                None => index,
            };
            let entry = if after == index {
                MapEntry::fresh(core::mem::replace(&mut first, index)).0
            } else {
                // SAFETY: `after` is below `index`, so its entry has been filled.
                let before =
                    unsafe { Meta::<Cell<u16, P>>::from_raw(self.entry_place(after.into())) };
                let entry = before.get();
                before.set(MapEntry::fresh(index).0);
                entry
            };
            // SAFETY: `index` is below `objects`, and the caller vouches for the rest.
            unsafe {
                Meta::new::<P>(
                    self.entry_place(index.into()),
                    Cell::<u16, P>::unplaced(entry),
                )
            };
        }
        self.first_free.set(first);
    }

    /// The slot numbered `index`, whoever holds it.
    #[inline(always)]
    pub(crate) fn slot_at(self, index: usize) -> Option<SlotView<P>> {
        (index < self.objects.into()).then(|| SlotView {
            slab: self,
            index,
            address: self
                .base
                .plus(index.wrapping_mul(self.cache.geometry().stride())),
            // SAFETY: `index` is below `objects`.
            entry: unsafe { Meta::from_raw(self.entry_place(index)) },
        })
    }

    #[inline(always)]
    pub(crate) fn slots(self) -> impl Iterator<Item = SlotView<P>> {
        (0..usize::from(self.objects)).map_while(move |index| self.slot_at(index))
    }

    /// Passes up to `most` free slots to `receive`, and says how many. The node's lock is held.
    #[inline(always)]
    pub(crate) fn take_free(self, most: u32, mut receive: impl FnMut(Slot<P>)) -> u32 {
        let (base, stride) = (self.base, self.cache.geometry().stride());
        let count = most.min(self.objects.wrapping_sub(self.taken.get()).into());
        let mut index = self.first_free.get();
        for _ in 0..count {
            // SAFETY: The free list has at least `count` slots, each with an entry.
            let entry = unsafe { Meta::<Cell<u16, P>>::from_raw(self.entry_place(index.into())) };
            let free = MapEntry(entry.get());
            entry.set(free.into_cached(index).0);
            let address = base.plus(usize::from(index).wrapping_mul(stride));
            receive(Slot { address, entry });
            index = free.index();
        }
        self.first_free.set(index);
        self.taken.set(self.taken.get().wrapping_add(count as u16));
        count
    }

    /// Puts one of this slab's slots on its free list. The node's lock is held.
    #[inline(always)]
    pub(crate) fn put_free(self, slot: Slot<P>) {
        let cached = MapEntry(slot.entry.get());
        slot.entry.set(cached.into_free(self.first_free.get()).0);
        self.first_free.set(cached.index());
        self.taken.set(self.taken.get().wrapping_sub(1));
    }
}

/// Steps a 64-bit linear congruential generator, and scales its high half to `0..bound`. Each slab
/// has a seed of its own, so the order of one says nothing of another's.
#[inline(always)]
fn next_below(state: &mut u64, bound: u16) -> u16 {
    *state = state.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(1);
    ((*state >> 32).wrapping_mul(bound.into()) >> 32) as u16
}

/// A slot that the viewer does not hold, so its state may change at any time.
pub(crate) struct SlotView<P: Platform> {
    pub(crate) slab: Meta<Slab<P>>,
    pub(crate) index: usize,
    pub(crate) address: Address,
    pub(crate) entry: Meta<Cell<u16, P>>,
}

impl<P: Platform> SlotView<P> {
    #[inline(always)]
    pub(crate) fn entry(&self) -> MapEntry {
        MapEntry(self.entry.get())
    }

    /// Takes the slot if its entry is `expected`. Of all who try at once, exactly one succeeds.
    #[inline(always)]
    pub(crate) fn claim(&self, expected: MapEntry) -> Option<Slot<P>> {
        let cached = MapEntry::freed(self.index as u16);
        self.entry
            .compare_and_swap(expected.0, cached.0)
            .then_some(Slot {
                address: self.address,
                entry: self.entry,
            })
    }
}

/// The ownership of one slot that is neither free nor handed out. It keeps its slab alive.
///
/// # Invariants
///
/// `entry` is the map entry for `address`. It is cached, and only this value may change it.
#[must_use]
pub(crate) struct Slot<P: Platform> {
    address: Address,
    entry: Meta<Cell<u16, P>>,
}

impl<P: Platform> Slot<P> {
    #[inline(always)]
    pub(crate) fn address(&self) -> Address {
        self.address
    }

    #[inline(always)]
    pub(crate) fn index(&self) -> u16 {
        MapEntry(self.entry.get()).index()
    }

    #[inline(always)]
    pub(crate) fn slab(&self) -> Meta<Slab<P>> {
        let offset = usize::from(self.index()) * Slab::<P>::ENTRY + Slab::<P>::MAP;
        // SAFETY: A cached entry holds its own index, so this undoes `entry_place`.
        unsafe { Meta::from_raw(self.entry.offset((offset as isize).wrapping_neg())) }
    }

    pub(crate) fn view(&self) -> SlotView<P> {
        SlotView {
            slab: self.slab(),
            index: self.index().into(),
            address: self.address,
            entry: self.entry,
        }
    }

    /// Makes the slot live.
    #[inline(always)]
    pub(crate) fn hand_out(self) -> Address {
        self.hand_out_as(MapEntry::LIVE)
    }

    #[inline(always)]
    pub(crate) fn hand_out_as(self, live: MapEntry) -> Address {
        self.entry.publish(live.0);
        self.address
    }

    /// Makes the slot dead.
    #[inline(always)]
    pub(crate) fn withhold(self) {
        self.entry.publish(MapEntry::dead(self.index()).0);
    }
}
