// SPDX-License-Identifier: GPL-2.0

//! The machine's memory: one file, mapped twice.
//!
//! The allocator is given addresses in the *view*, which is never writable and is readable only
//! where there is metadata. The store writes the same pages through the *alias*, which is open at
//! the same places.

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

/// The view, the alias, and room to align them.
const RESERVATION: usize = 2 * Memory::BYTES + SECTION;

/// What new metadata is filled with. As a pointer it is not canonical.
const POISON: u8 = 0xa5;

thread_local! {
    static VIEW: Cell<usize> = const { Cell::new(0) };
}

/// # Invariants
///
/// It owns the [`RESERVATION`] at `reservation`, in which the alias follows the view at `view`.
pub struct Memory {
    reservation: *mut c_void,
    view: Address,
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
            let view = Address((reservation as usize).next_multiple_of(SECTION));
            for start in [view, view.plus(Self::BYTES)] {
                mmap(start.0 as *mut _, Self::BYTES, closed, fixed, &file, 0).unwrap();
            }
            VIEW.set(view.0);
            Self { reservation, view }
        }
    }

    pub(super) fn start(&self) -> Address {
        self.view
    }

    /// Frames run against addresses, section by section. An address outside the view wraps into
    /// it, so a wild pointer finds a real slab in the table and must be told from its objects.
    pub(super) fn frame_of(address: Address) -> Frame {
        let page = address.0.wrapping_sub(VIEW.get()) % Self::BYTES / PAGE_SIZE;
        Frame((SECTIONS - page / SECTION_PAGES) * SECTION_SPACING + page % SECTION_PAGES)
    }

    /// The address in the view of the byte that `address` wraps to.
    pub fn direct(address: Address) -> Address {
        Address(VIEW.get()).plus(address.0.wrapping_sub(VIEW.get()) % Self::BYTES)
    }

    /// Where to write what is read at `place`. Outside the view, that is `place` itself.
    pub(super) fn writable<T>(place: *const T) -> *mut T {
        let in_view = (place as usize).wrapping_sub(VIEW.get()) < Self::BYTES;
        if in_view {
            (place as usize + Self::BYTES) as *mut T
        } else {
            place.cast_mut()
        }
    }

    /// Makes `range` fit for metadata.
    pub(super) fn open(&self, range: Range<usize>) {
        let writable = MprotectFlags::READ | MprotectFlags::WRITE;
        self.protect(&range, MprotectFlags::READ, writable);
        // SAFETY: The alias has just been opened there, and the pages are in no other use.
        unsafe { Self::writable(range.start as *const u8).write_bytes(POISON, range.len()) }
    }

    pub(super) fn close(&self, range: Range<usize>) {
        self.protect(&range, MprotectFlags::empty(), MprotectFlags::empty());
    }

    fn protect(&self, range: &Range<usize>, view: MprotectFlags, alias: MprotectFlags) {
        assert!(self.view.0 <= range.start && range.end <= self.view.0 + Self::BYTES);
        for (start, flags) in [(range.start, view), (range.start + Self::BYTES, alias)] {
            // SAFETY: The range is in the reservation.
            unsafe { mprotect(start as *mut _, range.len(), flags) }.unwrap();
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: By the type's invariants.
        unsafe { munmap(self.reservation, RESERVATION) }.unwrap();
    }
}
