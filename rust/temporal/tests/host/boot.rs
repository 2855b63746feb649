// SPDX-License-Identifier: GPL-2.0

//! What is chosen at boot: the method, the windows' size, and the caches to leave out.

use crate::machine::{GIB, TIB};
use ironheap_slab::{Policy, Reuse};
use ironheap_temporal::{Exemptions, Layout, Method, Obstacles, Setting};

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
fn the_windows_follow_the_ram_as_far_as_the_tables_allow() {
    for (ram_end, under_four_levels, under_five) in [
        (GIB / 4, 1, 16),
        (16 * GIB, 1, 16),
        (16 * GIB + 1, 2, 16),
        (256 * GIB, 16, 16),
        (257 * GIB, 16, 32),
        (4 * TIB, 16, 256),
        (usize::MAX, 16, 256),
    ] {
        let sizes = [false, true].map(|it| Layout::bytes_for(ram_end, it) / TIB);
        assert_eq!(sizes, [under_four_levels, under_five], "{ram_end:#x}");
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
                (policy.reuse, policy.is_guarded, policy.holds_user_data),
                (reuse, reuse == Reuse::Scanned, holds_user_data)
            );
        }
    }
}
