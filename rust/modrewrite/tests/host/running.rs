// SPDX-License-Identifier: GPL-2.0

//! The rewritten driver does what its source says, where it is loaded and from an alias.

use std::array;

use ironheap_rerand::plan::RunFlags;
use modrewrite::Mode;

use crate::loader::Driver;

const KEYS: [u64; 2] = [0x8123_4567_89ab_cdef, 0xbedc_ba98_7654_3210];

fn in_every_way(test: impl Fn(&Driver)) {
    for mode in [Mode::Place, Mode::Move] {
        test(&Driver::load(mode, None));
        for flags in 0..=RunFlags::ALL.0 {
            let mut driver = Driver::load(mode, Some(RunFlags(flags)));
            KEYS.into_iter().for_each(|key| driver.move_with_key(key));
            test(&driver);
        }
    }
}

fn moving(flags: RunFlags) -> Driver {
    let mut driver = Driver::load(Mode::Move, Some(RunFlags::MOVES | flags));
    driver.move_with_key(KEYS[0]);
    driver
}

#[test]
fn operands_reach_data_at_its_load_address() {
    in_every_way(|driver| {
        assert_eq!(driver.call("use_data", 2), 1007 + 15 + 5);
        assert_eq!(driver.call("use_data", 4), 1014 + 45 + 16);
        assert_eq!(driver.call("use_per_cpu", 1), 1015);
    });
}

#[test]
fn calls_of_every_kind_come_back() {
    in_every_way(|driver| {
        assert_eq!(driver.call("factorial", 5), 120);
        assert_eq!(driver.call("come_back", 4), 25);
        assert_eq!(driver.call("start", 3), 6 + 5);
        assert_eq!(driver.call("keep_registers", 1), 81);
        driver.call("install_hook", 0);
        assert_eq!(driver.call("call_hook", 3), 7);
        assert_eq!(driver.call("tail_call_hook", 3), 24);
    });
}

#[test]
fn a_function_has_one_address_however_it_is_taken() {
    in_every_way(|driver| {
        assert_eq!(driver.call("hook_is_factorial", 0), 0);
        driver.call("install_hook", 0);
        assert_eq!(driver.call("hook_is_factorial", 0), 1);
        let wrapper = driver.pointer("own_address");
        assert_eq!(driver.call("own_address", 0) as usize, wrapper);
        assert!(wrapper >= driver.load_address() + driver.code_bytes());
    });
}

#[test]
fn stack_arguments_and_both_results_pass_through_wrappers() {
    in_every_way(|driver| {
        let call = |function| {
            driver
                .call_with(function, array::from_fn(|it| it as i64 + 1))
                .0
        };
        assert_eq!(call("weigh_eight"), 8721);
        assert_eq!(call("hand_on_eight"), 8722);
        assert_eq!(call("weigh_with_frame"), 8701);
        assert_eq!(call("hand_on_fourteen"), (1..=14).map(|it| it * it).sum());
        assert_eq!(driver.call_with("split", [42; 14]), (2, 4));
    });
}

#[test]
fn alternatives_and_paravirt_calls_are_patched_safely() {
    in_every_way(|driver| {
        assert_eq!(driver.call("use_alternatives", 1), 2002);
        assert_eq!(driver.call("use_paravirt", 4), 8);
    });
}

#[test]
fn only_return_addresses_name_the_alias() {
    let mut driver = moving(RunFlags::NONE);
    let offset_from = |driver: &Driver, function, base: usize| {
        let offset = (driver.call(function, 0) as usize).wrapping_sub(base);
        assert!(offset < driver.code_bytes(), "{function}: {offset:#x}");
        offset
    };
    let first = offset_from(&driver, "running_address", driver.alias.unwrap());
    driver.move_with_key(KEYS[1]);
    assert_eq!(
        offset_from(&driver, "running_address", driver.alias.unwrap()),
        first
    );
    offset_from(&driver, "this_ip", driver.load_address());
}

#[test]
fn a_stored_return_address_follows_the_key_only_when_encrypting() {
    for (flags, difference) in [(RunFlags::ENCRYPTS, KEYS[0] ^ KEYS[1]), (RunFlags::NONE, 0)] {
        let mut driver = moving(flags);
        let first = driver.call("stored_return_address", 0);
        driver.move_with_key(KEYS[1]);
        let second = driver.call("stored_return_address", 0);
        assert_eq!((first ^ second) as u64, difference);
    }
}
