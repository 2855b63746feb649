// SPDX-License-Identifier: GPL-2.0

//! A machine for each test's thread, whose pages run out and whose grace periods end on demand.
//!
//! Its store writes only to pages that are handed out.

use ironheap_base::{
    Address, Block, Frame, Node, PlainStore, RawLock, Store, Word, WritesAnywhere, PAGE_SIZE,
};
use ironheap_lists::{
    Cursor, End, GracePeriod, Link, List, LockedHead, LockedSlot, OnlyPool, Platform, Pool,
    Reservation,
};
use std::alloc::{alloc, dealloc, Layout};
use std::cell::{Cell, RefCell};
use std::mem::size_of_val;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};

pub const CONTEXTS: usize = 3;
const PAGES: usize = 1024;
/// The pages straddle two leaves of the registry.
const FIRST_FRAME: usize = 32768 - 5;
const POISON: u8 = 0xa5;

#[derive(Default)]
pub struct State {
    base: Cell<usize>,
    taken: RefCell<Vec<bool>>,
    pub context: Cell<usize>,
    /// How many more requests for pages succeed.
    pub budget: Cell<usize>,
    pub requests: Cell<usize>,
    in_grace_period: Cell<bool>,
}

thread_local! {
    static STATE: State = State::default();
}

pub fn state<T>(look: impl FnOnce(&State) -> T) -> T {
    STATE.with(look)
}

pub fn pages_held() -> usize {
    state(|state| state.taken.borrow().iter().filter(|&&taken| taken).count())
}

fn assert_ours<T>(place: *const T) {
    let page = state(|state| (place as usize).wrapping_sub(state.base.get()) / PAGE_SIZE);
    let ours = state(|state| state.taken.borrow().get(page) == Some(&true));
    assert!(ours, "a write through the store to {place:p}");
}

pub struct CheckedStore;

// SAFETY: It is the plain store, with an assertion before each write.
unsafe impl Store for CheckedStore {
    unsafe fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        assert_ours(cell);
        // SAFETY: Every cell is in the plain store.
        unsafe { PlainStore::store(cell, value, order) }
    }

    unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        assert_ours(cell);
        // SAFETY: Every cell is in the plain store.
        unsafe { PlainStore::compare_and_swap(cell, old, new) }
    }

    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        assert_ours(place.as_ptr());
        // SAFETY: `place` is aligned, large enough and unshared, as both stores require.
        unsafe { PlainStore::initialize(place, value) }
    }
}

// SAFETY: It writes as the plain store does, unless it fails the test.
unsafe impl WritesAnywhere for CheckedStore {}

#[derive(Default)]
pub struct Lock(AtomicBool);

// SAFETY: One thread uses it, and taking it twice is a failed test.
unsafe impl RawLock for Lock {
    type Saved = ();

    unsafe fn for_store() -> Self {
        Self::default()
    }

    fn lock(&self) {
        assert!(!self.0.swap(true, Ordering::Acquire), "deadlock");
    }

    unsafe fn unlock(&self, (): ()) {
        self.0.store(false, Ordering::Release)
    }
}

pub struct Host;

// SAFETY: One thread runs everything, and ends a grace period only between operations.
unsafe impl Platform for Host {
    type Store = CheckedStore;
    type Lock = Lock;
    type Request = ();
    type Pin = ();

    fn pin() {}

    fn context((): &()) -> usize {
        state(|state| state.context.get())
    }

    fn contexts() -> usize {
        CONTEXTS
    }

    fn get_pages(order: u8, (): ()) -> Option<Block> {
        assert_eq!(order, 0);
        state(|state| {
            state.requests.set(state.requests.get() + 1);
            state.budget.set(state.budget.get().checked_sub(1)?);
            let mut taken = state.taken.borrow_mut();
            let page = taken.iter().position(|taken| !taken)?;
            taken[page] = true;
            let base = Address(state.base.get() + page * PAGE_SIZE);
            // SAFETY: The page is in the machine's memory, and free.
            unsafe { (base.0 as *mut u8).write_bytes(POISON, PAGE_SIZE) };
            Some(Block {
                base,
                frame: Frame(FIRST_FRAME + page),
                order,
                node: Node(0),
                from_reserves: false,
            })
        })
    }

    unsafe fn put_pages(block: Block) {
        assert_ours(block.base.0 as *const u8);
        // SAFETY: The caller gives the page up.
        unsafe { (block.base.0 as *mut u8).write_bytes(POISON, PAGE_SIZE) };
        state(|state| state.taken.borrow_mut()[block.frame.0 - FIRST_FRAME] = false)
    }

    fn page_number(address: Address) -> Frame {
        Frame(FIRST_FRAME + state(|state| address.0 - state.base.get()) / PAGE_SIZE)
    }

    fn page_limit() -> Frame {
        Frame(FIRST_FRAME + PAGES)
    }

    unsafe fn start_grace_period() {
        assert!(!state(|state| state.in_grace_period.replace(true)));
    }
}

/// The machine's memory, which lasts as long as this does.
pub struct Memory;

impl Memory {
    /// Each of its pages, and the one on either side.
    pub fn pages() -> impl Iterator<Item = Address> {
        let before = Address(state(|state| state.base.get()) - PAGE_SIZE);
        (0..PAGES + 2).map(move |page| before.plus(page * PAGE_SIZE))
    }

    fn layout() -> Layout {
        Layout::from_size_align(PAGES * PAGE_SIZE, PAGE_SIZE).unwrap()
    }

    pub fn new() -> Self {
        state(|state| {
            // SAFETY: The size is not zero.
            state.base.set(unsafe { alloc(Self::layout()) } as usize);
            state.taken.replace(vec![false; PAGES]);
            state.context.set(0);
            state.budget.set(usize::MAX);
            state.in_grace_period.set(false);
        });
        Self
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: It came from `alloc`, and its pool is not used again.
        unsafe { dealloc(state(|state| state.base.get()) as *mut u8, Self::layout()) }
    }
}

/// A pool with heads and entries, which are known by their numbers.
pub struct Machine {
    pub pool: Pool<Host>,
    pub heads: Box<[Link]>,
    pub entries: Box<[Link]>,
    _memory: Memory,
}

impl Machine {
    pub fn new(heads: usize, entries: usize) -> Self {
        let links = |count| {
            let links: Box<[Link]> = (0..count).map(|_| Link::zeroed()).collect();
            links.iter().for_each(Link::init);
            links
        };
        Self {
            _memory: Memory::new(),
            // SAFETY: Each `Memory` is a machine of its own.
            pool: Pool::new(unsafe { OnlyPool::new() }, ()).unwrap(),
            heads: links(heads),
            entries: links(entries),
        }
    }

    pub fn list(&self, head: usize) -> List<'_, Host> {
        // SAFETY: One thread uses the machine, and its links never move.
        unsafe { self.pool.list(LockedHead::new(&self.heads[head])) }
    }

    pub fn number(&self, entry: &Link) -> usize {
        (entry.address() - self.entries[0].address()) / size_of_val(entry)
    }

    pub fn reserve(&self, entry: usize, reservation: Reservation) {
        if self
            .pool
            .quick_reserve(&self.entries[entry], reservation)
            .is_some()
        {
            return;
        }
        assert_eq!(
            self.pool.reserve(&self.entries[entry], reservation, ()),
            Ok(Ok(()))
        );
    }

    pub fn fill(
        &self,
        head: usize,
        entries: impl IntoIterator<Item = usize>,
        reservation: Reservation,
    ) {
        for entry in entries {
            self.reserve(entry, reservation);
            self.list(head)
                .push(&self.entries[entry], End::Back)
                .unwrap();
        }
    }

    /// The entries of a list, from one end towards `side`.
    pub fn walk(&self, head: usize, side: End) -> Vec<usize> {
        let list = self.list(head);
        let start = if side == End::Back {
            End::Front
        } else {
            End::Back
        };
        let slot = |cursor: Option<Cursor<'_>>| cursor.map(Cursor::slot);
        let first = list.peek(start).unwrap();
        assert_eq!(list.quick_peek(start).and_then(slot), slot(first));
        let cursors = std::iter::successors(first, |at| {
            let next = list.neighbour(at.entry(), side).unwrap();
            // SAFETY: The list has not changed.
            let steps = unsafe {
                [
                    self.pool.step(LockedSlot::new(at.slot()), side).ok(),
                    Pool::<Host>::quick_step(LockedSlot::new(at.slot()), side),
                ]
            };
            assert_eq!(steps.map(|step| slot(step.unwrap())), [slot(next); 2]);
            if let Some(quick) = list.quick_neighbour(at.entry(), side) {
                assert_eq!(slot(quick), slot(next));
            }
            next
        });
        cursors.map(|at| self.number(at.entry())).collect()
    }

    /// Ends grace periods until none is under way.
    pub fn quiesce(&self) {
        while state(|state| state.in_grace_period.replace(false)) {
            // SAFETY: One was started, and there is no reader.
            self.pool
                .grace_period_ended(unsafe { GracePeriod::ended() });
        }
    }

    /// Empties every list, and checks that nothing is left.
    pub fn finish(&self) {
        for head in 0..self.heads.len() {
            self.list(head)
                .clear(|damaged| panic!("{damaged:?}"))
                .unwrap();
        }
        for entry in self.entries.iter() {
            self.pool.release(entry).unwrap();
        }
        self.quiesce();
        let usage = self.pool.usage();
        assert_eq!((usage.listed, usage.reserved, usage.retired), (0, 0, 0));
    }
}
