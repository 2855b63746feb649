// SPDX-License-Identifier: GPL-2.0

//! Whose name a fault next to a slab is reported in.

use super::*;
use crate::machine::{block_of, Memory};
use ironheap_base::{Mistake, PAGE_SIZE};

/// The object that is blamed, and the offset from it.
fn blamed(address: Address) -> Option<(Address, isize)> {
    let violation = heap().explain_overrun(address, true)?;
    let Mistake::OutOfBounds { offset, .. } = violation.mistake else {
        panic!("{violation}");
    };
    assert_eq!(violation.address.plus(offset as usize), address);
    Some((violation.address, offset))
}

/// Fills a slab of one page that has an address of its own, and no neighbours. Lowest first.
fn lone_slab() -> Vec<Address> {
    let cache = Scanned.boot(512);
    let mut objects = alloc_many(&cache, 1000);
    let first = block_of(objects[0]);
    objects.retain(|&object| block_of(object).serial == first.serial);
    objects.sort();
    assert_eq!((first.order, objects.len()), (0, 8));
    objects
}

#[test]
fn a_fault_next_to_a_slab_is_blamed_on_the_nearest_live_object() {
    let objects = lone_slab();
    let (before, after) = (Address(objects[0].0 - 1), objects[0].plus(PAGE_SIZE));
    let text = |at, is_write| heap().explain_overrun(at, is_write).unwrap().to_string();
    assert_eq!(
        text(after, true),
        "out of bounds in cache bounded: a write at offset 512"
    );
    assert_eq!(
        text(before, false),
        "out of bounds in cache bounded: a read at offset -1"
    );
    assert_eq!(blamed(after.plus(PAGE_SIZE - 1)), Some((objects[7], 4607)));

    free_all([objects[0], objects[6], objects[7]]);
    assert_eq!(blamed(before), Some((objects[1], -513)));
    assert_eq!(blamed(after), Some((objects[5], 1536)));
}

#[test]
fn a_fault_in_a_slab_or_far_from_any_is_no_overrun() {
    let base = lone_slab()[0];
    // The page before this one has the frame of the slab, but not its address.
    let elsewhere = base.plus(PAGE_SIZE + 1000 * Memory::BYTES);
    let others = [
        Address(0),
        Address(usize::MAX),
        Address(base.0 - PAGE_SIZE - 1),
    ];
    for address in [
        base,
        base.plus(PAGE_SIZE - 1),
        base.plus(2 * PAGE_SIZE),
        elsewhere,
    ] {
        assert_eq!(blamed(address), None, "{address:x?}");
    }
    assert_eq!(others.map(blamed), [None; 3]);
}

#[test]
fn a_page_between_two_slabs_is_shared_between_them() {
    boot(Plain.config());
    let large = || {
        heap()
            .alloc_large(PAGE_SIZE, None, ORDINARY, CALLER)
            .unwrap()
    };
    let [low, gap, high] = [(); 3].map(|()| large());
    assert_eq!([gap, high], [low.plus(PAGE_SIZE), gap.plus(PAGE_SIZE)]);
    free_all([gap]);
    assert_eq!(blamed(gap.plus(2047)), Some((low, 4096 + 2047)));
    assert_eq!(blamed(gap.plus(2048)), Some((high, -2048)));
}
