// SPDX-License-Identifier: GPL-2.0

//! The heap against the model: random scenarios, and fixed ones disturbed at every possible point.

use crate::machine::Config;
use crate::model::run;
use crate::model::step::{self, CachePlan, Scenario, Shortage, Step};
use crate::support::{for_random, ORDINARY};
use ironheap_slab::Policy;
use proptest::prelude::*;

fn agrees_with_the_model(step: impl Strategy<Value = Step>) {
    for_random(48, step::scenario(step), |scenario| _ = run(&scenario));
}

#[test]
fn random_steps() {
    agrees_with_the_model(step::calm_step());
}

#[test]
fn random_steps_short_of_memory() {
    agrees_with_the_model(prop_oneof![10 => step::calm_step(), 1 => step::shortage()]);
}

#[test]
fn random_steps_with_interrupts() {
    agrees_with_the_model(prop_oneof![6 => step::calm_step(), 1 => step::interrupts()]);
}

#[test]
fn random_steps_short_of_memory_with_interrupts() {
    agrees_with_the_model(prop_oneof![
        10 => step::calm_step(),
        1 => step::shortage(),
        1 => step::interrupts(),
    ]);
}

fn alloc(count: usize, node: Option<usize>) -> Step {
    Step::Alloc {
        cache: 0,
        count,
        node,
        request: ORDINARY,
    }
}

fn free(count: usize) -> Step {
    Step::Free {
        from: 0,
        count,
        named: true,
    }
}

/// A short life of a cache that takes every path once, after `trouble` has been set up.
fn tour(trouble: Step) -> Scenario {
    let policy = Policy {
        construct: true,
        ..Policy::default()
    };
    Scenario {
        config: Config {
            cpus: 2,
            nodes: 2,
            max_slab_order: 2,
            ..Config::default()
        },
        caches: vec![CachePlan {
            size: 5000,
            align: 0,
            policy,
        }],
        steps: vec![
            trouble,
            alloc(10, None),
            Step::Extend { object: 0 },
            alloc(2, Some(1)),
            Step::Large {
                bytes: 10_000,
                node: None,
                request: ORDINARY,
            },
            free(13),
            Step::Bulk {
                cache: 0,
                count: 3,
                request: ORDINARY,
            },
            Step::MoveTo { cpu: 1 },
            free(2),
            Step::Drain { cache: 0 },
            Step::Shrink { cache: 0 },
            Step::EndGracePeriod,
        ],
    }
}

#[test]
fn each_call_for_pages_may_fail() {
    let fails = |&call: &usize| run(&tour(Step::Shortage(Shortage::OneCall(call)))).refusals != 0;
    let calls = (0..).take_while(fails).count();
    assert!(calls >= 7, "the tour made only {calls} calls for pages");
}

/// Tries `step` in an interrupt at each of the tour's points, one by one.
fn interrupt_everywhere(step: Step) {
    let arrives = |&gap: &usize| {
        let steps = vec![step.clone()];
        run(&tour(Step::Interrupts { gap, steps })).interrupts_left == 0
    };
    let runs = (0..).take_while(arrives).count();
    assert!(runs >= 200, "the tour was interrupted only {runs} times");
}

#[test]
fn an_interrupt_may_allocate_anywhere() {
    interrupt_everywhere(alloc(2, None));
}

#[test]
fn an_interrupt_may_free_anywhere() {
    interrupt_everywhere(free(2));
}

#[test]
fn an_interrupt_may_drain_anywhere() {
    interrupt_everywhere(Step::Drain { cache: 0 });
}
