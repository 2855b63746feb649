// SPDX-License-Identifier: GPL-2.0

//! The policy that follows from a cache's flags and the kernel's options.

use crate::support::NO_CHECKS;
use ironheap_slab::{Debugging, KernelOptions, Policy, Requested, Reuse};

const PLAIN: Requested = Requested {
    constructor: false,
    typesafe_by_rcu: false,
    debugging: NO_CHECKS,
};
const CONSTRUCTED: Requested = Requested {
    constructor: true,
    ..PLAIN
};
const TYPESAFE: Requested = Requested {
    typesafe_by_rcu: true,
    ..PLAIN
};
const DEBUGGED: Requested = Requested {
    debugging: Debugging::ALL,
    ..PLAIN
};

const NO_OPTIONS: KernelOptions = KernelOptions {
    kasan: false,
    init_on_free: false,
    watches_frees: false,
};
const INIT_ON_FREE: KernelOptions = KernelOptions {
    init_on_free: true,
    ..NO_OPTIONS
};

#[test]
fn a_cache_gets_what_it_asks_for_and_no_more() {
    for requested in [PLAIN, CONSTRUCTED, TYPESAFE, DEBUGGED] {
        let policy = Policy::choose(requested, NO_OPTIONS);
        assert_eq!(policy.construct, requested.constructor);
        assert_eq!(policy.defer_release, requested.typesafe_by_rcu);
        assert_eq!(policy.has_late_readers, requested.typesafe_by_rcu);
        assert_eq!(policy.debugging, requested.debugging);
        assert_eq!(policy.reuse, Reuse::Immediate);
        assert!(!policy.watch_frees && !policy.holds_user_data && !policy.is_guarded);
    }
}

#[test]
fn init_on_free_spares_objects_whose_contents_are_still_of_use() {
    let is_watched = |requested| Policy::choose(requested, INIT_ON_FREE).watch_frees;
    let unpoisoned = Requested {
        debugging: Debugging {
            poison: false,
            ..Debugging::ALL
        },
        ..PLAIN
    };
    assert_eq!([PLAIN, unpoisoned].map(is_watched), [true; 2]);
    assert_eq!(
        [CONSTRUCTED, TYPESAFE, DEBUGGED].map(is_watched),
        [false; 3]
    );
}

#[test]
fn a_debugger_sees_the_frees_of_every_cache() {
    for other_options in [NO_OPTIONS, INIT_ON_FREE] {
        let kernel = KernelOptions {
            watches_frees: true,
            ..other_options
        };
        for requested in [PLAIN, CONSTRUCTED, TYPESAFE, DEBUGGED] {
            assert!(Policy::choose(requested, kernel).watch_frees);
        }
    }
}

#[test]
fn kasan_delays_reuse_prepares_objects_and_replaces_red_zones_and_poison() {
    let kernel = KernelOptions {
        kasan: true,
        ..INIT_ON_FREE
    };
    let policy = Policy::choose(DEBUGGED, kernel);
    let expected = Debugging {
        free_list: true,
        store_user: true,
        ..NO_CHECKS
    };
    assert_eq!((policy.reuse, policy.debugging), (Reuse::Delayed, expected));
    assert!(policy.construct);
    // Neither the lost poison nor KASAN's preparation keeps an object from being zeroed.
    assert!(policy.watch_frees);
}
