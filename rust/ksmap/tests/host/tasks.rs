// SPDX-License-Identifier: GPL-2.0

//! The table of tasks' records.

use crate::store::NoInterrupts;
use ironheap_base::{Address, PlainStore, PAGE_SIZE};
use ironheap_ksmap::{ForStore, Mapping, Record, Role, TaskTable};
use std::alloc::{alloc_zeroed, Layout};

const PAGES: usize = 2;
const CRED: Address = Address(0x5000);

type Table = TaskTable<PlainStore, NoInterrupts>;

fn table() -> Table {
    // SAFETY: The size is not zero.
    let base = unsafe { alloc_zeroed(Layout::new::<[Record<PlainStore>; 2 * PAGES]>()) };
    assert!(!base.is_null());
    Table::new(Address(base as usize), &ForStore::default())
}

fn grow(table: &Table) {
    let place = table.next_place().unwrap();
    assert!(place.offset_from(table.base()) < PAGES * PAGE_SIZE);
    // SAFETY: The page is part of what `table()` leaked, and zeroes are valid records.
    assert!(table.add_records(place, || unsafe { Mapping::new(place, PAGE_SIZE) }));
    assert!(!table.add_records(place, || unreachable!()));
}

fn start(table: &Table, task: usize) -> &Record<PlainStore> {
    let record = table.take().unwrap();
    record.creds.assign(Address(task), CRED.plus(task));
    record
}

#[test]
fn it_grows_a_page_at_a_time() {
    let table = table();
    for first in [0, 4096] {
        assert!(table.take().is_none());
        grow(&table);
        let offsets = [(); 2].map(|()| table.offset_of(table.take().unwrap()));
        assert_eq!(offsets, [first, first + 2048]);
    }
}

#[test]
fn whatever_its_offset_says_a_task_finds_only_its_own_record() {
    let table = table();
    assert!(table.find(Address(1), 0).is_none());
    grow(&table);
    grow(&table);
    (1..=3).for_each(|task| _ = start(&table, task));
    for offset in [0, 1, 2048, 4100, 8191, 8192, u32::MAX] {
        for task in 1..=3 {
            let record = table.find(Address(task), offset).unwrap();
            assert_eq!(record.creds.get(Role::Objective), CRED.plus(task));
        }
        assert!(table.find(Address(4), offset).is_none());
    }
}

#[test]
fn a_record_is_used_again_but_never_its_serial_number() {
    let table = table();
    grow(&table);
    let record = start(&table, 1);
    let (offset, serial) = (table.offset_of(record), record.serial());
    table.give_back(record);
    assert!(table.find(Address(1), offset).is_none());

    let again = start(&table, 1);
    assert_eq!(table.offset_of(again), offset);
    assert!(serial != 0 && again.serial() > serial);
}
