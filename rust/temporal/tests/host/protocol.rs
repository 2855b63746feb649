// SPDX-License-Identifier: GPL-2.0

//! Random scenarios against the model, on sound machines and on broken ones.

use crate::machine::Flaw;
use crate::model::step::scenario;
use ironheap_temporal::Method;
use proptest::test_runner::{Config, RngAlgorithm, TestError, TestRng, TestRunner};

fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    let Ok(text) = std::env::var(name) else {
        return default;
    };
    text.parse()
        .unwrap_or_else(|_| panic!("{name} must be a decimal number, not {text:?}"))
}

/// Describes the first of `cases` random scenarios that fails.
fn first_failure(method: Method, flaw: Option<Flaw>, seed: u64, cases: u32) -> Option<String> {
    let config = Config {
        cases,
        failure_persistence: None,
        max_shrink_iters: if flaw.is_some() { 0 } else { 5000 },
        max_shrink_time: 20_000,
        ..Config::default()
    };
    let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let outcome =
        TestRunner::new_with_rng(config, random).run(&scenario(method, flaw), |scenario| {
            scenario.run();
            Ok(())
        });
    outcome.err().map(|error| match error {
        TestError::Fail(reason, scenario) => format!("{reason}\nfor {scenario:?}"),
        TestError::Abort(reason) => reason.to_string(),
    })
}

fn keeps_the_promise(method: Method) {
    // Or all methods would get the same scenarios.
    let seed = setting("IRONHEAP_SEED", 1u64);
    let own_seed = seed.rotate_left(2) ^ method as u64;
    let cases = setting("IRONHEAP_CASES", 24);
    if let Some(failure) = first_failure(method, None, own_seed, cases) {
        panic!("{failure}\nrepeat with IRONHEAP_SEED={seed} IRONHEAP_CASES={cases}");
    }
}

#[test]
fn unmapping_keeps_the_promise() {
    keeps_the_promise(Method::Unmap);
}

#[test]
fn user_keys_keep_the_promise() {
    keeps_the_promise(Method::Pku);
}

#[test]
fn supervisor_keys_keep_the_promise() {
    keeps_the_promise(Method::Pks);
}

const RELEASED: &str = "a dangling pointer reaches a released frame";
const OUT_OF_REACH: &str = "a block in use is out of reach";

fn is_caught(method: Method, flaw: Flaw, harms: &[&str]) {
    let failure = first_failure(method, Some(flaw), 1, 200).expect("the model noticed nothing");
    let is_expected = harms.iter().any(|harm| failure.contains(harm));
    assert!(is_expected, "{failure}");
}

#[test]
fn a_flush_that_skips_a_cpu_is_caught() {
    is_caught(Method::Unmap, Flaw::FlushSkipsACpu, &[RELEASED]);
    let harms = [RELEASED, OUT_OF_REACH];
    is_caught(Method::Pks, Flaw::FlushSkipsACpu, &harms);
}

#[test]
fn a_key_register_that_skips_a_cpu_is_caught() {
    let harms = [RELEASED, OUT_OF_REACH];
    is_caught(Method::Pku, Flaw::LoadSkipsACpu, &harms);
}

#[test]
fn a_rotation_that_does_not_wait_for_mappers_is_caught() {
    is_caught(Method::Pks, Flaw::WaitSkipsMappers, &[OUT_OF_REACH]);
}

#[test]
fn a_scan_that_misses_a_pointer_is_caught() {
    is_caught(Method::Unmap, Flaw::ScanMissesAPointer, &[RELEASED]);
}

#[test]
fn freeing_tables_without_a_flush_is_caught() {
    let harms = ["a table was freed while a CPU had a link to it"];
    is_caught(Method::Unmap, Flaw::NoFlushAfterSweep, &harms);
}
