// SPDX-License-Identifier: GPL-2.0

//! What a fault or a refused free in the windows is reported as.

use crate::machine::System;
use ironheap_base::{Address, Violation, PAGE_SIZE};
use ironheap_slab::Pages;

fn text(violation: Option<Violation>) -> String {
    violation.map_or(String::new(), |it| it.to_string())
}

#[test]
fn a_closed_alias_is_reported_in_the_name_of_its_cache() {
    let system = System::small();
    let (layer, object) = (system.layer, system.alloc(&system.cache(PAGE_SIZE)));
    system.free(object);
    assert_eq!(layer.explain_fault(object, false), None);
    assert_eq!(layer.explain_stale_free(object), None);

    system.rotate(Pages::Keep);
    for (is_write, access) in [(false, "read"), (true, "write")] {
        let expected = format!("blocked access in cache tested: a {access} after free");
        assert_eq!(text(layer.explain_fault(object, is_write)), expected);
    }
    let again = layer.explain_stale_free(object);
    assert_eq!(text(again), "double free in cache tested");
}

#[test]
fn a_clean_alias_lies_between_slabs_and_other_addresses_are_not_ours() {
    let system = System::small();
    let (layer, beyond) = (system.layer, system.alloc_large(0).plus(PAGE_SIZE));
    let unused = system.layout().start.plus(system.layout().bytes - 1);
    for (is_write, access) in [(false, "read"), (true, "write")] {
        let expected = format!("blocked access in no cache: a {access} between slabs");
        for address in [beyond, unused] {
            assert_eq!(text(layer.explain_fault(address, is_write)), expected);
        }
        assert_eq!(layer.explain_fault(Address(8), is_write), None);
    }
    for address in [beyond, unused, Address(8)] {
        assert_eq!(layer.explain_stale_free(address), None);
    }
}
