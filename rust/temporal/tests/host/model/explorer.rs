// SPDX-License-Identifier: GPL-2.0

//! Runs a short program beside one scan, in each order that can make a difference.
//!
//! A step has the same effect on either side of a point that it has nothing to do with. So it is
//! tried only before the points that concern it, and right before the step that follows it. The
//! scan's own tasks keep to one order, but for [`Step::Stall`].

use super::LOST;
use crate::machine::tasks::{self, Event, MILLISECOND};
use crate::machine::{mmu, Config, System};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_slab::{Pages, Policy, SlotState};
use ironheap_temporal::{Alias, PageKind};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

/// Where the pointers can be, apart from the registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Object,
    /// In a slab of which only the live objects are read.
    BesideUserData,
    /// In an object too, but by way of the direct map, where a scan splits its large page.
    DirectAlias,
    Stack,
    /// In a large page with too little in it for a split.
    RawPage,
    ExtraRange,
    /// In a large page without kernel data, after [`Step::Alloc`].
    NewPage,
    /// In the raw page too, from [`Step::Map`] to [`Step::Unmap`].
    Mapping,
}

/// The numbers are CPUs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Moves the pointers into the registers.
    Take(usize, Place),
    /// Moves them out.
    Put(usize, Place),
    /// Reads another word of that page.
    Read(usize, Place),
    /// Writes another word of it.
    Write(usize, Place),
    Alloc,
    Map,
    Unmap,
    /// A CPU in a pause is held up until the others have left that.
    Stall,
}

const NEW_ORDER: u8 = 1;

impl Step {
    /// Where it happens. The first CPU manages pages and mappings.
    fn scene(self) -> Option<(usize, Place)> {
        match self {
            Self::Take(cpu, place) | Self::Put(cpu, place) => Some((cpu, place)),
            Self::Read(cpu, place) | Self::Write(cpu, place) => Some((cpu, place)),
            Self::Alloc => Some((0, Place::NewPage)),
            Self::Map | Self::Unmap => Some((0, Place::Mapping)),
            Self::Stall => None,
        }
    }
}

/// A path through the tree of all choices, as which of how many was taken at each fork.
#[derive(Default)]
struct Path {
    forks: Vec<(usize, usize)>,
    passed: usize,
}

impl Path {
    fn choose(&mut self, choices: usize) -> usize {
        if self.passed == self.forks.len() {
            self.forks.push((0, choices));
        }
        let (choice, known) = self.forks[self.passed];
        assert_eq!(choices, known, "a run could not be repeated");
        self.passed += 1;
        choice
    }

    /// Says whether there is another path.
    fn advance(&mut self) -> bool {
        self.passed = 0;
        while let Some((choice, choices)) = self.forks.pop() {
            if choice + 1 < choices {
                self.forks.push((choice + 1, choices));
                return true;
            }
        }
        false
    }
}

struct Run {
    system: Rc<System>,
    /// For each [`Place`], its address and its physical address.
    places: [(Address, usize); 8],
    program: Vec<Step>,
    done: usize,
    /// For each step, the last point that it was tried at and its page's entry then.
    tried: Vec<Option<(Event, usize, u64)>>,
    path: Path,
    trace: Vec<(Step, Event)>,
}

fn make_places(system: &System) -> [(Address, usize); 8] {
    let physical = |it: Address| system.frame_of(it).0 * PAGE_SIZE + it.0 % PAGE_SIZE;
    let with_user_data = system.special_cache("user", 512, 256, Policy::default());
    // Each order has large pages of its own.
    let raw = system.pages(2, PageKind::Kernel);
    let new = system.pages(NEW_ORDER, PageKind::Kernel);
    system.free_pages(new, NEW_ORDER);
    // So that its tables exist.
    system.vunmap(system.vmap(raw));
    let mapped = [
        system.alloc(&system.cache(64)),
        system.alloc(&with_user_data).plus(256),
        mmu::direct_alias(system.alloc_large(3)),
        system.stack(0),
        raw,
        system.extra_range(),
        new,
    ];
    for cpu in 0..2 {
        (mapped[..6].iter()).for_each(|&address| mmu::write(cpu, address, 0));
    }
    std::array::from_fn(|index| match mapped.get(index) {
        Some(&address) => (address, physical(address)),
        None => (system.next_mapping(), physical(raw)),
    })
}

fn is_stopped(cpu: usize) -> bool {
    mmu::with(|mmu| mmu.cpus[cpu].is_stopped)
}

impl Run {
    fn concerns(&self, step: Step, event: Event) -> bool {
        let Some((cpu, place)) = step.scene() else {
            let mut others = self.program.iter().filter(|&&other| other != step);
            return event == Event::Spin || others.any(|&other| self.concerns(other, event));
        };
        let (address, physical) = self.places[place as usize];
        let is_noted = matches!(step, Step::Alloc | Step::Unmap);
        match event {
            Event::Phase => true,
            Event::Table(table) => table == mmu::with(|mmu| mmu.end_of(address).table),
            Event::Lap => is_noted,
            Event::Look(frame) => is_noted && frame.0 == physical / PAGE_SIZE,
            Event::Read(start, end) => (start..end).contains(&physical),
            Event::Flush(other) | Event::Stop(other) => other == cpu,
            // Otherwise the scan has ended.
            Event::Resume(other) => {
                other == cpu && self.program[..self.done].contains(&Step::Stall)
            }
            Event::Spin | Event::Other => false,
        }
    }

    /// A harvest comes back to a table many times, and mostly for other entries.
    fn is_worth_trying(&mut self, index: usize, event: Event) -> bool {
        if !self.concerns(self.program[index], event) {
            return false;
        }
        let entry = self.program[index].scene().map_or(0, |(_, place)| {
            mmu::with(|mmu| {
                mmu.end_of(self.places[place as usize].0)
                    .entry
                    .load(Relaxed)
            })
        });
        let moment = Some((event, tasks::current_cpu(), entry));
        std::mem::replace(&mut self.tried[index], moment) != moment
    }

    /// Returns for how long the task is held up.
    fn at(&mut self, event: Event) -> u64 {
        if event == Event::Other {
            return 0;
        }
        let mut ends = Vec::new();
        for index in self.done..self.program.len() {
            let scene = self.program[index].scene();
            if scene.map_or(!is_stopped(tasks::current_cpu()), |(cpu, _)| {
                is_stopped(cpu)
            }) {
                break;
            }
            if self.is_worth_trying(index, event) {
                ends.push(index + 1);
            }
        }
        let choice = (!ends.is_empty()).then(|| self.path.choose(ends.len() + 1));
        let Some(&end) = choice.and_then(|choice| ends.get(choice)) else {
            return 0;
        };
        let steps = std::mem::replace(&mut self.done, end)..end;
        self.tried.fill(None);
        steps.map(|it| self.take(self.program[it], event)).sum()
    }

    fn take(&mut self, step: Step, event: Event) -> u64 {
        self.trace.push((step, event));
        let address = |place: Place| self.places[place as usize].0;
        match step {
            Step::Take(cpu, place) | Step::Put(cpu, place) => mmu::exchange(cpu, address(place)),
            Step::Read(cpu, place) => _ = mmu::read(cpu, address(place).plus(32)),
            Step::Write(cpu, place) => mmu::write(cpu, address(place).plus(32), 0),
            Step::Alloc => {
                let page = self.system.pages(NEW_ORDER, PageKind::Kernel);
                assert_eq!(page, address(Place::NewPage))
            }
            Step::Map => {
                let mapping = self.system.vmap(address(Place::RawPage));
                assert_eq!(mapping, address(Place::Mapping))
            }
            Step::Unmap => self.system.vunmap(address(Place::Mapping)),
            Step::Stall => return 2 * MILLISECOND,
        }
        0
    }
}

/// The pointers lead to a dead slot and to a closed cell. Nothing leads to one more of each.
fn run(config: Config, program: &[Step], path: Path) -> Path {
    let system = Rc::new(System::boot(config));
    let cache = system.cache(PAGE_SIZE / 4);
    let [_survivor, slot, other_slot] = [(); 3].map(|()| system.alloc(&cache));
    let [cell, other_cell] = [(); 2].map(|()| system.alloc_large(0));
    for object in [slot, other_slot, cell, other_cell] {
        system.free(object);
    }
    system.rotate(Pages::Release);

    let places = make_places(&system);
    let first = program.iter().find_map(|step| match step {
        Step::Take(_, place) => Some(places[*place as usize].0),
        _ => None,
    });
    mmu::with(|mmu| mmu.cpus[0].registers = [slot.0 + 1000, cell.0 + 4000]);
    mmu::exchange(0, first.unwrap());

    let run = Rc::new(RefCell::new(Run {
        system: system.clone(),
        places,
        program: program.to_vec(),
        done: 0,
        tried: vec![None; program.len()],
        path,
        trace: Vec::new(),
    }));
    let observed = Rc::downgrade(&run);
    tasks::observe(move |event| observed.upgrade().unwrap().borrow_mut().at(event));
    system.scan(Pages::Keep);
    tasks::stop_observing();

    let Run { path, trace, .. } = Rc::into_inner(run).unwrap().into_inner();
    let fates = |slot, cell| (system.state(slot).unwrap(), system.alias(cell));
    let is_kept = fates(slot, cell) == (SlotState::Dead, Alias::Closed);
    assert!(is_kept, "{LOST} after {trace:x?}");
    let others = fates(other_slot, other_cell);
    assert_eq!(others, (SlotState::Free, Alias::Clean), "{trace:x?}");
    path
}

/// The pointers begin where `program` first takes them from. Returns the number of orders.
pub fn explore(config: Config, program: &[Step]) -> usize {
    let (mut path, mut runs) = (Path::default(), 0);
    loop {
        (path, runs) = (run(config, program, path), runs + 1);
        if !path.advance() {
            return runs;
        }
    }
}
