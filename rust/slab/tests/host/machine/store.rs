// SPDX-License-Identifier: GPL-2.0

//! The store that writes through the writable mapping, and may be interrupted as it does.

use super::cpu::{interrupt_point, without_interrupts};
use super::{config, lines, Memory};
use ironheap_base::{Store, Word};
use std::cell::Cell;
use std::mem::{align_of, size_of};
use std::ptr::NonNull;
use std::sync::atomic::{compiler_fence, Ordering};

thread_local! {
    /// The end of what the last write initialised, if that is what it did.
    static FILLED_TO: Cell<usize> = const { Cell::new(0) };
}

pub struct TwoMappingStore;

fn write_metadata<T, R>(place: *const T, write: impl FnOnce(*mut T) -> R) -> R {
    FILLED_TO.set(0);
    interrupt_point();
    lines::note_write(place as usize, size_of::<T>());
    // The compiler does not know that the two addresses are one place.
    compiler_fence(Ordering::SeqCst);
    let result = write(Memory::writable(place));
    compiler_fence(Ordering::SeqCst);
    interrupt_point();
    result
}

// SAFETY: Both mappings are of the same pages.
unsafe impl Store for TwoMappingStore {
    unsafe fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        write_metadata(cell, |writable| {
            // SAFETY: `writable` is `cell` at its writable address.
            W::store(unsafe { &*writable }, value, order)
        })
    }

    unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        write_metadata(cell, |writable| {
            // SAFETY: `writable` is `cell` at its writable address.
            W::compare_and_swap(unsafe { &*writable }, old, new)
        })
    }

    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        let start = place.as_ptr() as usize;
        assert_eq!(start % align_of::<T>(), 0, "misaligned metadata");
        // SAFETY: `place` is unused and fits a `T`, and `writable` is its writable address.
        let write = || write_metadata(place.as_ptr(), |writable| unsafe { writable.write(value) });
        // Or most interrupts would be spent on arrays that nobody else can reach yet.
        if FILLED_TO.get() == start {
            without_interrupts(write)
        } else {
            write()
        }
        FILLED_TO.set(start + size_of::<T>());
    }

    fn is_gated() -> bool {
        config().gated
    }

    fn uninterrupted<R>(work: impl FnOnce() -> R) -> R {
        interrupt_point();
        let result = without_interrupts(work);
        interrupt_point();
        result
    }
}

/// Writes the word numbered `index` of some metadata.
///
/// # Safety
///
/// `place` is the caller's own metadata, and has that word.
pub unsafe fn write_word(place: NonNull<u8>, index: usize, value: usize) {
    // SAFETY: The word is in the caller's own metadata, which is open in the writable mapping.
    unsafe { Memory::writable(place.as_ptr().cast::<usize>().add(index)).write(value) }
}
