// SPDX-License-Identifier: GPL-2.0

//! What a scenario is made of, and how random ones are drawn.
//!
//! Any step is valid in any state: numbers that pick a cache, CPU, node or object wrap around.

use crate::machine::{Config, Request};
use ironheap_slab::{Bounds, Policy, Reuse};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::{bool::weighted, option};

#[derive(Clone, Debug)]
pub struct Scenario {
    pub config: Config,
    pub caches: Vec<CachePlan>,
    pub steps: Vec<Step>,
}

/// A cache, which is made whenever a step needs it and it does not exist.
#[derive(Clone, Copy, Debug)]
pub struct CachePlan {
    pub size: usize,
    pub align: usize,
    pub policy: Policy,
}

#[derive(Clone, Debug)]
pub enum Step {
    Alloc {
        cache: usize,
        count: usize,
        node: Option<usize>,
        request: Request,
    },
    Bulk {
        cache: usize,
        count: usize,
        request: Request,
    },
    Large {
        bytes: usize,
        node: Option<usize>,
        request: Request,
    },
    /// Frees live objects, naming their caches or not.
    Free {
        from: usize,
        count: usize,
        named: bool,
    },
    /// Frees an address near an object that is or was live, unless that would be valid.
    BadFree {
        near: usize,
        aim: Aim,
        cache: Option<usize>,
    },
    /// Asks about such an address, and about a copy of `length` bytes there.
    Inspect {
        near: usize,
        aim: Aim,
        length: usize,
    },
    Extend {
        object: usize,
    },
    /// Frees one dead slot in so many.
    FreeDead {
        one_in: usize,
    },
    Drain {
        cache: usize,
    },
    DrainStopped {
        cache: usize,
        cpu: usize,
    },
    Shrink {
        cache: usize,
    },
    Destroy {
        cache: usize,
        free_first: bool,
    },
    MoveTo {
        cpu: usize,
    },
    PreferNode(Option<usize>),
    EndGracePeriod,
    Shortage(Shortage),
    /// Runs each of `steps` in an interrupt, after letting `gap` interrupt points pass.
    Interrupts {
        gap: usize,
        steps: Vec<Step>,
    },
    Audit,
}

/// The way from an object to an address.
#[derive(Clone, Copy, Debug)]
pub enum Aim {
    Start,
    Bytes(isize),
    Slots(isize),
    /// The last word of its block.
    BlockEnd,
    /// Another address of the same frame.
    Alias,
    Metadata,
    Wild(usize),
}

/// Which calls for pages fail.
#[derive(Clone, Copy, Debug)]
pub enum Shortage {
    Over,
    /// The call after this many more.
    OneCall(usize),
    EveryNthCall(usize),
    AboveOrder(u8),
    Node(usize),
    Metadata,
    OnlyReserves,
    Total,
}

fn pick() -> impl Strategy<Value = usize> + Clone {
    0..1usize << 16
}

fn few() -> impl Strategy<Value = usize> + Clone {
    0..12usize
}

fn count() -> impl Strategy<Value = usize> {
    prop_oneof![3 => 0..4usize, 2 => 4..40usize, 1 => 40..200usize]
}

fn request() -> impl Strategy<Value = Request> {
    (weighted(0.3), weighted(0.2)).prop_map(|(entitled, this_node)| Request {
        entitled,
        this_node,
    })
}

fn aim() -> impl Strategy<Value = Aim> {
    prop_oneof![
        4 => Just(Aim::Start),
        3 => (-16..300isize).prop_map(Aim::Bytes),
        3 => (-8..8isize).prop_map(Aim::Slots),
        1 => Just(Aim::BlockEnd),
        1 => Just(Aim::Alias),
        1 => Just(Aim::Metadata),
        1 => prop_oneof![Just(0), Just(usize::MAX), any::<usize>()].prop_map(Aim::Wild),
    ]
}

fn cache_plan() -> impl Strategy<Value = CachePlan> {
    let size = prop_oneof![2 => 1..300usize, 3 => 300..5000usize, 1 => 5000..40_000usize];
    let align = prop_oneof![3 => Just(0), 1 => (0..14).prop_map(|shift| 1usize << shift)];
    (size, align, [weighted(0.25); 5]).prop_map(|(size, align, flags)| {
        let [delayed, construct, watch_frees, defer_release, bounded] = flags;
        let reuse = if delayed {
            Reuse::Delayed
        } else {
            Reuse::Immediate
        };
        let policy = Policy {
            reuse,
            construct,
            watch_frees,
            defer_release,
            bounds: bounded.then_some(Bounds {
                has_canaries: true,
                ..Bounds::default()
            }),
            ..Policy::default()
        };
        CachePlan {
            size,
            align,
            policy,
        }
    })
}

/// What an interrupt may do. Where the task is not pinned, it may also be moved to another CPU or
/// sleep through a grace period.
fn atomic_step() -> BoxedStrategy<Step> {
    let node = || option::weighted(0.3, few());
    prop_oneof![
        8 => (few(), count(), node(), request())
            .prop_map(|(cache, count, node, request)| Step::Alloc { cache, count, node, request }),
        2 => (few(), count(), request())
            .prop_map(|(cache, count, request)| Step::Bulk { cache, count, request }),
        1 => (prop_oneof![4 => 1..70_000usize, 1 => 1..=4usize << 20], node(), request())
            .prop_map(|(bytes, node, request)| Step::Large { bytes, node, request }),
        10 => (pick(), count(), any::<bool>())
            .prop_map(|(from, count, named)| Step::Free { from, count, named }),
        2 => few().prop_map(|cache| Step::Drain { cache }),
        1 => few().prop_map(|cache| Step::Shrink { cache }),
        4 => few().prop_map(|cpu| Step::MoveTo { cpu }),
        2 => Just(Step::EndGracePeriod),
    ]
    .boxed()
}

/// A step with enough memory and no interrupts.
pub fn calm_step() -> BoxedStrategy<Step> {
    prop_oneof![
        30 => atomic_step(),
        10 => (pick(), aim(), option::weighted(0.3, few()))
            .prop_map(|(near, aim, cache)| Step::BadFree { near, aim, cache }),
        5 => (pick(), aim(), prop_oneof![0..64usize, 0..9000usize, Just(usize::MAX)])
            .prop_map(|(near, aim, length)| Step::Inspect { near, aim, length }),
        2 => pick().prop_map(|object| Step::Extend { object }),
        1 => (1..4usize).prop_map(|one_in| Step::FreeDead { one_in }),
        1 => (few(), few()).prop_map(|(cache, cpu)| Step::DrainStopped { cache, cpu }),
        1 => (few(), any::<bool>())
            .prop_map(|(cache, free_first)| Step::Destroy { cache, free_first }),
        1 => option::of(few()).prop_map(Step::PreferNode),
        1 => Just(Step::Audit),
    ]
    .boxed()
}

pub fn shortage() -> BoxedStrategy<Step> {
    prop_oneof![
        3 => Just(Shortage::Over),
        2 => few().prop_map(Shortage::OneCall),
        1 => (2..5usize).prop_map(Shortage::EveryNthCall),
        2 => (0..4u8).prop_map(Shortage::AboveOrder),
        2 => few().prop_map(Shortage::Node),
        1 => Just(Shortage::Metadata),
        3 => Just(Shortage::OnlyReserves),
        1 => Just(Shortage::Total),
    ]
    .prop_map(Step::Shortage)
    .boxed()
}

pub fn interrupts() -> BoxedStrategy<Step> {
    (
        prop_oneof![0..8usize, 8..100usize],
        vec(atomic_step(), 1..8),
    )
        .prop_map(|(gap, steps)| Step::Interrupts { gap, steps })
        .boxed()
}

pub fn scenario(step: impl Strategy<Value = Step>) -> impl Strategy<Value = Scenario> {
    let config = (
        1..=4usize,
        1..=3usize,
        0..=3u8,
        weighted(0.8),
        weighted(0.4),
    )
        .prop_map(|(cpus, nodes, max_slab_order, shuffle, gated)| Config {
            gated,
            cpus,
            nodes,
            max_slab_order,
            shuffle,
            ..Config::default()
        });
    (config, vec(cache_plan(), 1..4), vec(step, 0..200)).prop_map(|(config, caches, steps)| {
        Scenario {
            config,
            caches,
            steps,
        }
    })
}
