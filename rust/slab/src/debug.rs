// SPDX-License-Identifier: GPL-2.0

//! Caches that are being debugged.
//!
//! The fast paths know nothing of them. Such a cache has no sheaves, so each allocation takes the
//! slow path. Its live slots have a map entry of their own, so [`Heap::free`] refuses them, and the
//! platform tries [`Heap::free_debugged`] before it reports that.

mod free_list;
mod marks;
mod options;
mod record;

pub use options::{Choice, DebugOptions};
pub use record::{History, Track};

use crate::cache::Cache;
use crate::free::Refused;
use crate::geometry::Geometry;
use crate::heap::Heap;
use crate::meta::Meta;
use crate::platform::Platform;
use crate::policy::{Policy, Reuse};
use crate::slab::{Slab, Slot, SlotView};
use crate::state::{MapEntry, SlotState};
use core::ptr;
use ironheap_base::{Address, Mistake, Violation};
use marks::Marks;

/// Keeps down the number of slots in a slab, each of which has a record and may be walked.
const MIN_STRIDE: usize = 32;

/// What is checked in a cache. Damage goes to [`Platform::damaged`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Debugging {
    /// Compare a slab's free list with its map at each allocation and free.
    pub free_list: bool,
    /// Keep known bytes on both sides of each object.
    pub red_zones: bool,
    /// Keep known bytes in each free object.
    pub poison: bool,
    /// Record where each object was allocated and freed.
    pub store_user: bool,
}

impl Debugging {
    /// Every check.
    pub const ALL: Self = Self {
        free_list: true,
        red_zones: true,
        poison: true,
        store_user: true,
    };

    /// Whether anything is checked.
    #[inline]
    pub fn any(self) -> bool {
        self != Self::default()
    }
}

/// Lays out a cache, and takes from its `policy` the checks that cannot go with it.
pub(crate) fn lay_out(
    policy: &mut Policy,
    size: usize,
    align: usize,
    max_order: u8,
) -> Option<Geometry> {
    let geometry = match policy.reuse {
        Reuse::Scanned => Geometry::short_lived,
        _ => Geometry::new,
    };
    let plain = geometry(size, align, max_order)?;
    let zoned = geometry(
        marks::with_red_zones(size).max(MIN_STRIDE),
        align,
        max_order,
    );
    let debugging = &mut policy.debugging;
    debugging.red_zones &= zoned.is_some();
    // What these objects hold is still of use when they are free.
    debugging.poison &= !policy.construct && !policy.defer_release;
    if !debugging.any() {
        return Some(plain);
    }
    // A pin then keeps the pages of a slab that is being validated.
    policy.defer_release = true;
    if debugging.red_zones {
        zoned
    } else {
        geometry(size.max(MIN_STRIDE), align, max_order)
    }
}

/// The metadata that a slab of `cache` takes.
#[inline(always)]
pub(crate) fn metadata_bytes<P: Platform>(cache: &Cache<P>, objects: u16) -> usize {
    if cache.is_debugged() {
        record::end_of_records::<P>(objects)
    } else {
        Slab::<P>::metadata_bytes(objects)
    }
}

/// Gives a new slab its records and marks.
///
/// # Safety
///
/// `slab` is of a debugged cache, has [`metadata_bytes`], and nobody else can reach it.
#[cold]
pub(crate) unsafe fn prepare<P: Platform>(slab: Meta<Slab<P>>) {
    // SAFETY: The caller vouches for it.
    unsafe { record::initialize(slab) };
    for view in slab.slots() {
        // SAFETY: The slab has its pages, and no slot has been handed out.
        let marks = unsafe { Marks::of(&view) };
        marks.paint_red_zones();
        marks.poison();
    }
}

/// Checks a slot of a debugged cache, and makes it live.
#[cold]
pub(crate) fn hand_out<P: Platform>(slot: Slot<P>, request: P::Request) -> Address {
    let view = slot.view();
    // SAFETY: `slot` keeps the slab, and nobody has the object.
    let marks = unsafe { Marks::of(&view) };
    report(&view, [free_list::check(view.slab), marks.mend_poison()]);
    report(&view, marks.mend_red_zones());
    if let Some(record) = view.record().filter(|_| view.debugging().store_user) {
        record.note_allocation(P::track(Some(request)));
    }
    slot.hand_out_as(MapEntry::LIVE_DEBUGGED)
}

/// Checks every slot of a debugged cache's slab, and says how much damage there was.
///
/// # Safety
///
/// The slab keeps its pages during the call.
#[cold]
pub(crate) unsafe fn validate<P: Platform>(slab: Meta<Slab<P>>) -> usize {
    let mut found = 0;
    for view in slab.slots() {
        // SAFETY: The caller vouches for the pages. The poison is touched only in a slot that is
        // free or dead, and none of those is handed out without its node's lock.
        let marks = unsafe { Marks::of(&view) };
        let node = slab.cache.node(slab.route().node()).lock();
        let is_unused = matches!(view.entry().state(), SlotState::Free | SlotState::Dead);
        let poison = is_unused.then(|| marks.mend_poison()).flatten();
        drop(node);
        let list = (view.index == 0).then(|| free_list::check(slab)).flatten();
        found += report(&view, [list, poison]) + report(&view, marks.mend_red_zones());
    }
    found
}

/// The usable size of an object that [`MapEntry::LIVE`] does not describe, if it is live.
#[cold]
pub(crate) fn usable_size<P: Platform>(
    slab: Meta<Slab<P>>,
    index: usize,
    pin: P::Pin,
) -> Option<usize> {
    let view = slab.slot_at(index)?;
    if view.entry() != MapEntry::LIVE_DEBUGGED {
        return None;
    }
    // SAFETY: The pin keeps the pages, and the tail was a red zone until now.
    let damage = unsafe { Marks::of(&view) }.open_tail(view.record()?.take_tail());
    let (size, violation) = (
        view.slab.cache.usable_size(),
        damage.map(|it| view.violation(it)),
    );
    drop(pin);
    violation.iter().for_each(P::damaged);
    Some(size)
}

fn report<P: Platform>(view: &SlotView<P>, damage: [Option<Mistake>; 2]) -> usize {
    let found = damage.into_iter().flatten();
    found
        .clone()
        .for_each(|mistake| P::damaged(&view.violation(mistake)));
    found.count()
}

impl<P: Platform> SlotView<P> {
    fn debugging(&self) -> Debugging {
        self.slab.cache.policy.debugging
    }

    fn violation(&self, mistake: Mistake) -> Violation {
        Violation {
            mistake,
            address: self.address,
            cache: Some(self.slab.cache.name()),
        }
    }
}

impl<P: Platform> Heap<P> {
    /// [`Heap::free`] for the objects of debugged caches, and no others. Damage is reported and
    /// mended, and the object is freed all the same.
    #[cold]
    pub fn free_debugged(
        &self,
        address: Address,
        expected: Option<&Cache<P>>,
    ) -> Result<(), Refused> {
        let pin = P::pin();
        let view = self
            .slot_starting_at(address, expected, &pin)
            .ok_or(Refused)?;
        let slot = view.claim(MapEntry::LIVE_DEBUGGED).ok_or(Refused)?;
        // The slot keeps the slab, and a report may kill the task.
        drop(pin);

        // SAFETY: `slot` keeps the slab, and its object has just been given back.
        let marks = unsafe { Marks::of(&view) };
        let record = view.record();
        let tail = record.map_or(0, |record| record.take_tail());
        report(&view, [free_list::check(view.slab), marks.mend_tail(tail)]);
        report(&view, marks.mend_red_zones());
        if let Some(record) = record.filter(|_| view.debugging().store_user) {
            record.note_free(P::track(None));
        }

        let pin = P::pin();
        // The platform may still want to read the object.
        let route = Self::show_freed(view.slab, &slot, &pin);
        marks.poison();
        self.place_freed(view.slab, route, slot, pin);
        Ok(())
    }

    /// Makes the bytes from `size` on part of an object's red zone, if it has one, until the object
    /// is freed or [`Heap::usable_size`] is asked about it.
    ///
    /// # Safety
    ///
    /// If `object` is one of this heap's, it has just been handed out and nobody has used it.
    pub unsafe fn narrow(&self, object: Address, size: usize) {
        let pin = P::pin();
        let Some(view) = self.slot_starting_at(object, None, &pin) else {
            return;
        };
        let cache = &view.slab.cache;
        let may_narrow = view.debugging().red_zones && !cache.policy.construct;
        if let Some(record) = view.record().filter(|_| may_narrow) {
            let tail = cache.usable_size().saturating_sub(size);
            // SAFETY: The caller vouches for the object.
            unsafe { Marks::of(&view) }.paint_tail(tail);
            record.set_tail(tail);
        }
    }

    /// Checks every slab of `cache`, if it is being debugged, and says how much damage there was.
    /// `cond_resched` is called now and then, with the task not pinned.
    pub fn validate(&self, cache: &Cache<P>, cond_resched: impl FnMut()) -> usize {
        if !cache.is_debugged() {
            return 0;
        }
        let mut found = 0;
        self.table.for_each_slab(cond_resched, |slab, _pin| {
            if ptr::eq(cache, &*slab.cache) {
                // SAFETY: It was in the table under this pin, and its cache defers the release.
                found += unsafe { validate(slab) };
            }
        });
        found
    }

    /// What was recorded of the slot that `address` is in.
    pub fn history(&self, address: Address) -> History {
        let pin = P::pin();
        let object = self.locate(address, &pin);
        let history = object.and_then(|object| Some(object.view.record()?.history()));
        history.unwrap_or_default()
    }
}
