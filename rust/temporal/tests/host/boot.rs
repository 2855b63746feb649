// SPDX-License-Identifier: GPL-2.0

//! What is chosen at boot: the method, the windows' place, and the caches to leave out.

use ironheap_base::Address;
use ironheap_slab::{Policy, Reuse};
use ironheap_temporal::{Exemptions, Method, Obstacles, Region, Setting};

const GIB: usize = 1 << 30;
const TIB: usize = 1 << 40;

#[test]
fn each_setting_has_its_name() {
    for name in [c"off", c"auto", c"unmap", c"pku", c"pks"] {
        assert_eq!(Setting::from_name(name).map(Setting::name), Some(name));
    }
    assert_eq!(Setting::from_name(c"pk"), None);
}

#[test]
fn a_method_that_cannot_be_had_is_not_replaced() {
    let none = Obstacles::default();
    let keys = Obstacles {
        to_pku: Some("pku"),
        to_pks: Some("pks"),
        ..none
    };
    let late = Obstacles {
        to_region: Some("region"),
        ..keys
    };
    let all = Obstacles {
        to_windows: Some("windows"),
        ..late
    };
    for (name, obstacles, outcome) in [
        (c"auto", none, Ok(Some(Method::Unmap))),
        (c"pku", none, Ok(Some(Method::Pku))),
        (c"pks", none, Ok(Some(Method::Pks))),
        (c"unmap", keys, Ok(Some(Method::Unmap))),
        (c"pku", late, Err("pku")),
        (c"pks", late, Err("pks")),
        (c"auto", late, Err("region")),
        (c"pku", all, Err("windows")),
        (c"off", all, Ok(None)),
    ] {
        let setting = Setting::from_name(name).unwrap();
        assert_eq!(setting.choose(obstacles), outcome, "{name:?}");
    }
}

#[test]
fn windows_hold_ram_and_share_a_mask_with_the_direct_map() {
    let direct_map = Address(0xffff_8880_4000_0000);
    let region = Region {
        start: Address(0xffff_ec00_0000_0000),
        bytes: 16 * TIB,
    };
    assert_eq!(Region::largest_window(region.bytes), TIB);
    for (ram_end, size, count) in [
        (GIB / 4, GIB, 4096),
        (GIB, GIB, 4096),
        (GIB + 1, 2 * GIB, 4096),
        (3 * GIB, 4 * GIB, 4095),
        (64 * GIB, 64 * GIB, 255),
        (TIB, TIB, 15),
        (64 * TIB, TIB, 15),
    ] {
        let layout = region.place_windows(direct_map, ram_end);
        assert_eq!((1 << layout.shift, layout.count), (size, count));
        assert_eq!(layout.start.offset_from(direct_map) % size, 0);
        assert!(layout.start.offset_from(region.start) < size);
        assert!(layout.addresses().end <= region.start.plus(region.bytes));
    }
}

#[test]
fn only_a_whole_name_is_exempt() {
    let exemptions = Exemptions(b"dentry,,kmalloc-large");
    for (name, reuse) in [
        ("dentry", Reuse::Immediate),
        ("kmalloc-large", Reuse::Immediate),
        ("dentr", Reuse::Scanned),
        ("dentry2", Reuse::Scanned),
        ("", Reuse::Scanned),
    ] {
        for holds_user_data in [false, true] {
            let policy = exemptions.adjust(Policy::default(), name.as_bytes(), holds_user_data);
            assert_eq!(
                (policy.reuse, policy.holds_user_data),
                (reuse, holds_user_data)
            );
        }
    }
}
