// SPDX-License-Identifier: GPL-2.0

//! All of the layer's assembly: the gate, which is the only code that sets AC in order to reach
//! protected memory.
//!
//! An opening of the gate is `stac`, one access and `clac`, in one block of assembly. No other code
//! can run in it, so it cannot be left open, nested or slept in. xtask's check of the built kernel
//! knows it by that shape, in a function with `ironheap` in its symbol.
//!
//! The writable mapping is made of user pages, so protection keys apply to it, and the kernel runs
//! with the user's PKRU. If that denies key 0 the access faults, and is done again with the key
//! open.
//!
//! Each function takes addresses in the read-only mapping.

use crate::map::TO_WRITABLE;
use core::arch::asm;
use core::mem::{size_of, transmute_copy, ManuallyDrop, MaybeUninit};
use core::ptr::{self, NonNull};
use ironheap_base::{Address, Word};

/// Runs `$access` with AC set. The calls, in `key.S`, keep every register, so that the gate costs
/// its caller none.
macro_rules! gated {
    ($access:literal, $($operands:tt)*) => {
        asm!(
            "stac",
            "2:",
            $access,
            "clac",
            "jmp 4f",
            "3:",
            "clac",
            "push rax",
            "call ironheap_open_key",
            "stac",
            $access,
            "clac",
            "call ironheap_restore_key",
            "add rsp, 8",
            "4:",
            // After a fault at 2, go on at 3. `entry.c` asserts the entry's type.
            ".pushsection __ex_table, \"a\"",
            ".balign 4",
            ".long 2b - ., 3b - ., 1",
            ".popsection",
            $($operands)*
        )
    };
}

/// A gated access to a `$word` at `[{place} + {shift}]`, with `{value}` of the same size.
macro_rules! gated_word {
    ($word:ty, $place:expr, $value:expr, [$byte:literal, $half:literal, $long:literal, $quad:literal] $($operands:tt)*) => {{
        let (place, value) = ($place, $value);
        match size_of::<$word>() {
            1 => gated!($byte, place = in(reg) place, shift = in(reg) TO_WRITABLE, value = in(reg) value $($operands)*),
            2 => gated!($half, place = in(reg) place, shift = in(reg) TO_WRITABLE, value = in(reg) value $($operands)*),
            4 => gated!($long, place = in(reg) place, shift = in(reg) TO_WRITABLE, value = in(reg) value $($operands)*),
            _ => gated!($quad, place = in(reg) place, shift = in(reg) TO_WRITABLE, value = in(reg) value $($operands)*),
        }
    }};
}

/// Runs `work` with PKRU allowing key 0, for entry code, where the gate must not fault.
#[inline(always)]
pub(crate) fn with_key_open<R>(work: impl FnOnce() -> R) -> R {
    const CR4_PKE: usize = 1 << 22;
    const KEY_0_DENIED: u32 = 0b11;

    let (cr4, mut rights): (usize, u32);
    rights = 0;
    // SAFETY: These only read registers, and `rdpkru` exists if CR4 says so.
    unsafe {
        asm!("mov {}, cr4", out(reg) cr4, options(nomem, nostack));
        if cr4 & CR4_PKE != 0 {
            asm!("rdpkru", out("eax") rights, in("ecx") 0, out("edx") _, options(nostack));
        }
    }
    let set = |value: u32| {
        if rights & KEY_0_DENIED != 0 {
            // SAFETY: PKRU exists, and the user's value is back before the user runs.
            unsafe { asm!("wrpkru", in("eax") value, in("ecx") 0, in("edx") 0, options(nostack)) }
        }
    };
    set(rights & !KEY_0_DENIED);
    let result = work();
    set(rights);
    result
}

#[inline(always)]
fn bits<W: Word>(word: W) -> u64 {
    // SAFETY: A word is an integer or a pointer of one of these sizes.
    unsafe {
        match size_of::<W>() {
            1 => transmute_copy::<W, u8>(&word).into(),
            2 => transmute_copy::<W, u16>(&word).into(),
            4 => transmute_copy::<W, u32>(&word).into(),
            _ => transmute_copy(&word),
        }
    }
}

/// # Safety
///
/// With AC set, `bytes` can be read at `from` and written at `to`, and the two do not overlap.
#[inline(always)]
unsafe fn copy(to: usize, from: usize, bytes: usize) {
    // SAFETY: It touches only those two ranges, with AC set.
    unsafe {
        gated!("rep movsb", inout("rdi") to => _, inout("rsi") from => _, inout("rcx") bytes => _)
    }
}

/// Copies into protected memory.
///
/// # Safety
///
/// The `bytes` at `to` are protected, and are the caller's to write. Those at `from` are other
/// ones, which the kernel could read without the gate.
#[inline(always)]
pub(crate) unsafe fn write(to: Address, from: *const u8, bytes: usize) {
    // SAFETY: The writable mapping has the same bytes, and AC opens it.
    unsafe { copy(to.plus(TO_WRITABLE).0, from as usize, bytes) }
}

/// Copies out of protected memory.
///
/// # Safety
///
/// The `bytes` at `from` are protected, and are the caller's to read. The kernel could write
/// those at `to` without the gate.
pub(crate) unsafe fn read(to: *mut u8, from: Address, bytes: usize) {
    // SAFETY: The writable mapping has the same bytes, even hidden ones, and AC opens it.
    unsafe { copy(to as usize, from.plus(TO_WRITABLE).0, bytes) }
}

/// # Safety
///
/// The `bytes` at `to` are protected, and are the caller's to write.
pub(crate) unsafe fn zero(to: Address, bytes: usize) {
    let to = to.plus(TO_WRITABLE).0;
    // SAFETY: The writable mapping has the same bytes, and AC opens it.
    unsafe { gated!("rep stosb", inout("rdi") to => _, in("al") 0u8, inout("rcx") bytes => _) }
}

/// Reads one byte, which may be hidden.
///
/// # Safety
///
/// It is in protected memory.
#[inline(always)]
pub(crate) unsafe fn read_byte(from: Address) -> u8 {
    let byte;
    // SAFETY: The writable mapping has the same byte, and AC opens it.
    unsafe { gated!("mov {0}, [{1}]", out(reg_byte) byte, in(reg) from.plus(TO_WRITABLE).0) };
    byte
}

/// A compiler barrier, and a store with release ordering.
///
/// # Safety
///
/// `cell` is in protected memory.
#[inline(always)]
pub(crate) unsafe fn store<W: Word>(cell: &W::Atomic, value: W) {
    // SAFETY: The writable mapping has the same word, which as an atomic anyone may write.
    unsafe {
        gated_word!(
            W,
            ptr::from_ref(cell),
            bits(value),
            [
                "mov [{place} + {shift}], {value:l}",
                "mov [{place} + {shift}], {value:x}",
                "mov [{place} + {shift}], {value:e}",
                "mov [{place} + {shift}], {value}"
            ]
        )
    }
}

/// Writes `new` if `cell` holds `old`, and says whether it did. It is a full barrier.
///
/// # Safety
///
/// `cell` is in protected memory.
#[inline(always)]
pub(crate) unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
    let mut seen = bits(old);
    // SAFETY: The writable mapping has the same word, which as an atomic anyone may write.
    unsafe {
        gated_word!(W, ptr::from_ref(cell), bits(new), [
            "lock cmpxchg [{place} + {shift}], {value:l}",
            "lock cmpxchg [{place} + {shift}], {value:x}",
            "lock cmpxchg [{place} + {shift}], {value:e}",
            "lock cmpxchg [{place} + {shift}], {value}"
        ], inout("rax") seen)
    }
    seen == bits(old)
}

/// Moves `value` to `place`. `rep movsb` is slow to start, so the small values of the fast paths
/// go through registers.
///
/// # Safety
///
/// The bytes of a `T` at `place` are protected, and are the caller's to write.
#[inline(always)]
pub(crate) unsafe fn write_value<T>(place: NonNull<T>, value: T) {
    let value = ManuallyDrop::new(value);
    let (to, from) = (Address(place.as_ptr() as usize), ptr::from_ref(&value));
    // SAFETY: Each arm copies exactly the bytes of `value`, which is not used again, to the same
    // place in the writable mapping. Padding is passed as what it is, uninitialised.
    unsafe {
        let word = |index| from.cast::<MaybeUninit<u64>>().add(index).read_unaligned();
        let writable = to.plus(TO_WRITABLE).0;
        match size_of::<T>() {
            1 => {
                let byte = from.cast::<MaybeUninit<u8>>().read();
                gated!("mov [{0}], {1}", in(reg) writable, in(reg_byte) byte)
            }
            2 => {
                let half = from.cast::<MaybeUninit<u16>>().read_unaligned();
                gated!("mov [{0}], {1:x}", in(reg) writable, in(reg) half)
            }
            8 => gated!("mov [{0}], {1}", in(reg) writable, in(reg) word(0)),
            16 => {
                gated!("mov [{0}], {1}; mov [{0} + 8], {2}", in(reg) writable, in(reg) word(0), in(reg) word(1))
            }
            bytes => write(to, from.cast(), bytes),
        }
    }
}
