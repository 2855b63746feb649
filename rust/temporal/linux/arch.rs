// SPDX-License-Identifier: GPL-2.0

//! All of the layer's assembly: the inner loop of a scan.

use core::arch::asm;
use core::mem::size_of;
use ironheap_base::Address;
use ironheap_temporal::IgnoredPages;

/// What one round of [`skip`] reads.
const ROUND: usize = 16 * size_of::<usize>();

/// Goes past words that are below `lowest` or in an ignored page. It may stop early, near `end`.
/// The compiler's code for this takes half as much again.
///
/// # Safety
///
/// The words from `place` to `end` can be read.
#[inline(always)]
pub(crate) unsafe fn skip(
    Address(mut place): Address,
    end: Address,
    lowest: Address,
    ignored: &IgnoredPages,
) -> Address {
    // SAFETY: It reads only whole rounds below `end`, and `ignored` at the index of a byte.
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
            "cmp [{ignored} + 8 * {index}], {page}",
            "je 6\\i\\()b",
            "add {place}, 8 * (\\i - 10)",
            "jmp 4f",
            ".endr",
            "4:",
            place = inout(reg) place,
            last = in(reg) end.0.wrapping_sub(ROUND),
            lowest = in(reg) lowest.0,
            ignored = in(reg) ignored.as_ptr(),
            page = out(reg) _,
            index = out(reg) _,
            options(nostack, readonly),
        );
    }
    Address(place)
}
