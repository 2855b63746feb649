// SPDX-License-Identifier: MIT OR Apache-2.0

//! The groups by id: a hash table with linear probing.

use super::store::{Array, Field, Plain, Store};
use super::tag::Id;
use crate::error::{Error, Result};
use crate::protection::State;
use crate::sys::{Pages, PAGE};

/// One group. An id of 0 marks a free place.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Entry {
    start_and_state: u64,
    pages: u32,
    id: u32,
}

// SAFETY: It is made of integers.
unsafe impl Plain for Entry {}

const _: () = assert!(size_of::<Entry>() == 16);

impl Entry {
    pub(crate) const MAX_BYTES: usize = u32::MAX as usize * PAGE;

    pub(crate) fn new(id: Id, pages: Pages, state: State) -> Self {
        Self {
            start_and_state: pages.start as u64 | state.encode(),
            pages: (pages.len / PAGE) as u32,
            id: id.get(),
        }
    }

    pub(crate) fn pages(self) -> Pages {
        Pages {
            start: self.start_and_state as usize & !(PAGE - 1),
            len: self.pages as usize * PAGE,
        }
    }

    pub(crate) fn state(self) -> State {
        State::decode(self.start_and_state)
    }
}

/// # Invariants
///
/// The number of places is 0 or a power of two, and at most three quarters are taken.
pub(crate) struct Table {
    places: Field<Array<Entry>>,
    count: Field<usize>,
}

/// The places to try for `id`, in order.
fn probe(id: u32, places: usize) -> impl Iterator<Item = usize> {
    let hash = u64::from(id).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let first = ((u128::from(hash) * places as u128) >> 64) as usize;
    (first..first + places).map(move |place| place & (places - 1))
}

impl Table {
    pub(crate) fn count(&self) -> usize {
        self.count.get()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.places.get().bytes()
    }

    /// The place that has `id`, or else the one that would get it.
    fn place_for(places: &[Field<Entry>], id: u32) -> Option<usize> {
        probe(id, places.len()).find(|&place| [0, id].contains(&places[place].get().id))
    }

    pub(crate) fn get(&self, store: &Store, id: Id) -> Result<Entry> {
        let places = self.places.get().fields(store);
        let entry = Self::place_for(places, id.get()).map(|place| places[place].get());
        (entry.filter(|entry| entry.id != 0)).ok_or(Error::NoSuchGroup)
    }

    /// Makes space for one more group.
    pub(crate) fn reserve(&self, store: &Store) -> Result<()> {
        let old = self.places.get();
        let old_places = old.fields(store);
        if self.count() < old_places.len() / 4 * 3 {
            return Ok(());
        }
        let len = (old_places.len() * 2).max(PAGE / size_of::<Entry>());
        let new = Array::new(store, len, |places: &mut [Entry]| {
            for entry in old_places.iter().map(Field::get).filter(|it| it.id != 0) {
                let free = probe(entry.id, len).find(|&place| places[place].id == 0);
                places[free.expect("the new table is larger")] = entry;
            }
        })?;
        store.set(&self.places, new);
        // SAFETY: Its only stored copy was just replaced.
        unsafe { old.free() };
        Ok(())
    }

    /// Replaces an entry, or adds one after `reserve`.
    pub(crate) fn put(&self, store: &Store, entry: Entry) {
        let places = self.places.get().fields(store);
        let place = &places[Self::place_for(places, entry.id).expect("space was reserved")];
        if place.get().id == 0 {
            store.set(&self.count, self.count() + 1);
        }
        store.set(place, entry);
    }

    /// For a group that exists.
    pub(crate) fn remove(&self, store: &Store, id: Id) {
        let places = self.places.get().fields(store);
        let mask = places.len() - 1;
        let mut hole = Self::place_for(places, id.get()).expect("the group exists");
        // Later entries of the run move up, unless that would put them before their first place.
        let mut next = (hole + 1) & mask;
        while places[next].get().id != 0 {
            let entry = places[next].get();
            let first = probe(entry.id, places.len()).next().unwrap_or(0);
            if next.wrapping_sub(first) & mask >= next.wrapping_sub(hole) & mask {
                store.set(&places[hole], entry);
                hole = next;
            }
            next = (next + 1) & mask;
        }
        store.set(&places[hole], Entry::default());
        store.set(&self.count, self.count() - 1);
    }
}
