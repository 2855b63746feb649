// SPDX-License-Identifier: GPL-2.0

//! Values that lie in the metadata store for good.

use super::machine::Machine;
use core::cell::UnsafeCell;
use core::mem::{align_of, size_of, MaybeUninit};
use core::ptr::NonNull;
use ironheap_base::{Block, Cell, Name, Store, PAGE_SIZE};

const CHUNK_ORDER: u8 = 3;
const CHUNK_WORDS: usize = (PAGE_SIZE << CHUNK_ORDER) / size_of::<usize>();
const CHUNKS: usize = 2048;

pub(crate) type Word<M> = Cell<usize, <M as Machine>::Store>;

fn pages_for<M: Machine, T>(request: M::Request) -> Option<NonNull<T>> {
    assert!(align_of::<T>() <= align_of::<u64>());
    NonNull::new(M::new_store(Block::order_for(size_of::<T>())?, request)?.0 as *mut T)
}

/// Moves `value` into pages of its own. Whatever changes in it is a [`Cell`].
pub(crate) fn leak<M: Machine, T>(value: T, request: M::Request) -> Option<&'static T> {
    let place = pages_for::<M, T>(request)?;
    // SAFETY: The pages are new, aligned, large enough, and never freed.
    unsafe {
        M::Store::initialize(place, value);
        Some(place.as_ref())
    }
}

/// Arrays that are too large to be made on a stack.
pub(crate) struct Arrays<M: Machine, const NAMES: usize> {
    pub(crate) words: WordArray<M>,
    pub(crate) names: NameArray<M, NAMES>,
}

impl<M: Machine, const NAMES: usize> Arrays<M, NAMES> {
    /// Both are empty.
    pub(crate) fn new(request: M::Request) -> Option<&'static Self> {
        // SAFETY: The pages are zeroed and never freed. Zeros mean no capacity and no name.
        pages_for::<M, Self>(request).map(|place| unsafe { place.as_ref() })
    }
}

/// An array that grows in chunks, and never moves or shrinks.
///
/// # Invariants
///
/// Each of the first `capacity` words has a chunk, from [`Machine::new_store`].
pub(crate) struct WordArray<M: Machine> {
    chunks: [Cell<*mut Word<M>, M::Store>; CHUNKS],
    capacity: Word<M>,
}

impl<M: Machine> WordArray<M> {
    #[inline(always)]
    pub(crate) fn capacity(&self) -> usize {
        self.capacity.get()
    }

    /// Raises the capacity to `words`, as far as there is memory.
    pub(crate) fn grow(&self, words: usize, request: M::Request) {
        let chunks = self.chunks.iter().take(words.div_ceil(CHUNK_WORDS));
        for (index, chunk) in chunks.enumerate() {
            if chunk.get().is_null() {
                let Some(fresh) = M::new_store(CHUNK_ORDER, request) else {
                    return;
                };
                chunk.set(fresh.0 as *mut _);
            }
            let backed = words.min((index + 1) * CHUNK_WORDS);
            self.capacity.publish(backed.max(self.capacity.get()));
        }
    }

    pub(crate) fn at(&self, index: usize) -> &Word<M> {
        assert!(index < self.capacity.acquire());
        let chunk = self.chunks[index / CHUNK_WORDS].get();
        // SAFETY: A word below the capacity has a chunk, which holds `CHUNK_WORDS` for good.
        unsafe { &*chunk.add(index % CHUNK_WORDS) }
    }
}

/// Pairs of a name and a block's order, each of which is written once.
///
/// # Invariants
///
/// It lies in the store. A state is `EMPTY`, then `WRITING` for the one task that writes the name,
/// and then the order plus 1. From then on the name is initialised, and never changes.
pub(crate) struct NameArray<M: Machine, const N: usize> {
    states: [Cell<u8, M::Store>; N],
    names: [UnsafeCell<MaybeUninit<Name>>; N],
}

const EMPTY: u8 = 0;
const WRITING: u8 = u8::MAX;

// SAFETY: A name has one writer, and is read only after that has published it.
unsafe impl<M: Machine, const N: usize> Sync for NameArray<M, N> {}

impl<M: Machine, const N: usize> NameArray<M, N> {
    /// Does nothing if the pair has been written before.
    #[inline]
    pub(crate) fn fill(&self, index: usize, name: Name, order: u8) {
        let state = &self.states[index];
        if state.get() == EMPTY && state.compare_and_swap(EMPTY, WRITING) {
            // SAFETY: The name lies in the store, and `WRITING` keeps everyone else from it.
            unsafe { M::Store::initialize(NonNull::from(&self.names[index]).cast(), name) };
            state.publish(order.saturating_add(1));
        }
    }

    /// Some large number if the pair has not been written.
    #[inline(always)]
    pub(crate) fn order(&self, index: usize) -> u8 {
        self.states[index].get().wrapping_sub(1)
    }

    #[inline]
    pub(crate) fn name(&self, index: usize) -> Option<Name> {
        let is_written = !matches!(self.states[index].acquire(), EMPTY | WRITING);
        // SAFETY: That state was published after the name was written, for the only time.
        is_written.then(|| unsafe { (*self.names[index].get()).assume_init() })
    }
}
