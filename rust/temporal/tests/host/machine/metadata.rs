// SPDX-License-Identifier: GPL-2.0

//! Real memory, for page tables and for the state of the heap and the layer. Its frames are numbered
//! far beyond the RAM, as no scan reads them.

use ironheap_base::{Address, Frame, MAX_ORDER, PAGE_SIZE};
use std::cell::{Cell, RefCell};

const FIRST: usize = 1 << 36;
/// The host gives only those that are used.
const PAGES: usize = 1 << 18;
const ALIGNMENT: usize = PAGE_SIZE << MAX_ORDER;

#[derive(Default)]
struct Pool {
    bytes: Vec<u8>,
    free: [Vec<usize>; MAX_ORDER as usize + 1],
    /// For each page so far, how often it has been taken or given back.
    changes: Vec<u32>,
    used: usize,
    left: usize,
}

thread_local! {
    static POOL: RefCell<Pool> = RefCell::default();
    /// Where frame 0 would be.
    static BASE: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn reset() {
    POOL.with_borrow_mut(|pool| {
        let mut bytes = std::mem::take(&mut pool.bytes);
        if bytes.is_empty() {
            bytes = vec![0; PAGES * PAGE_SIZE + ALIGNMENT];
        }
        let start = (bytes.as_mut_ptr() as usize).next_multiple_of(ALIGNMENT);
        BASE.set(start.wrapping_sub(FIRST * PAGE_SIZE));
        *pool = Pool {
            bytes,
            left: usize::MAX,
            ..Pool::default()
        };
    })
}

/// Zeroed pages, aligned to their size.
pub(super) fn take(order: u8) -> Option<Frame> {
    let frame = POOL.with_borrow_mut(|pool| {
        pool.left = pool.left.checked_sub(1)?;
        let page = pool.free[usize::from(order)].pop().unwrap_or_else(|| {
            let page = pool.changes.len().next_multiple_of(1 << order);
            assert!(page + (1 << order) <= PAGES, "too much metadata");
            pool.changes.resize(page + (1 << order), 0);
            page
        });
        pool.changes[page] += 1;
        pool.used += PAGE_SIZE << order;
        Some(Frame(FIRST + page))
    })?;
    // SAFETY: The pages are in the pool, and were free.
    unsafe { (address_of(frame).0 as *mut u8).write_bytes(0, PAGE_SIZE << order) };
    Some(frame)
}

pub(super) fn give_back(frame: Frame, order: u8) {
    generation(frame);
    POOL.with_borrow_mut(|pool| {
        pool.changes[frame.0 - FIRST] += 1;
        pool.used -= PAGE_SIZE << order;
        pool.free[usize::from(order)].push(frame.0 - FIRST);
    })
}

/// Tells apart the uses of a page, which must be in one.
pub(super) fn generation(frame: Frame) -> u32 {
    let changes = POOL.with_borrow(|pool| pool.changes[frame.0 - FIRST]);
    assert!(
        changes % 2 == 1,
        "a page of metadata is used after its free"
    );
    changes
}

#[inline]
pub(super) fn contains(frame: Frame) -> bool {
    frame.0 >= FIRST
}

/// For a frame of RAM it is a number that only [`offset_of`] understands.
#[inline]
pub(super) fn address_of(frame: Frame) -> Address {
    Address(BASE.get().wrapping_add(frame.0 * PAGE_SIZE))
}

/// The physical address behind one from [`address_of`].
#[inline]
pub(super) fn offset_of(address: Address) -> usize {
    address.0.wrapping_sub(BASE.get())
}

pub fn used_bytes() -> usize {
    POOL.with_borrow(|pool| pool.used)
}

/// Lets only so many more requests succeed.
pub fn limit(requests: usize) {
    POOL.with_borrow_mut(|pool| pool.left = requests)
}
