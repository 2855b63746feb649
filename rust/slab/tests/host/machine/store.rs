// SPDX-License-Identifier: GPL-2.0

//! The store that writes through the alias, and may be interrupted as it does.

use super::cpu::{interrupt_point, without_interrupts};
use super::Memory;
use ironheap_base::{Store, Word};
use std::cell::Cell;
use std::mem::{align_of, size_of};
use std::ptr::NonNull;
use std::sync::atomic::{compiler_fence, Ordering};

thread_local! {
    /// The end of what the last write initialised, if that is what it did.
    static FILLED_TO: Cell<usize> = const { Cell::new(0) };
}

pub struct AliasStore;

fn through_alias<T, R>(place: *const T, write: impl FnOnce(*mut T) -> R) -> R {
    FILLED_TO.set(0);
    interrupt_point();
    // The compiler does not know that the two addresses are one place.
    compiler_fence(Ordering::SeqCst);
    let result = write(Memory::writable(place));
    compiler_fence(Ordering::SeqCst);
    interrupt_point();
    result
}

// SAFETY: The alias maps the same pages as the view.
unsafe impl Store for AliasStore {
    fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        // SAFETY: `alias` is `cell` at its writable address.
        through_alias(cell, |alias| W::store(unsafe { &*alias }, value, order))
    }

    fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        through_alias(cell, |alias| {
            // SAFETY: `alias` is `cell` at its writable address.
            W::compare_and_swap(unsafe { &*alias }, old, new)
        })
    }

    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        let start = place.as_ptr() as usize;
        assert_eq!(start % align_of::<T>(), 0, "misaligned metadata");
        // SAFETY: The caller vouches for `place`, and `alias` is its writable address.
        let write = || through_alias(place.as_ptr(), |alias| unsafe { alias.write(value) });
        // Or most interrupts would be spent on arrays that nobody else can reach yet.
        if FILLED_TO.get() == start {
            without_interrupts(write)
        } else {
            write()
        }
        FILLED_TO.set(start + size_of::<T>());
    }
}

/// Writes the word numbered `index` of some metadata.
///
/// # Safety
///
/// `place` is the caller's own metadata, and has that word.
pub unsafe fn write_word(place: NonNull<u8>, index: usize, value: usize) {
    // SAFETY: The caller vouches for the word.
    unsafe { Memory::writable(place.as_ptr().cast::<usize>().add(index)).write(value) }
}
