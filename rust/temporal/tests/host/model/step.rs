// SPDX-License-Identifier: GPL-2.0

//! What a scenario is made of, and how random ones are drawn.
//!
//! Any step is valid in any state: one that cannot be taken does nothing.

use super::{Block, Config, Frames, Model, RecordSpace, State};
use crate::machine::{hardware, Flaw};
use ironheap_base::{Address, PAGE_SHIFT};
use ironheap_temporal::Method;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::{option, sample::select};

/// Few, so that they are used again and again, and on both sides of the edges of tables.
const FRAMES: [usize; 8] = [0, 1, 5, 511, 512, 1024, 2047, usize::MAX];

#[derive(Clone, Debug)]
pub struct Scenario {
    pub config: Config,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    /// Maps the block of that order around a frame.
    Map {
        frame: usize,
        order: u8,
        how: How,
    },
    FinishLateMappers,
    /// Frees a live block, and keeps a pointer so far into it.
    Free {
        pick: usize,
        offset: Option<usize>,
    },
    Forget {
        pick: usize,
    },
    Forge {
        window: usize,
        frame: usize,
    },
    Rotate,
    Scan(RecordSpace),
    /// Refuses requests for tables after this many more.
    TablesLeft(usize),
    Meanwhile(Vec<Option<Step>>),
}

#[derive(Clone, Copy, Debug)]
pub enum How {
    Promptly,
    /// The mapper stalls after looking up so many tables.
    Late(usize),
    AndUndo,
}

impl Scenario {
    pub fn run(&self) {
        let model = Model::boot(self.config);
        self.steps.iter().for_each(|step| model.apply(step));
        model.finish();
    }
}

impl Model {
    pub(super) fn apply(&self, step: &Step) {
        let wrap = |frame: usize| frame % (1 << (self.config.shift - PAGE_SHIFT));
        let is_collecting = self.collector.try_borrow_mut().is_err();
        match *step {
            Step::Map { frame, order, how } => self.map_if_free(wrap(frame), order, how),
            Step::FinishLateMappers => self.finish_late_mappers(),
            Step::Free { pick, offset } => {
                if let Some(block) = self.pick(pick, |block| block.state == State::Live) {
                    self.free(block, offset);
                }
            }
            Step::Forget { pick } => {
                if let Some(block) = self.pick(pick, |block| block.pointer.is_some()) {
                    self.forget(block);
                }
            }
            Step::Forge { window, frame } => {
                self.forge(self.address(window % (2 * self.config.per_half), wrap(frame)))
            }
            Step::Rotate | Step::Scan(_) if is_collecting => (),
            Step::Rotate => self.rotate(),
            Step::Scan(size) => _ = self.scan(size),
            Step::TablesLeft(left) => {
                // Or one that has been refused a table would be judged by the new number.
                if !is_collecting {
                    self.finish_late_mappers();
                    hardware(|hardware| hardware.tables_left = left);
                }
            }
            Step::Meanwhile(ref steps) => self.meanwhile(steps.iter().cloned()),
        }
        self.check_promise();
    }

    fn map_if_free(&self, frame: usize, order: u8, how: How) {
        let first = frame >> order << order;
        if !self.are_free(Frames { first, order }) {
            return;
        }
        match how {
            How::Promptly => _ = self.map(first, order),
            How::Late(points_to_pass) => self.map_late(first, order, points_to_pass),
            How::AndUndo => _ = self.map(first, order).map(|alias| self.unmap_unused(alias)),
        }
    }

    fn pick(&self, pick: usize, suits: impl Fn(&&Block) -> bool) -> Option<Address> {
        let ledger = self.ledger.borrow();
        let blocks = Vec::from_iter(ledger.blocks.iter().filter(suits));
        Some(blocks[pick.checked_rem(blocks.len())?].address)
    }
}

fn simple_step() -> BoxedStrategy<Step> {
    let frame = || select(&FRAMES[..]);
    let order = prop_oneof![8 => Just(0), 4 => 1..4u8, 1 => 4..9u8, 2 => 9..11u8];
    let how = prop_oneof![
        6 => Just(How::Promptly),
        3 => (0..20usize).prop_map(How::Late),
        1 => Just(How::AndUndo),
    ];
    let size = prop_oneof![
        2 => Just(RecordSpace::Unchanged),
        3 => (0..6usize).prop_map(RecordSpace::Words),
        1 => Just(RecordSpace::Wanted),
    ];
    prop_oneof![
        16 => (frame(), order, how).prop_map(|(frame, order, how)| Step::Map { frame, order, how }),
        1 => Just(Step::FinishLateMappers),
        10 => (0..64usize, option::weighted(0.6, 0..1usize << 22))
            .prop_map(|(pick, offset)| Step::Free { pick, offset }),
        3 => (0..64usize).prop_map(|pick| Step::Forget { pick }),
        1 => (0..16usize, frame()).prop_map(|(window, frame)| Step::Forge { window, frame }),
        7 => Just(Step::Rotate),
        3 => size.prop_map(Step::Scan),
    ]
    .boxed()
}

pub fn scenario(method: Method, flaw: Option<Flaw>) -> impl Strategy<Value = Scenario> {
    let step = prop_oneof![
        40 => simple_step(),
        5 => vec(option::weighted(0.6, simple_step()), 1..14).prop_map(Step::Meanwhile),
        1 => prop_oneof![1 => 0..3usize, 3 => Just(usize::MAX)].prop_map(Step::TablesLeft),
    ];
    (3..8usize, 30..32u32, vec(step, 0..160)).prop_map(move |(per_half, shift, steps)| Scenario {
        config: Config {
            method,
            per_half,
            shift,
            flaw,
        },
        steps,
    })
}
