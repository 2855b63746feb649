// SPDX-License-Identifier: GPL-2.0

//! Long programs, on sound machines and on broken ones.

use super::workload::{self, Coverage};
use super::LOST;
use crate::machine::{failure_of, Config, Flaw, SMALL};
use ironheap_temporal::Method;

const SCANS: usize = 40;

fn setting(name: &str, default: u64) -> u64 {
    let Ok(text) = std::env::var(name) else {
        return default;
    };
    text.parse()
        .unwrap_or_else(|_| panic!("{name} must be a decimal number, not {text:?}"))
}

fn run(method: Method, flaw: Option<Flaw>, seed: u64) -> Coverage {
    let config = Config {
        cpus: [2, 3, 4][seed as usize % 3],
        levels: [4, 5][seed as usize % 2],
        method,
        flaw,
        ..SMALL
    };
    // Or all methods would get the same programs.
    workload::run(config, seed.rotate_left(2) ^ method as u64, SCANS)
}

fn keeps_the_promise(method: Method) {
    let (first, cases) = (setting("IRONHEAP_SEED", 0), setting("IRONHEAP_CASES", 12));
    let runs = Vec::from_iter((first..first + cases).map(|seed| {
        println!("to repeat the next: IRONHEAP_SEED={seed} IRONHEAP_CASES=1");
        run(method, None, seed)
    }));
    assert!(runs.iter().all(|run| run.moves > SCANS), "{runs:?}");
    let has_all = |run: &Coverage| run.reuses > 0 && run.failed_pauses > 0 && run.help > 0;
    assert!(cases < 12 || runs.iter().any(has_all), "{runs:?}");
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
const OUT_OF_REACH: &str = "memory in use is out of reach";
const FREED_TABLE: &str = "a page of metadata is used after its free";

fn is_caught(method: Method, flaw: Flaw, harms: &[&str]) {
    let failure = (0..100).find_map(|seed| failure_of(|| _ = run(method, Some(flaw), seed)));
    let failure = failure.unwrap_or_else(|| panic!("the model did not notice {flaw:?}"));
    assert!(harms.iter().any(|it| failure.starts_with(it)), "{failure}");
}

#[test]
fn each_gap_in_the_tracking_loses_a_pointer() {
    for flaw in [
        Flaw::UntrackedScan,
        Flaw::RegistersNotSaved,
        Flaw::UnmappingNotNoted,
    ] {
        is_caught(Method::Unmap, flaw, &[LOST]);
    }
}

#[test]
fn a_scan_without_the_flush_after_a_harvest_loses_a_pointer() {
    is_caught(Method::Unmap, Flaw::NoFlushAfterHarvest, &[LOST]);
}

#[test]
fn a_flush_that_skips_a_cpu_is_caught() {
    let harms = [RELEASED, OUT_OF_REACH, FREED_TABLE, LOST];
    is_caught(Method::Unmap, Flaw::FlushSkipsACpu, &harms);
    is_caught(Method::Pks, Flaw::FlushSkipsACpu, &harms);
}

#[test]
fn a_key_register_that_skips_a_cpu_is_caught() {
    is_caught(Method::Pku, Flaw::KeysSkipACpu, &[RELEASED, OUT_OF_REACH]);
}
