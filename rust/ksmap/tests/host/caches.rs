// SPDX-License-Identifier: GPL-2.0

//! The rules for `SLAB_KSMAP`.

use ironheap_ksmap::{protected_policy, CacheRequest, FreeWatchers};
use ironheap_slab::{Debugging, Policy, Reuse};

const LIMIT: usize = 512 * 1024;

fn refusal(protected: bool, change: fn(&mut CacheRequest)) -> Option<&'static str> {
    let mut request = CacheRequest {
        protected,
        size: LIMIT,
        align: LIMIT,
        ..CacheRequest::default()
    };
    change(&mut request);
    request.refusal().map(|text| text.to_str().unwrap())
}

#[test]
fn what_cannot_work_is_refused_only_for_a_protected_cache() {
    let check = |change, reason: &str| {
        let expected = format!("SLAB_KSMAP with {reason}");
        assert_eq!(refusal(true, change), Some(expected.as_str()));
        assert_eq!(refusal(false, change), None);
    };
    check(|it| it.constructor = true, "a constructor");
    check(|it| it.usercopy = true, "a usercopy window");
    check(|it| it.typesafe_by_rcu = true, "SLAB_TYPESAFE_BY_RCU");
    check(|it| it.dma = true, "a DMA flag");
    check(|it| it.size += 1, "objects above 512 KiB");
    check(|it| it.align *= 2, "objects above 512 KiB");
    assert_eq!(refusal(true, |_| {}), None);
}

#[test]
fn only_a_protected_cache_can_be_hidden() {
    assert_eq!(refusal(true, |it| it.hidden = true), None);
    assert_eq!(
        refusal(false, |it| it.hidden = true),
        Some("SLAB_KSMAP_HIDDEN without SLAB_KSMAP")
    );
}

#[test]
fn a_protected_cache_has_no_alias_and_no_checks_and_its_slabs_outlast_a_pin() {
    for (asked, expected) in [
        (Reuse::Immediate, Reuse::Immediate),
        (Reuse::Delayed, Reuse::Delayed),
        (Reuse::Scanned, Reuse::Delayed),
    ] {
        let ordinary = Policy {
            reuse: asked,
            debugging: Debugging {
                free_list: true,
                red_zones: true,
                poison: true,
                store_user: true,
            },
            ..Policy::default()
        };
        let policy = protected_policy(ordinary, FreeWatchers::default());
        assert!(policy.reuse == expected && policy.defer_release);
        assert_eq!(policy.debugging, Debugging::default());
    }
}

#[test]
fn only_kmemleak_and_zeroing_watch_its_frees() {
    for (kmemleak, init_on_free) in [(false, false), (true, false), (false, true)] {
        let watchers = FreeWatchers {
            kmemleak,
            init_on_free,
        };
        for watch_frees in [false, true] {
            let ordinary = Policy {
                watch_frees,
                ..Policy::default()
            };
            let policy = protected_policy(ordinary, watchers);
            assert_eq!(policy.watch_frees, kmemleak || init_on_free);
        }
    }
}

#[test]
fn a_guarded_cache_is_still_wiped_when_it_is_protected() {
    for is_guarded in [false, true] {
        let ordinary = Policy {
            reuse: Reuse::Scanned,
            is_guarded,
            debugging: Debugging::ALL,
            ..Policy::default()
        };
        let policy = protected_policy(ordinary, FreeWatchers::default());
        assert_eq!(policy.wipes(), is_guarded);
    }
}
