// SPDX-License-Identifier: GPL-2.0

//! The choice of a gate.

use ironheap_ksmap::GateKind::{Pks, Private, Smap};
use ironheap_ksmap::GateSetting::{self, Auto, Only};
use ironheap_ksmap::{Mode, Obstacles};

fn lacking(smap: bool, pks: bool) -> Obstacles<&'static str> {
    Obstacles {
        to_any: None,
        to_smap: smap.then_some("no SMAP"),
        to_pks: pks.then_some("no PKS"),
    }
}

#[test]
fn auto_takes_the_cheapest_and_always_finds_one() {
    for (mode, has_pti, obstacles, gate) in [
        (Mode::Cred, false, lacking(false, false), Pks),
        (Mode::Cred, false, lacking(false, true), Private),
        (Mode::Cred, true, lacking(false, false), Smap),
        (Mode::Cred, true, lacking(true, true), Private),
        (Mode::All, false, lacking(false, false), Smap),
        (Mode::All, false, lacking(true, false), Pks),
        (Mode::All, false, lacking(true, true), Private),
    ] {
        assert_eq!(Auto.choose(mode, has_pti, obstacles), Ok(gate));
    }
}

#[test]
fn no_other_takes_the_place_of_a_named_gate() {
    let choose = |gate| Only(gate).choose(Mode::Cred, true, lacking(true, true));
    let chosen = [Smap, Pks, Private].map(choose);
    assert_eq!(chosen, [Err("no SMAP"), Err("no PKS"), Ok(Private)]);
}

#[test]
fn an_obstacle_to_all_of_them_comes_first() {
    let obstacles = Obstacles {
        to_any: Some("Xen"),
        ..lacking(true, true)
    };
    for setting in [Auto, Only(Smap), Only(Private)] {
        assert_eq!(setting.choose(Mode::All, true, obstacles), Err("Xen"));
    }
}

#[test]
fn each_setting_has_its_name() {
    for (setting, name) in [
        (Auto, c"auto"),
        (Only(Smap), c"smap"),
        (Only(Pks), c"pks"),
        (Only(Private), c"private"),
    ] {
        assert_eq!(GateSetting::from_name(name), Some(setting));
    }
    assert_eq!(GateSetting::from_name(c"off"), None);
}
