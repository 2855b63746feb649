// SPDX-License-Identifier: GPL-2.0

//! Who grows a pool, and when it shrinks.

use crate::store::{NoInterrupts, NOWHERE};
use ironheap_base::{Address, PlainStore, Store, Word, WritesAnywhere, PAGE_SIZE};
use ironheap_ksmap::{
    ByteStore, ForStore, Growth, Mapping, Mode, Pool, Shrinkage, Trim, Urgency, Wait, BLOCK_BYTES,
    BLOCK_ORDER, MAX_BLOCKS,
};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::sync::atomic::Ordering;

thread_local! {
    /// The header of the block at each place, which is empty while none is mapped.
    static HEADERS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
    static ACCESSES: Cell<usize> = const { Cell::new(0) };
}

/// Blocks from [`NOWHERE`] on. It panics on an access to anything but a mapped one's header.
struct Blocks;

fn number_of(address: Address) -> usize {
    address.offset_from(NOWHERE) / BLOCK_BYTES
}

impl Blocks {
    fn map(place: Address) -> Mapping<Self> {
        let header = vec![
            0;
            if place == NOWHERE {
                8 * PAGE_SIZE
            } else {
                1024
            }
        ];
        let old =
            HEADERS.with_borrow_mut(|all| std::mem::replace(&mut all[number_of(place)], header));
        assert!(old.is_empty());
        // SAFETY: The table is this thread's own, and checks each access.
        unsafe { Mapping::new(place) }
    }

    fn unmap(place: Address) {
        let old = HEADERS.with_borrow_mut(|all| std::mem::take(&mut all[number_of(place)]));
        assert!(!old.is_empty());
    }

    fn with_byte<R>(place: Address, access: impl FnOnce(&mut u8) -> R) -> R {
        ACCESSES.set(ACCESSES.get() + 1);
        HEADERS.with_borrow_mut(|all| access(&mut all[number_of(place)][place.0 % BLOCK_BYTES]))
    }
}

// SAFETY: Each method is the plain store's.
unsafe impl Store for Blocks {
    unsafe fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        W::store(cell, value, order)
    }

    unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        W::compare_and_swap(cell, old, new)
    }

    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        // SAFETY: Both stores have the same memory, and so the same conditions.
        unsafe { PlainStore::initialize(place, value) }
    }
}

// SAFETY: It writes as ordinary code does.
unsafe impl WritesAnywhere for Blocks {}

impl ByteStore for Blocks {
    unsafe fn peek(place: Address) -> u8 {
        Self::with_byte(place, |byte| *byte)
    }

    unsafe fn poke(place: Address, byte: u8) {
        assert!(byte < 0x80, "a header could pass for a kernel pointer");
        Self::with_byte(place, |old| *old = byte)
    }
}

#[derive(Debug, PartialEq)]
enum Event {
    Grow(Urgency),
    Wake,
    Resched,
    WaitForReaders,
    Unmap(usize),
    Flush,
    Free,
}

use Event::{Flush, Free, Grow, Resched, Unmap, WaitForReaders, Wake};

struct Machine {
    pool: Pool<Blocks, NoInterrupts>,
    /// How many attempts to grow fail before one succeeds.
    failures: Cell<usize>,
    events: RefCell<Vec<Event>>,
}

impl Growth for Machine {
    fn grow(&self, urgency: Urgency) -> bool {
        self.events.borrow_mut().push(Grow(urgency));
        let failures = self.failures.get();
        self.failures.set(failures.saturating_sub(1));
        let place = self.pool.next_block().filter(|_| failures == 0);
        place.is_some_and(|place| self.pool.add_block(place, || Blocks::map(place)).is_some())
    }

    fn wake_worker(&self) {
        self.events.borrow_mut().push(Wake);
    }

    fn cond_resched(&self) {
        self.events.borrow_mut().push(Resched);
    }
}

/// Lets another CPU do `meanwhile` after each event.
struct Trimmer<'a>(&'a Machine, &'a dyn Fn());

impl Trimmer<'_> {
    fn note(&self, event: Event) {
        self.0.events.borrow_mut().push(event);
        self.1()
    }
}

impl Shrinkage for Trimmer<'_> {
    fn wait_for_readers(&mut self) {
        self.note(WaitForReaders)
    }

    fn unmap(&mut self, place: Address) {
        Blocks::unmap(place);
        self.note(Unmap(number_of(place)))
    }

    fn flush_tlbs(&mut self) {
        self.note(Flush)
    }

    fn free_unmapped(&mut self) {
        self.note(Free)
    }

    fn cond_resched(&mut self) {}
}

/// Each block has one run of this order.
const HALF: u8 = BLOCK_ORDER - 1;

impl Machine {
    fn new(mode: Mode) -> Self {
        Self::limited_to(MAX_BLOCKS, mode)
    }

    fn limited_to(max_blocks: usize, mode: Mode) -> Self {
        HEADERS.set(vec![Vec::new(); max_blocks]);
        Self {
            pool: Pool::new(NOWHERE, max_blocks, mode, &ForStore::default()),
            failures: Cell::new(0),
            events: RefCell::default(),
        }
    }

    /// With exactly its reserve free.
    fn at_its_reserve(mode: Mode) -> Self {
        let machine = Self::new(mode);
        assert!(machine.pool.top_up(&machine));
        machine.events.take();
        while machine.pool.free_bytes() > mode.reserve_bytes() {
            assert_eq!(machine.take(0, Wait::Never), (true, vec![]));
        }
        machine
    }

    fn take(&self, order: u8, wait: Wait) -> (bool, Vec<Event>) {
        let taken = self.pool.take(order, wait, self);
        (taken.is_some(), self.events.take())
    }

    fn take_runs(&self, order: u8, count: usize) -> Vec<Address> {
        let take = || self.pool.take(order, Wait::Bounded, self);
        std::iter::from_fn(take).take(count).collect()
    }

    /// Says whether the trimmer was asked for.
    fn give_back(&self, order: u8, runs: &[Address]) -> bool {
        let asks = |&&run: &&Address| self.pool.give_back(run, order).unwrap() == Trim::Soon;
        runs.iter().filter(asks).count() != 0
    }

    fn trim(&self) -> Trim {
        self.pool.trim(&mut Trimmer(self, &|| {}))
    }

    /// Calls the trimmer for as long as the pool asks, and says what that did.
    fn settle(&self, meanwhile: &dyn Fn()) -> Vec<Event> {
        self.events.take();
        let trim = || self.pool.trim(&mut Trimmer(self, meanwhile));
        assert!((0..30).any(|_| trim() == Trim::NotNeeded));
        self.events.take()
    }

    /// The numbers of those that [`Pool::find_block`] shows.
    fn blocks(&self) -> Vec<usize> {
        let mut blocks = Vec::new();
        self.pool.find_block(
            |flag| Blocks::with_byte(flag, |byte| *byte),
            |start| {
                // It must be mapped.
                Blocks::with_byte(start, |_| blocks.push(number_of(start)));
                None::<()>
            },
        );
        blocks
    }
}

#[test]
fn a_caller_that_cannot_sleep_gets_the_reserve_and_wakes_the_worker() {
    for (mode, reserve) in [(Mode::Cred, 512 << 10), (Mode::All, 1 << 20)] {
        let machine = Machine::at_its_reserve(mode);
        for _ in 0..reserve / PAGE_SIZE {
            assert_eq!(machine.take(0, Wait::Never), (true, vec![Wake]));
        }
        assert_eq!(machine.take(0, Wait::Never), (false, vec![Wake]));
        assert!(machine.pool.top_up(&machine));
        assert_eq!(machine.pool.bytes(), 2 * BLOCK_BYTES);
    }
}

#[test]
fn one_that_can_makes_up_the_reserve_but_does_not_fail_for_that() {
    let machine = Machine::at_its_reserve(Mode::Cred);
    machine.failures.set(1);
    let optional = || Grow(Urgency::Optional);
    assert_eq!(
        machine.take(0, Wait::Forever),
        (true, vec![optional(), Wake])
    );
    assert_eq!(machine.take(0, Wait::Bounded), (true, vec![optional()]));
    assert_eq!(machine.take(0, Wait::Bounded), (true, vec![]));
}

#[test]
fn without_memory_only_one_that_must_not_fail_tries_again() {
    let machine = Machine::new(Mode::Cred);
    machine.failures.set(3);
    let needed = || Grow(Urgency::Needed);
    assert_eq!(
        machine.take(0, Wait::Bounded),
        (false, vec![Wake, needed()])
    );
    assert!(!machine.pool.top_up(&machine));
    machine.events.take();
    let events = vec![Wake, needed(), Resched, Wake, needed()];
    assert_eq!(machine.take(0, Wait::Forever), (true, events));
    assert_eq!(machine.take(BLOCK_ORDER, Wait::Forever), (false, vec![]));
}

#[test]
fn a_reserve_of_single_pages_is_too_little() {
    let machine = Machine::new(Mode::Cred);
    assert!(machine.pool.top_up(&machine));
    let pages: Vec<_> =
        std::iter::from_fn(|| machine.pool.take(0, Wait::Never, &machine)).collect();
    for &page in pages.iter().step_by(2) {
        assert_eq!(machine.pool.give_back(page, 0), Ok(Trim::NotNeeded));
    }
    machine.events.take();
    assert_eq!(machine.take(0, Wait::Never), (true, vec![Wake]));
    assert!(machine.pool.free_bytes() > Mode::Cred.reserve_bytes());
}

#[test]
fn the_loser_of_a_race_to_grow_maps_nothing() {
    let machine = Machine::new(Mode::Cred);
    let place = machine.pool.next_block().unwrap();
    assert!(machine.grow(Urgency::Needed));
    assert_eq!(machine.pool.add_block(place, || unreachable!()), None);
}

#[test]
fn others_grow_elsewhere_while_a_block_is_being_mapped_and_the_surplus_is_noticed() {
    let machine = Machine::at_its_reserve(Mode::Cred);
    let place = machine.pool.next_block().unwrap();
    let map = || {
        assert_eq!(machine.pool.add_block(place, || unreachable!()), None);
        assert!(machine.grow(Urgency::Needed));
        assert_eq!(machine.blocks(), [0, 2]);
        Blocks::map(place)
    };
    assert_eq!(machine.pool.add_block(place, map), Some(Trim::Soon));
    assert_eq!(machine.blocks(), [0, 1, 2]);
}

#[test]
fn it_stays_within_its_limit_and_a_search_stops_at_its_result() {
    let machine = Machine::limited_to(5, Mode::Cred);
    assert_eq!(machine.blocks(), []);
    assert_eq!(machine.take_runs(HALF, 9).len(), 5);
    assert_eq!(machine.pool.next_block(), None);
    let beyond_base = |start| (start != machine.pool.base()).then(|| number_of(start));
    assert_eq!(machine.pool.find_block(|_| 1, beyond_base), Some(1));
}

#[test]
fn idle_blocks_share_the_waits_and_the_flush_and_their_holes_are_filled_first() {
    let machine = Machine::new(Mode::Cred);
    let runs = machine.take_runs(HALF, 6);
    assert!(!machine.give_back(HALF, &runs[..2]));
    assert!(machine.give_back(HALF, &[runs[2], runs[4]]));
    let events = [
        WaitForReaders,
        Unmap(2),
        Unmap(4),
        Flush,
        WaitForReaders,
        Free,
    ];
    let until_the_end = || {
        assert_eq!(machine.blocks(), [0, 1, 3, 5]);
        assert_eq!(machine.pool.next_block().map(number_of), Some(6));
        assert!(machine.pool.give_back(runs[2], HALF).is_err());
        assert_eq!(machine.trim(), Trim::NotNeeded);
    };
    assert_eq!(machine.settle(&until_the_end), events);
    assert_eq!(machine.pool.bytes(), 4 * BLOCK_BYTES);

    let again = machine.take_runs(HALF, 5).into_iter().map(number_of);
    assert_eq!(Vec::from_iter(again), [0, 1, 2, 4, 6]);
}

#[test]
fn a_load_that_comes_and_goes_keeps_its_blocks_and_loses_only_what_it_never_needs() {
    for seconds_between in 1..=8 {
        let machine = Machine::new(Mode::All);
        machine.give_back(HALF, &machine.take_runs(HALF, 20));
        machine.events.take();
        for second in 0..100 {
            if second % seconds_between == 0 {
                machine.give_back(HALF, &machine.take_runs(HALF, 6));
            }
            let _ = machine.trim();
        }
        let events = machine.events.take();
        assert!(!events.iter().any(|it| matches!(it, Grow(_) | Wake)));
        assert_eq!(events.iter().filter(|&it| *it == Flush).count(), 1);
        assert_eq!(machine.blocks(), Vec::from_iter(0..7));

        machine.settle(&|| {});
        assert_eq!(machine.blocks(), [0, 1]);
        assert!(!machine.give_back(0, &machine.take_runs(0, 600)));
        assert_eq!(machine.settle(&|| {}), []);
    }
}

#[test]
fn after_a_burst_of_16_gib_only_survivors_hold_blocks_and_only_until_they_are_replaced() {
    const ORDER: u8 = 6;
    const RUNS_IN_A_BLOCK: usize = 7;
    let machine = Machine::new(Mode::All);
    let runs = machine.take_runs(ORDER, usize::MAX);
    assert_eq!(runs.len(), MAX_BLOCKS * RUNS_IN_A_BLOCK);
    assert_eq!(machine.pool.bytes(), 16 << 30);

    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let (mut survivors, dead): (Vec<_>, Vec<_>) =
        runs.iter().partition(|_| random.next_u32() % 20 == 0);
    assert!(machine.give_back(ORDER, &dead));
    let events = machine.settle(&|| {});
    assert_eq!(events.iter().filter(|&it| *it == Flush).count(), 1);
    let mut held = Vec::from_iter([NOWHERE].iter().chain(&survivors).map(|&it| number_of(it)));
    held.dedup();
    assert!(held.len() > MAX_BLOCKS / 4);
    assert_eq!(machine.blocks().len(), held.len() + 1);

    survivors.sort_by_cached_key(|_| random.next_u32());
    for survivor in &mut survivors {
        ACCESSES.set(0);
        machine.give_back(ORDER, &[*survivor]);
        *survivor = machine.take_runs(ORDER, 1)[0];
        // The lock is held for a few walks of the trees, however many holes there are.
        assert!(ACCESSES.get() < 250);
    }
    assert_eq!(machine.events.take(), []);
    machine.settle(&|| {});
    let needed = survivors.len().div_ceil(RUNS_IN_A_BLOCK);
    assert!(machine.blocks().len() <= needed + needed / 10);

    machine.give_back(ORDER, &survivors);
    machine.settle(&|| {});
    assert_eq!(machine.pool.bytes(), 2 * BLOCK_BYTES);
}
