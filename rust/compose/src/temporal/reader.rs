// SPDX-License-Identifier: GPL-2.0

//! The inner loop of a scan, where nearly all of its pause goes.

use super::windows;
use crate::glue;
use crate::heap::with_heap;
use crate::platform::{pointer, Linux};
use core::arch::asm;
use core::mem::size_of;
use core::ops::Range;
use core::ptr;
use ironheap_base::{Address, Cpus, PAGE_SHIFT, PAGE_SIZE};
use ironheap_slab::Noted;

const WORD: usize = size_of::<usize>();
/// What one round of [`Reader::skip`] reads.
const ROUND: usize = 16 * WORD;

/// `struct ironheap_reader`: one CPU's state during one scan. It starts as zeros.
#[repr(C)]
pub(super) struct Reader {
    /// The numbers of pages that no pointer can keep anything in, each at its lowest byte.
    settled: [usize; 256],
}

const _: () = assert!(size_of::<Reader>() == size_of::<glue::ironheap_reader>());

impl Reader {
    /// Notes each aligned word in `range` that points at a slab, and returns how many bytes it read.
    ///
    /// # Safety
    ///
    /// The machine is stopped. The range can be read.
    #[inline(never)]
    pub(super) unsafe fn read(&mut self, range: Range<Address>) -> usize {
        let first = range.start.0.next_multiple_of(WORD);
        let end = range.end.0 / WORD * WORD;
        // The protected domain lies above the windows.
        let lowest = windows().addresses().start;
        let mut place = first;
        while place < end {
            // SAFETY: The caller vouches for the range. A device or an NMI may be writing there.
            unsafe {
                place = self.skip(place, end, lowest);
                if place == end {
                    break;
                }
                let word = ptr::read_volatile(place as *const Address);
                if word >= lowest {
                    self.note(word);
                }
            }
            place = place.wrapping_add(WORD);
        }
        end.saturating_sub(first)
    }

    /// [`Reader::read`], but if the range `may_be_poisoned`, only of its pages that are not.
    ///
    /// # Safety
    ///
    /// The machine is stopped. The range is mapped, but for poisoned pages.
    #[inline(always)]
    pub(super) unsafe fn read_healthy(
        &mut self,
        range: Range<Address>,
        may_be_poisoned: bool,
    ) -> usize {
        // SAFETY: Both conditions are the caller's, and no poisoned page is read.
        unsafe {
            match may_be_poisoned {
                true => self.read_around_poison(range),
                false => self.read(range),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Reader::read_healthy`].
    #[cold]
    unsafe fn read_around_poison(&mut self, range: Range<Address>) -> usize {
        let (mut start, mut bytes) = (range.start, 0);
        while start < range.end {
            let end = Address(start.0 | (PAGE_SIZE - 1)).plus(1).min(range.end);
            // SAFETY: The piece lies in one page of the range, which is mapped unless poisoned.
            unsafe {
                if !glue::ironheap_is_poisoned(pointer(start)) {
                    bytes += self.read(start..end);
                }
            }
            start = end;
        }
        bytes
    }

    /// Goes past words that are below `lowest` or in a settled page. It may stop early, near `end`.
    /// The compiler's code for this takes half as much again.
    ///
    /// # Safety
    ///
    /// The words from `place` to `end` can be read.
    #[inline(always)]
    unsafe fn skip(&self, mut place: usize, end: usize, lowest: Address) -> usize {
        // SAFETY: It reads only whole rounds below `end`, and `settled` at the index of a byte.
        unsafe {
            asm!(
                "jmp 3f",
                "2:",
                ".irp i, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25",
                "cmp [{place} + 8 * (\\i - 10)], {lowest}",
                "jae 5\\i\\()f",
                "6\\i:",
                ".endr",
                "sub {place}, -128",
                "3:",
                "cmp {place}, {last}",
                "jbe 2b",
                "jmp 4f",
                ".irp i, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25",
                "5\\i:",
                "mov {page}, [{place} + 8 * (\\i - 10)]",
                "shr {page}, 12",
                "movzx {index:e}, {page:l}",
                "cmp [{settled} + 8 * {index}], {page}",
                "je 6\\i\\()b",
                "add {place}, 8 * (\\i - 10)",
                "jmp 4f",
                ".endr",
                "4:",
                place = inout(reg) place,
                last = in(reg) end.wrapping_sub(ROUND),
                lowest = in(reg) lowest.0,
                settled = in(reg) self.settled.as_ptr(),
                page = out(reg) _,
                index = out(reg) _,
                options(nostack, readonly),
            );
        }
        place
    }

    /// # Safety
    ///
    /// The machine is stopped, and `word` is not below the windows.
    #[inline(always)]
    unsafe fn note(&mut self, word: Address) {
        if windows().contains(word) {
            match with_heap!(|heap| heap.note_pointer(word, &Linux::pin())) {
                // SAFETY: The caller vouches for it. That keeps the whole block.
                Noted::NoSlab => unsafe { windows().note_pointer(word) },
                Noted::NoDeadSlot => {}
                Noted::Slot => return,
            }
        }
        #[cfg(CONFIG_IRONHEAP_KSMAP)]
        if crate::ksmap::contains(word) {
            return crate::ksmap::note_pointer(word);
        }
        let page = word.0 >> PAGE_SHIFT;
        self.settled[page % self.settled.len()] = page;
    }
}
