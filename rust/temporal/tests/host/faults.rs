// SPDX-License-Identifier: GPL-2.0

//! What a fault or a refused free in a window is reported as.

use crate::system::{System, LAYOUT};
use ironheap_base::{Address, Violation, PAGE_SIZE};
use ironheap_temporal::Method;

fn text(violation: Option<Violation>) -> String {
    violation.map_or(String::new(), |it| it.to_string())
}

#[test]
fn a_closed_alias_is_reported_in_the_name_of_its_cache() {
    let system = System::boot(Method::Unmap);
    let (windows, object) = (system.windows, system.alloc(&system.cache(PAGE_SIZE, 0)));
    system.free(object);
    assert!(!windows.is_closed(object));
    assert_eq!(windows.explain_fault(object, false), None);
    assert_eq!(windows.explain_stale_free(object, true), None);
    let taken = windows.explain_stale_free(object, false);
    assert_eq!(text(taken), "double free in no cache");

    system.rotate();
    assert!(windows.is_closed(object));
    for (is_write, access) in [(false, "read"), (true, "write")] {
        let expected = format!("blocked access in cache tested: a {access} after free");
        assert_eq!(text(windows.explain_fault(object, is_write)), expected);
    }
    let closed = windows.explain_stale_free(object, true);
    assert_eq!(text(closed), "double free in cache tested");
}

#[test]
fn a_clean_alias_lies_between_slabs_and_other_addresses_are_not_ours() {
    let windows = System::boot(Method::Unmap).windows;
    for (is_write, access) in [(false, "read"), (true, "write")] {
        let expected = format!("blocked access in no cache: a {access} between slabs");
        assert_eq!(
            text(windows.explain_fault(LAYOUT.start, is_write)),
            expected
        );
        assert_eq!(windows.explain_fault(Address(8), is_write), None);
    }
    for address in [LAYOUT.start, Address(8)] {
        assert_eq!(windows.explain_stale_free(address, false), None);
    }
}
