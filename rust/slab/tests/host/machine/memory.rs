// SPDX-License-Identifier: GPL-2.0

//! The machine's memory: one file, mapped twice.
//!
//! The allocator is given addresses in the *direct mapping*, which is never writable and is
//! readable only where there is metadata. The store writes the same pages through the *writable
//! mapping*, which is open at the same places.

use ironheap_base::{Address, Frame, MAX_ORDER, PAGE_SIZE};
use rustix::fs::{ftruncate, memfd_create, MemfdFlags};
use rustix::mm::{mmap, mmap_anonymous, mprotect, munmap, MapFlags, MprotectFlags, ProtFlags};
use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

const SECTION_PAGES: usize = 1 << MAX_ORDER;
const SECTION: usize = SECTION_PAGES * PAGE_SIZE;
const SECTIONS: usize = 64;

/// Leaves holes between the sections' frames, so that they spread over many GiB.
const SECTION_SPACING: usize = 33 * SECTION_PAGES;

/// Both mappings, and space to align them.
const RESERVATION: usize = 2 * Memory::BYTES + SECTION;

/// What new metadata is filled with. As a pointer it is not canonical.
const POISON: u8 = 0xa5;

thread_local! {
    static DIRECT: Cell<usize> = const { Cell::new(0) };
}

/// # Invariants
///
/// It owns the [`RESERVATION`] at `reservation`, in which the writable mapping follows the direct
/// one at `direct`.
pub struct Memory {
    reservation: *mut c_void,
    direct: Address,
}

impl Memory {
    pub const BYTES: usize = SECTIONS * SECTION;
    pub const FRAMES: usize = (SECTIONS + 1) * SECTION_SPACING;

    pub(super) fn new() -> Self {
        let file = memfd_create("ironheap", MemfdFlags::CLOEXEC).unwrap();
        ftruncate(&file, Self::BYTES as u64).unwrap();
        let (closed, fixed) = (ProtFlags::empty(), MapFlags::SHARED | MapFlags::FIXED);
        // SAFETY: The kernel picks a free range, and the fixed mappings lie inside it.
        unsafe {
            let reservation =
                mmap_anonymous(ptr::null_mut(), RESERVATION, closed, MapFlags::PRIVATE).unwrap();
            let direct = Address((reservation as usize).next_multiple_of(SECTION));
            for start in [direct, direct.plus(Self::BYTES)] {
                mmap(start.0 as *mut _, Self::BYTES, closed, fixed, &file, 0).unwrap();
            }
            DIRECT.set(direct.0);
            Self {
                reservation,
                direct,
            }
        }
    }

    pub(super) fn start(&self) -> Address {
        self.direct
    }

    /// Frames run against addresses, section by section. Any address wraps into the direct
    /// mapping, so a wild pointer finds a real slab in the table and must be told from its objects.
    pub(super) fn frame_of(address: Address) -> Frame {
        let page = address.0.wrapping_sub(DIRECT.get()) % Self::BYTES / PAGE_SIZE;
        Frame((SECTIONS - page / SECTION_PAGES) * SECTION_SPACING + page % SECTION_PAGES)
    }

    /// The address in the direct mapping of the byte that `address` wraps to.
    pub fn direct(address: Address) -> Address {
        Address(DIRECT.get()).plus(address.0.wrapping_sub(DIRECT.get()) % Self::BYTES)
    }

    /// Where to write what is read at `place`. Outside the direct mapping, that is `place` itself.
    pub(super) fn writable<T>(place: *const T) -> *mut T {
        let is_direct = (place as usize).wrapping_sub(DIRECT.get()) < Self::BYTES;
        if is_direct {
            (place as usize + Self::BYTES) as *mut T
        } else {
            place.cast_mut()
        }
    }

    /// Makes `range` fit for metadata.
    pub(super) fn open(&self, range: Range<usize>) {
        let writable = MprotectFlags::READ | MprotectFlags::WRITE;
        self.protect(&range, MprotectFlags::READ, writable);
        // SAFETY: The range has just been made writable, and the pages are in no other use.
        unsafe { Self::writable(range.start as *const u8).write_bytes(POISON, range.len()) }
    }

    pub(super) fn close(&self, range: Range<usize>) {
        self.protect(&range, MprotectFlags::empty(), MprotectFlags::empty());
    }

    fn protect(&self, range: &Range<usize>, direct: MprotectFlags, writable: MprotectFlags) {
        assert!(self.direct.0 <= range.start && range.end <= self.direct.0 + Self::BYTES);
        for (start, flags) in [(range.start, direct), (range.start + Self::BYTES, writable)] {
            // SAFETY: The range is in the reservation.
            unsafe { mprotect(start as *mut _, range.len(), flags) }.unwrap();
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: `new` mapped the reservation, and the machine that used it is gone.
        unsafe { munmap(self.reservation, RESERVATION) }.unwrap();
    }
}
