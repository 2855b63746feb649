// SPDX-License-Identifier: GPL-2.0

//! A machine with a reader and a writer, each a thread of loom's.
//!
//! Only the writer reserves and changes, so the depot's lock need not order anything, and cannot
//! hide a missing barrier. No grace period ends while the reader runs.

use ironheap_base::{
    Address, Block, Frame, Node, PlainStore, RawLock, Store, Word, WritesAnywhere, PAGE_SIZE,
};
use ironheap_lists::Platform;
use loom::sync::atomic::{AtomicUsize, Ordering};
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;

const PAGES: usize = 8;

#[repr(align(4096))]
struct Memory([u8; PAGES * PAGE_SIZE]);

// loom runs its threads in turn on one real thread, so they share these.
thread_local! {
    static MEMORY: *mut Memory = Box::into_raw(Box::new(Memory([0; PAGES * PAGE_SIZE])));
    static NEXT_PAGE: Cell<usize> = const { Cell::new(0) };
    static RENDEZVOUS: RefCell<Option<Rc<AtomicUsize>>> = const { RefCell::new(None) };
}

fn base() -> Address {
    // SAFETY: The memory is never freed, and this makes no reference to it.
    Address(MEMORY.with(|&memory| unsafe { std::ptr::addr_of!((*memory).0) } as usize))
}

/// Frees every page, for the next interleaving.
pub fn reset() {
    NEXT_PAGE.set(0);
    RENDEZVOUS.set(Some(Rc::new(AtomicUsize::new(0))));
}

/// Makes loom try the other thread first here, without ordering any memory. By itself it misses a
/// race with a writer that reads a word before it writes it.
pub fn rendezvous() {
    let counter = RENDEZVOUS.with_borrow(|counter| counter.clone().unwrap());
    counter.fetch_add(1, Ordering::Relaxed);
}

pub struct MeetingStore;

// SAFETY: It is the plain store, with a rendezvous before each write.
unsafe impl Store for MeetingStore {
    unsafe fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        rendezvous();
        // SAFETY: Every cell is in the plain store.
        unsafe { PlainStore::store(cell, value, order) }
    }

    unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        // SAFETY: Every cell is in the plain store.
        unsafe { PlainStore::compare_and_swap(cell, old, new) }
    }

    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        // SAFETY: `place` is aligned, large enough and unshared, as both stores require.
        unsafe { PlainStore::initialize(place, value) }
    }
}

// SAFETY: It writes as the plain store does.
unsafe impl WritesAnywhere for MeetingStore {}

#[derive(Default)]
pub struct NoLock;

// SAFETY: Only one thread takes it.
unsafe impl RawLock for NoLock {
    type Saved = ();

    unsafe fn for_store() -> Self {
        Self
    }

    fn lock(&self) {}

    unsafe fn unlock(&self, (): ()) {}
}

pub struct Host;

// SAFETY: No page is given twice between resets, and only the writer uses the one context.
unsafe impl Platform for Host {
    type Store = MeetingStore;
    type Lock = NoLock;
    type Request = ();
    type Pin = ();

    fn pin() {}

    fn context((): &()) -> usize {
        0
    }

    fn contexts() -> usize {
        1
    }

    fn get_pages(order: u8, (): ()) -> Option<Block> {
        let page = NEXT_PAGE.replace(NEXT_PAGE.get() + 1);
        (order == 0 && page < PAGES).then(|| Block {
            base: base().plus(page * PAGE_SIZE),
            frame: Frame(page),
            order,
            node: Node(0),
            from_reserves: false,
        })
    }

    unsafe fn put_pages(_: Block) {
        unreachable!("no grace period ends")
    }

    fn page_number(address: Address) -> Frame {
        Frame(address.offset_from(base()) / PAGE_SIZE)
    }

    fn page_limit() -> Frame {
        Frame(PAGES)
    }

    unsafe fn start_grace_period() {}
}
