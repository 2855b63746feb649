// SPDX-License-Identifier: GPL-2.0

//! Random steps, with interrupts, against a ledger of live and dead slots.
//!
//! As in [`crate::model`], the ledger is never borrowed across a call that can be interrupted.

use super::{guarded_spec, is_all, mark, note_pointers, scanned_spec, sweep, SECRET};
use crate::machine::aliases::{self, dead_bytes, quarantined_bytes};
use crate::machine::debug::{damage, overwrite};
use crate::machine::{self, block_of, heap, is_pinned, pages, without_interrupts};
use crate::machine::{Config, Host, Kind, Request};
use crate::support::*;
use ironheap_base::Address;
use ironheap_slab::{CacheSpec, Caller, OwnedCache, Pages, Refused, SlotState};
use proptest::collection::vec;
use proptest::prelude::*;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::rc::Rc;

#[derive(Clone, Debug)]
enum Step {
    Alloc(usize),
    Large(usize),
    /// Frees live objects, and keeps pointers into some.
    Free {
        from: usize,
        count: usize,
        keep_one_in: usize,
    },
    /// Frees again what there still are pointers to, and drops one in so many of them.
    Forget(usize),
    Drain,
    Shrink,
    MoveTo(usize),
    OnlyReserves(bool),
    Rotate,
    /// A rotation that keeps spares, and can be interrupted.
    KeepSpares,
    /// Takes a step on each side of the reading.
    Scan(Box<[Step; 2]>),
    /// Runs each step in an interrupt, after letting so many interrupt points pass.
    Interrupts(usize, Vec<Step>),
}

#[derive(Default)]
struct Ledger {
    live: Vec<Address>,
    /// Freed and neither reusable nor released, with whether it is a large object.
    dead: BTreeMap<Address, bool>,
    /// Dangling pointers, by the object that they point into.
    pointers: BTreeMap<Address, Address>,
}

struct Model {
    cache: OwnedCache<Host>,
    ledger: RefCell<Ledger>,
    interrupts: RefCell<VecDeque<Step>>,
    gap: Cell<usize>,
    points_to_pass: Cell<usize>,
}

impl Model {
    fn apply(&self, step: &Step) {
        let entitled = Request {
            entitled: true,
            ..ORDINARY
        };
        match *step {
            Step::Alloc(count) => (0..count)
                .for_each(|_| self.admit(heap().alloc(&self.cache, None, entitled, CALLER))),
            Step::Large(bytes) => self.admit(heap().alloc_large(bytes, None, entitled, CALLER)),
            Step::Free {
                from,
                count,
                keep_one_in,
            } => (1..=count).for_each(|nth| self.free(from, nth % keep_one_in == 0)),
            Step::Forget(one_in) => without_interrupts(|| self.forget(one_in)),
            Step::Drain => _ = heap().drain(&self.cache),
            Step::Shrink => _ = heap().shrink(&self.cache),
            Step::MoveTo(_) if is_pinned() => (),
            Step::MoveTo(cpu) => machine::switch_to(cpu),
            Step::OnlyReserves(only) => pages(|pages| pages.only_reserves = only),
            Step::Rotate => without_interrupts(|| self.rotate_and_audit()),
            Step::KeepSpares => aliases::rotate_with(Pages::Keep, |slab| {
                self.note_closed(aliases::addresses_of(slab))
            }),
            Step::Scan(ref steps) => self.scan(steps),
            Step::Interrupts(gap, ref steps) => {
                self.interrupts.replace(steps.iter().cloned().collect());
                self.gap.set(gap);
                self.points_to_pass.set(gap);
            }
        }
    }

    fn interrupt_point(&self) {
        if let Some(left) = self.points_to_pass.get().checked_sub(1) {
            return self.points_to_pass.set(left);
        }
        self.points_to_pass.set(self.gap.get());
        let step = self.interrupts.borrow_mut().pop_front();
        step.inspect(|step| self.apply(step));
    }

    fn admit(&self, object: Option<Address>) {
        let (object, mut ledger) = (object.expect("out of memory"), self.ledger.borrow_mut());
        assert!(!ledger.live.contains(&object), "{object:x?} is live");
        assert!(!ledger.dead.contains_key(&object), "{object:x?} is dead");
        let is_pointed_at = ledger.pointers.contains_key(&object);
        assert!(!is_pointed_at, "{object:x?} is pointed at");
        ledger.live.push(object);
        drop(ledger);
        if let Some(bytes) = self.guarded_bytes(object) {
            assert!(is_all(object, bytes, 0), "{object:x?} has old bytes");
            overwrite(object, bytes, SECRET);
            let history = without_interrupts(|| heap().history(object));
            let callers = (history.allocated_by, history.freed_by);
            assert_eq!(callers, (Caller(CALLER.0 as u32), Caller(0)));
        }
    }

    fn guarded_bytes(&self, object: Address) -> Option<usize> {
        let block = block_of(object);
        match block.kind {
            Kind::Large => Some(block.bytes()),
            _ => self.cache.is_guarded().then(|| self.cache.usable_size()),
        }
    }

    fn free(&self, pick: usize, keeps_pointer: bool) {
        let mut ledger = self.ledger.borrow_mut();
        let Some(index) = pick.checked_rem(ledger.live.len()) else {
            return;
        };
        let object = ledger.live.remove(index);
        let is_large = block_of(object).kind == Kind::Large;
        ledger.dead.insert(object, is_large);
        drop(ledger);
        let bytes = self.guarded_bytes(object);
        let holds = |value| bytes.map_or(true, |bytes| is_all(object, bytes, value));
        assert!(holds(SECRET), "{object:x?} was wiped while live");
        free_all([object]);
        assert!(holds(0), "{object:x?} was not wiped");
        if keeps_pointer {
            let pointer = object.plus(pick % self.cache.geometry().stride());
            self.ledger.borrow_mut().pointers.insert(object, pointer);
        }
    }

    fn forget(&self, one_in: usize) {
        let mut seen = 0;
        self.ledger.borrow_mut().pointers.retain(|&object, _| {
            assert_eq!(heap().free(object, None, CALLER), Err(Refused));
            seen += 1;
            seen % one_in != 0
        });
    }

    fn scan(&self, [before_pause, after_pause]: &[Step; 2]) {
        let mut reusable = BTreeSet::from_iter(self.ledger.borrow().dead.keys().copied());
        // What dies in an interrupt of the marking may or may not be marked.
        for slot in mark().0 {
            assert!(self.ledger.borrow().dead.contains_key(&slot.start));
            reusable.insert(slot.start);
        }
        self.apply(before_pause);
        let pointers = self.ledger.borrow().pointers.clone();
        note_pointers(pointers.values().copied());
        self.apply(after_pause);
        // One whose slab has ended is not freed, but the next audit does not see it either.
        reusable.retain(|object| !pointers.contains_key(object));
        (self.ledger.borrow_mut().dead).retain(|object, _| !reusable.contains(object));
        sweep();
    }

    fn note_closed(&self, slab: Range<Address>) {
        let Ledger { live, dead, .. } = &mut *self.ledger.borrow_mut();
        assert!(!live.iter().any(|object| slab.contains(object)));
        dead.retain(|object, _| !slab.contains(object));
    }

    fn rotate_and_audit(&self) {
        let (counted, closed) = (quarantined_bytes(), aliases::rotate());
        let sizes = closed.iter().map(|(slab, _)| slab.end.0 - slab.start.0);
        assert_eq!((sizes.sum(), quarantined_bytes()), (counted, 0));
        assert_eq!((heap().quarantined_bytes(), damage()), (0, vec![]));
        (closed.into_iter()).for_each(|(slab, _)| self.note_closed(slab));
        let Ledger { live, dead, .. } = &*self.ledger.borrow();
        assert!(!dead.values().any(|&large| large), "a large object stayed");

        assert_eq!(slots_in(SlotState::Live), live.iter().copied().collect());
        assert_eq!(slots_in(SlotState::Dead), dead.keys().copied().collect());
        assert_eq!(dead_bytes(), dead.len() * self.cache.geometry().stride());
        let is_large = |object: &&Address| block_of(**object).kind == Kind::Large;
        let (usage, large) = (self.cache.usage(), live.iter().filter(is_large).count());
        assert_eq!(usage.in_use + large, live.len() + dead.len());
        assert_eq!(
            [usage.slabs + large; 2],
            [object_blocks(), aliases::count()]
        );

        let mut dead_in = BTreeMap::<Address, usize>::new();
        for block in dead.keys().map(|&object| block_of(object)) {
            let count = dead_in.entry(block.base).or_default();
            *count += 1;
            let has_others = matches!(block.kind, Kind::Slab { objects, .. } if *count < objects);
            assert!(has_others, "{block:x?} is all dead and has not ended");
        }
    }

    fn finish(self) {
        squeeze(&self.cache);
        self.rotate_and_audit();
        let live = self.ledger.take().live;
        let occupied = BTreeSet::from_iter(live.iter().map(|&object| block_of(object).base));
        assert_eq!(object_blocks(), occupied.len(), "a lifeless slab stayed");
        free_all(live);
        assert_eq!(squeeze(&self.cache), 0);
        assert!(heap().destroy_cache(self.cache).is_ok());
        aliases::rotate();
        let left = [dead_bytes(), quarantined_bytes(), object_blocks()];
        assert_eq!(left, [0; 3]);
    }
}

fn slots_in(state: SlotState) -> BTreeSet<Address> {
    let mut slots = BTreeSet::new();
    heap().for_each_slot(state, |object| _ = slots.insert(object.address()));
    slots
}

/// Says whether all its interrupts arrived.
fn run(config: Config, spec: CacheSpec<u32>, steps: &[Step]) -> bool {
    machine::boot(Config {
        scan_large: true,
        ..config
    });
    let model = Rc::new(Model {
        cache: create(spec),
        ledger: RefCell::default(),
        interrupts: RefCell::default(),
        gap: Cell::new(0),
        points_to_pass: Cell::new(0),
    });
    let interrupted = model.clone();
    machine::on_interrupt_point(move || interrupted.interrupt_point());
    steps.iter().for_each(|step| model.apply(step));
    machine::on_interrupt_point(|| ());
    let arrived = model.interrupts.borrow().is_empty();
    Rc::into_inner(model).unwrap().finish();
    arrived
}

fn atomic_step() -> BoxedStrategy<Step> {
    let count = || prop_oneof![1..4usize, 4..30usize];
    prop_oneof![
        8 => count().prop_map(Step::Alloc),
        1 => (8192..70_000usize).prop_map(Step::Large),
        9 => (0..1usize << 16, count(), 1..6usize)
            .prop_map(|(from, count, keep_one_in)| Step::Free { from, count, keep_one_in }),
        2 => (1..4usize).prop_map(Step::Forget),
        2 => Just(Step::Drain),
        2 => Just(Step::Shrink),
        2 => (0..Config::default().cpus).prop_map(Step::MoveTo),
    ]
    .boxed()
}

#[test]
fn random_steps_keep_the_accounts_exact() {
    let step = prop_oneof![
        24 => atomic_step(),
        1 => prop::bool::weighted(0.3).prop_map(Step::OnlyReserves),
        3 => Just(Step::Rotate),
        3 => Just(Step::KeepSpares),
        3 => [atomic_step(), atomic_step()].prop_map(|steps| Step::Scan(Box::new(steps))),
        3 => (0..60usize, vec(atomic_step(), 1..8))
            .prop_map(|(gap, steps)| Step::Interrupts(gap, steps)),
    ];
    let size = prop_oneof![1 => 8..300usize, 3 => 300..5000usize];
    let inputs = (1..=2usize, 0..=3u8, size, any::<bool>(), vec(step, 0..100));
    for_random(
        96,
        inputs,
        |(nodes, max_slab_order, size, is_guarded, steps)| {
            let config = Config {
                nodes,
                max_slab_order,
                ..Config::default()
            };
            let mut spec = scanned_spec(size);
            spec.policy.is_guarded = is_guarded;
            run(config, spec, &steps);
        },
    );
}

#[test]
fn the_last_free_or_a_shrink_may_interrupt_a_scan_anywhere() {
    let config = Config {
        max_slab_order: 0,
        ..Config::default()
    };
    let free = |count| Step::Free {
        from: 0,
        count,
        keep_one_in: 2,
    };
    // Of the slab's four slots, so many are taken, and so many of those dead.
    for (taken, dead, interrupt) in [(4, 3, free(1)), (3, 3, Step::Shrink)] {
        let arrives = |&gap: &usize| {
            let armed = Step::Interrupts(gap, vec![interrupt.clone()]);
            let scan = Step::Scan(Box::new([Step::Drain, Step::Drain]));
            let steps = [
                Step::Alloc(taken),
                free(dead),
                Step::Drain,
                armed,
                scan,
                Step::Rotate,
            ];
            run(config, guarded_spec(1024), &steps)
        };
        let runs = (0..).take_while(arrives).count();
        assert!(runs >= 10, "it was interrupted only {runs} times");
    }
}

#[test]
fn an_allocation_or_a_free_may_interrupt_a_rotation_or_the_use_of_a_spare_anywhere() {
    let config = Config {
        max_slab_order: 0,
        ..Config::default()
    };
    let free = |count| Step::Free {
        from: 0,
        count,
        keep_one_in: 1,
    };
    for interrupt in [Step::Alloc(3), free(1)] {
        let arrives = |&gap: &usize| {
            // Of three slabs, one is a spare, one has ended, and one has a last live object.
            let steps = [
                Step::Alloc(6),
                free(2),
                Step::KeepSpares,
                free(3),
                Step::Interrupts(gap, vec![interrupt.clone()]),
                Step::KeepSpares,
                Step::Alloc(1),
            ];
            run(config, guarded_spec(2048), &steps)
        };
        let runs = (0..).take_while(arrives).count();
        assert!(runs >= 10, "it was interrupted only {runs} times");
    }
}
