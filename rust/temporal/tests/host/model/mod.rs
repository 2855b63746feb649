// SPDX-License-Identifier: GPL-2.0

//! A reference model: it knows each block that has an alias and who still points at it, and from
//! that what every access and every call may come to.
//!
//! Steps run inside other steps, so the ledger is never borrowed across a call that can sleep.

mod blocks;
mod collect;
mod promise;
pub mod step;

pub use collect::RecordSpace;

use crate::machine::{self, Flaw, Host, LateMapper, Others};
use ironheap_base::{Address, Frame, Name, PAGE_SIZE};
use ironheap_temporal::{Collector, Layout, Method, Windows, LARGEST_SMALL_ORDER};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::{Rc, Weak};
use step::Step;

const START: Address = Address(0xffff_a000_0000_0000);

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub method: Method,
    /// How many windows each half has.
    pub per_half: usize,
    pub shift: u32,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Live,
    Quarantined,
    /// A rotation has it, and its readers have yet to finish.
    Taken,
    Closing,
    /// By the latest rotation, so its alias may only be locked.
    JustReleased,
    Released,
    /// A scan has found no pointer to it.
    Cleaned,
}

/// Frames that the model has taken from the page allocator.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Frames {
    first: usize,
    order: u8,
}

#[derive(Clone, Copy, Debug)]
struct Block {
    address: Address,
    frames: Frames,
    name: Name,
    state: State,
    /// What somebody has kept after freeing it.
    pointer: Option<Address>,
}

#[derive(Default)]
struct Ledger {
    blocks: Vec<Block>,
    held: Vec<Frames>,
    /// Words that only look like pointers.
    forged: Vec<Address>,
}

pub struct Model {
    pub windows: &'static Windows<Host>,
    pub collector: RefCell<Collector<Host>>,
    config: Config,
    ledger: RefCell<Ledger>,
    late: RefCell<Vec<(LateMapper, Frames)>>,
    /// What other CPUs do at the next chances that they get.
    meanwhile: RefCell<VecDeque<Option<Step>>>,
}

impl Frames {
    fn range(self) -> Range<usize> {
        self.first..self.first + (1 << self.order)
    }

    fn overlaps(self, other: Self) -> bool {
        self.first < other.range().end && other.first < self.range().end
    }
}

impl Block {
    fn addresses(&self) -> Range<Address> {
        self.address..self.address.plus(PAGE_SIZE << self.frames.order)
    }

    /// Its first and its last page, which may be in different leaves.
    fn ends(&self) -> impl Iterator<Item = (Address, Frame)> + '_ {
        let last = self.frames.range().len() - 1;
        (0..=last).step_by(last.max(1)).map(|page| {
            let frame = Frame(self.frames.first + page);
            (self.address.plus(page * PAGE_SIZE), frame)
        })
    }
}

impl Model {
    /// A sound machine with windows of 1 GiB.
    pub fn new(method: Method, per_half: usize) -> Rc<Self> {
        Self::boot(Config {
            method,
            per_half,
            shift: 30,
            flaw: None,
        })
    }

    pub fn boot(config: Config) -> Rc<Self> {
        let layout = Layout {
            start: START,
            shift: config.shift,
            count: 2 * config.per_half,
        };
        Rc::new_cyclic(|model: &Weak<Self>| {
            let collector = machine::boot(layout, config.method, config.flaw, model.clone());
            Self {
                windows: collector.windows(),
                collector: RefCell::new(collector),
                config,
                ledger: RefCell::default(),
                late: RefCell::default(),
                meanwhile: RefCell::default(),
            }
        })
    }

    /// Where `frame` is in `window`.
    pub fn address(&self, window: usize, frame: usize) -> Address {
        START.plus((window << self.config.shift) + frame * PAGE_SIZE)
    }

    /// The windows for blocks of `order`, of which the first is preferred.
    pub fn half(&self, order: u8) -> Range<usize> {
        let first = usize::from(order > LARGEST_SMALL_ORDER) * self.config.per_half;
        first..first + self.config.per_half
    }

    /// Has other CPUs take one of `steps`, or none, at each of their next chances.
    pub fn meanwhile(&self, steps: impl IntoIterator<Item = Option<Step>>) {
        self.meanwhile.replace(steps.into_iter().collect());
    }

    /// Frees and forgets everything, after which no alias and no table may be left.
    pub fn finish(&self) {
        self.meanwhile([]);
        self.finish_late_mappers();
        self.change_state(State::Live, State::Quarantined);
        self.forget_all();
        self.rotate();
        self.rotate();
        assert_eq!(self.scan(RecordSpace::Unchanged), 0);
        assert!(self.ledger.borrow().blocks.is_empty());
        assert_eq!(self.windows.table_bytes(), 0);
    }

    fn change_state(&self, from: State, to: State) {
        let blocks = &mut self.ledger.borrow_mut().blocks;
        let changing = blocks.iter_mut().filter(|block| block.state == from);
        changing.for_each(|block| block.state = to);
    }

    fn take_next_step(&self) {
        let step = self.meanwhile.borrow_mut().pop_front();
        if let Some(step) = step.flatten() {
            self.apply(&step);
        }
    }
}

impl Others for Model {
    fn run_beside_collector(&self) {
        self.check_promise();
        self.take_next_step();
    }

    fn run_beside_mapper(&self) {
        self.take_next_step();
    }

    fn run_through_grace_period(&self) {
        // It does not wait for a mapper that starts later.
        let awaited = (!machine::has_flaw(Flaw::WaitSkipsMappers)).then(|| self.late.take());
        self.run_beside_collector();
        for (mapper, frames) in awaited.into_iter().flatten() {
            self.finish_late_mapper(mapper, frames);
        }
        self.run_beside_collector();
        self.change_state(State::Taken, State::Closing);
    }
}
