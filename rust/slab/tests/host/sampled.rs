// SPDX-License-Identifier: GPL-2.0

//! The frees of KFENCE's objects.

use ironheap_base::Address;
use ironheap_slab::SampledMistake::{DoubleFree, InteriorFree, WrongCache};
use ironheap_slab::{Sampled, SampledMistake, Verdict};

type Object = Sampled<&'static str>;

const START: Address = Address(0x1f00);
const SIZE: usize = 64;
const OWN: &str = "own";
const OTHER: &str = "other";
const ANY_CACHE: [Option<&str>; 3] = [None, Some(OWN), Some(OTHER)];

const LIVE: Object = Sampled {
    cache: Some(OWN),
    start: START,
    size: SIZE,
    is_allocated: true,
    is_being_freed: false,
    is_charged: false,
    typesafe_by_rcu: false,
};
const BEING_FREED: Object = Sampled {
    is_being_freed: true,
    ..LIVE
};
const FREED: Object = Sampled {
    is_allocated: false,
    ..BEING_FREED
};

/// The two kinds of `object` on whose invalid free KFENCE would act before it checks.
fn unchecked(object: Object) -> [Object; 2] {
    let charged = Sampled {
        is_charged: true,
        ..object
    };
    let typesafe = Sampled {
        typesafe_by_rcu: true,
        ..object
    };
    [charged, typesafe]
}

#[track_caller]
fn assert_refused(
    object: Object,
    address: Address,
    expected: Option<&'static str>,
    mistake: Option<SampledMistake<&str>>,
) {
    assert_eq!(object.judge(address, expected), Verdict::Refused);
    let explanation = mistake.map(|mistake| (mistake, OWN));
    assert_eq!(object.explain(address, expected), explanation);
}

#[test]
fn the_start_of_a_live_object_may_be_freed() {
    for object in unchecked(LIVE).into_iter().chain([LIVE]) {
        assert_eq!(object.judge(START, None), Verdict::Valid);
        assert_eq!(object.judge(START, Some(OWN)), Verdict::Valid);
    }
}

#[test]
fn a_free_to_another_cache_is_refused() {
    for object in [LIVE, BEING_FREED] {
        assert_refused(object, START, Some(OTHER), Some(WrongCache(OTHER)));
    }
}

#[test]
fn a_second_free_is_refused_before_kfence_has_heard_of_the_first() {
    for expected in [None, Some(OWN)] {
        assert_refused(BEING_FREED, START, expected, Some(DoubleFree));
    }
}

#[test]
fn kfence_gets_the_invalid_frees_that_it_reports_itself() {
    let inside_and_outside = [1, SIZE - 1, SIZE, usize::MAX];
    for expected in ANY_CACHE {
        assert_eq!(FREED.judge(START, expected), Verdict::ForKfence);
        for address in inside_and_outside.map(|offset| START.plus(offset)) {
            assert_eq!(LIVE.judge(address, expected), Verdict::ForKfence);
            assert_eq!(FREED.judge(address, expected), Verdict::ForKfence);
        }
    }
}

#[test]
fn kfence_gets_no_invalid_free_of_a_charged_or_typesafe_object() {
    for expected in ANY_CACHE {
        for object in unchecked(FREED) {
            assert_refused(object, START, expected, Some(DoubleFree));
        }
        for object in [LIVE, FREED].into_iter().flat_map(unchecked) {
            for offset in [1, SIZE - 1] {
                let mistake = Some(InteriorFree(offset));
                assert_refused(object, START.plus(offset), expected, mistake);
            }
            for outside in [START.plus(SIZE), Address(START.0 - 1)] {
                assert_refused(object, outside, expected, None);
            }
        }
    }
}

#[test]
fn a_page_that_never_had_an_object_has_none_to_free_or_to_name() {
    let unused = Sampled {
        cache: None,
        ..LIVE
    };
    for expected in ANY_CACHE {
        assert_eq!(unused.judge(START, expected), Verdict::ForKfence);
        assert_eq!(unused.explain(START, expected), None);
    }
}
