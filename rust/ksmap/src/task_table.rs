// SPDX-License-Identifier: GPL-2.0

//! The table with a record for each task.
//!
//! A task knows its record by an offset, which lies in ordinary memory. The table has an address
//! range to itself, so whatever the offset has been changed to, it leads to a record or to nothing.
//! The record then says whose it is.

use crate::contexts::SavedContexts;
use crate::raw::extent::{Extent, Mapping};
use crate::raw::for_store::ForStore;
use crate::raw::lock::{Interrupts, SpinLock};
use crate::task_creds::TaskCreds;
use core::mem::size_of;
use core::ptr;
use ironheap_base::{Address, Cell, Locked, Store};

/// The end of the free list. No record has this offset.
const NONE: usize = usize::MAX;

/// What is protected of one task. It is valid, and is no task's, when all its bytes are zero.
#[repr(C, align(2048))]
pub struct Record<S> {
    /// Its credentials. They come first, where the platform may read them itself.
    pub creds: TaskCreds<S>,
    /// Its interrupted contexts.
    pub contexts: SavedContexts<S>,
    next_free: Cell<usize, S>,
    serial: Cell<usize, S>,
}

impl<S: Store> Record<S> {
    /// No two tasks ever have the same, unlike their addresses. It is not zero.
    pub fn serial(&self) -> usize {
        self.serial.get()
    }
}

/// The records, in at most 4 GiB.
pub struct TaskTable<S, I> {
    records: Extent<Record<S>, S>,
    /// The free list's lock guards it.
    last_serial: Cell<usize, S>,
    first_free: Locked<Cell<usize, S>, SpinLock<S, I>>,
}

impl<S: Store, I: Interrupts> TaskTable<S, I> {
    const RECORD: usize = size_of::<Record<S>>();

    /// A table with no memory, whose first record will be at `base`.
    pub fn new(base: Address, for_store: &ForStore<S>) -> Self {
        Self {
            records: Extent::empty(base, for_store),
            last_serial: for_store.cell(0),
            first_free: for_store.locked(for_store.cell(NONE)),
        }
    }

    /// What offsets count from.
    pub fn base(&self) -> Address {
        self.records.base()
    }

    /// Where in the table `record` is.
    pub fn offset_of(&self, record: &Record<S>) -> u32 {
        Address(ptr::from_ref(record) as usize).offset_from(self.base()) as u32
    }

    /// The record of `task`, which should be at `offset`. It calls nothing, and cannot panic.
    #[inline(always)]
    pub fn find(&self, task: Address, offset: u32) -> Option<&Record<S>> {
        let expected = self.records.get(offset as usize);
        if let Some(record) = expected.filter(|record| record.creds.is_of(task)) {
            return Some(record);
        }
        let mut offset = 0;
        loop {
            let record = self.records.get(offset)?;
            if record.creds.is_of(task) {
                return Some(record);
            }
            offset = offset.wrapping_add(Self::RECORD);
        }
    }

    /// A free record, with a new serial number. If there is none, the caller adds some.
    pub fn take(&self) -> Option<&Record<S>> {
        let first_free = self.first_free.lock();
        let record = self.records.get(first_free.get())?;
        first_free.set(record.next_free.get());
        self.last_serial.set(self.last_serial.get() + 1);
        record.serial.set(self.last_serial.get());
        Some(record)
    }

    /// Undoes [`TaskTable::take`].
    pub fn give_back(&self, record: &Record<S>) {
        record.creds.clear();
        let first_free = self.first_free.lock();
        record.next_free.set(first_free.get());
        first_free.set(self.offset_of(record) as usize);
    }

    /// Where more records must be mapped, unless no offset could lead there.
    pub fn next_place(&self) -> Option<Address> {
        (self.records.bytes() < u32::MAX as usize).then(|| self.records.end())
    }

    /// Has `map` put zeroed records at `place`, under the lock. Fails, without calling it, if
    /// another CPU has filled that place since [`TaskTable::next_place`] gave it.
    #[must_use]
    pub fn add_records(&self, place: Address, map: impl FnOnce() -> Mapping<Record<S>, S>) -> bool {
        let first_free = self.first_free.lock();
        let old_end = self.records.bytes();
        if self.next_place() != Some(place) {
            return false;
        }
        if self.records.append(map()) {
            for index in (old_end / Self::RECORD..self.records.bytes() / Self::RECORD).rev() {
                let offset = index * Self::RECORD;
                if let Some(record) = self.records.get(offset) {
                    record.next_free.set(first_free.get());
                    first_free.set(offset);
                }
            }
        }
        true
    }
}
