// SPDX-License-Identifier: GPL-2.0

//! All of the layer's assembly: the only code that reaches the writable mapping.
//!
//! Under SMAP, an opening of the gate is `stac`, a few accesses and `clac`, in one block of
//! assembly. No other code can run in it, so it cannot be left open, nested or slept in. xtask's
//! check of the built kernel knows it by that shape, in a function with `ironheap` in its symbol.
//! The mapping has user pages then, so protection keys apply to it, and the kernel runs with the
//! user's PKRU. If that denies key 0 the access faults, and is done again with the key open.
//!
//! Under the other gates, the same accesses are made in a [`Window`].
//!
//! Each function takes addresses in the read-only mapping. `IS_SMAP` is for entry code, which runs
//! only under that gate and may call nothing that another needs.

use crate::map::TO_WRITABLE;
use crate::mode::uses_smap;
use crate::window::Window;
use core::arch::asm;
use core::mem::{size_of, transmute_copy, ManuallyDrop, MaybeUninit};
use core::ptr::{self, NonNull};
use ironheap_base::{Address, Word};

/// A long copy or fill lets interrupts in after so many bytes.
const BYTES_IN_A_WINDOW: usize = 16 * 1024;

/// Runs `$access` with AC set. The calls, in `key.S`, keep every register, so that the gate costs
/// its caller none.
macro_rules! with_ac {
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

/// Runs `$access` with the gate open. Its first instruction is the first to reach through it.
macro_rules! gated {
    ($is_smap:expr, $access:literal, $($operands:tt)*) => {
        if $is_smap || uses_smap() {
            with_ac!($access, $($operands)*)
        } else {
            let _window = Window::open();
            asm!($access, $($operands)*)
        }
    };
}

/// A gated access to a `$word` at `[{place} + {shift}]`, with `{value}` of the same size.
macro_rules! gated_word {
    ($is_smap:expr, $word:ty, $place:expr, $value:expr, [$byte:literal, $half:literal, $long:literal, $quad:literal] $($operands:tt)*) => {{
        let (place, value) = ($place, $value);
        match size_of::<$word>() {
            1 => gated!($is_smap, $byte, place = in(reg) place, shift = in(reg) TO_WRITABLE, value = in(reg) value $($operands)*),
            2 => gated!($is_smap, $half, place = in(reg) place, shift = in(reg) TO_WRITABLE, value = in(reg) value $($operands)*),
            4 => gated!($is_smap, $long, place = in(reg) place, shift = in(reg) TO_WRITABLE, value = in(reg) value $($operands)*),
            _ => gated!($is_smap, $quad, place = in(reg) place, shift = in(reg) TO_WRITABLE, value = in(reg) value $($operands)*),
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

/// Runs `work` with interrupts off, unknown to lockdep, which it must not enter.
#[inline(always)]
pub(crate) fn without_interrupts<R>(work: impl FnOnce() -> R) -> R {
    const INTERRUPTS_ON: usize = 1 << 9;

    let flags: usize;
    // SAFETY: They are back on below. The layer is off on Xen PV, where this would not do.
    unsafe { asm!("pushfq", "pop {}", "cli", out(reg) flags) };
    let result = work();
    if flags & INTERRUPTS_ON != 0 {
        // SAFETY: They were on before.
        unsafe { asm!("sti", options(nostack)) };
    }
    result
}

/// # Safety
///
/// With the gate open, `bytes` can be read at `from` and written at `to`, and the two do not overlap.
#[inline(always)]
unsafe fn copy<const IS_SMAP: bool>(to: usize, from: usize, bytes: usize) {
    // SAFETY: It touches only those two ranges, with the gate open.
    unsafe {
        gated!(IS_SMAP, "rep movsb", inout("rdi") to => _, inout("rsi") from => _, inout("rcx") bytes => _)
    }
}

/// Shows `work` the offset and the size of each piece of `bytes`.
#[inline(always)]
fn in_pieces(bytes: usize, mut work: impl FnMut(usize, usize)) {
    let mut done = 0;
    while done < bytes {
        let piece = (bytes - done).min(BYTES_IN_A_WINDOW);
        work(done, piece);
        done += piece;
    }
}

/// Copies into protected memory. An aligned word is one store, with release ordering.
///
/// # Safety
///
/// The `bytes` at `to` are protected, and are the caller's to write. Those at `from` are other
/// ones, which the kernel could read without the gate.
#[inline]
pub(crate) unsafe fn write(to: Address, from: *const u8, bytes: usize) {
    // SAFETY: Each arm copies just those bytes, to the same place in the writable mapping.
    unsafe {
        let place = NonNull::new_unchecked(to.0 as *mut u8);
        match bytes {
            4 => write_value::<[MaybeUninit<u8>; 4], false>(place.cast(), ptr::read(from.cast())),
            8 => write_value::<[MaybeUninit<u8>; 8], false>(place.cast(), ptr::read(from.cast())),
            _ => in_pieces(bytes, |at, piece| {
                copy::<false>(to.plus(TO_WRITABLE + at).0, from as usize + at, piece)
            }),
        }
    }
}

/// Copies out of protected memory.
///
/// # Safety
///
/// The `bytes` at `from` are protected, and are the caller's to read. The kernel could write
/// those at `to` without the gate.
pub(crate) unsafe fn read(to: *mut u8, from: Address, bytes: usize) {
    // SAFETY: The writable mapping has the same bytes, even hidden ones.
    in_pieces(bytes, |at, piece| unsafe {
        copy::<false>(to as usize + at, from.plus(TO_WRITABLE + at).0, piece)
    })
}

/// # Safety
///
/// The `bytes` at `to` are protected, and are the caller's to write.
pub(crate) unsafe fn zero(to: Address, bytes: usize) {
    // SAFETY: The writable mapping has the same bytes.
    in_pieces(bytes, |at, piece| unsafe {
        let to = to.plus(TO_WRITABLE + at).0;
        gated!(false, "rep stosb", inout("rdi") to => _, in("al") 0u8, inout("rcx") piece => _)
    })
}

/// Reads one byte, which may be hidden.
///
/// # Safety
///
/// It is in protected memory.
#[inline(always)]
pub(crate) unsafe fn read_byte(from: Address) -> u8 {
    let byte;
    // SAFETY: The writable mapping has the same byte.
    unsafe {
        gated!(false, "mov {0}, [{1}]", out(reg_byte) byte, in(reg) from.plus(TO_WRITABLE).0)
    };
    byte
}

/// A compiler barrier, and a store with release ordering.
///
/// # Safety
///
/// `cell` is in protected memory.
#[inline(always)]
pub(crate) unsafe fn store<W: Word, const IS_SMAP: bool>(cell: &W::Atomic, value: W) {
    // SAFETY: The writable mapping has the same word, which as an atomic anyone may write.
    unsafe {
        gated_word!(
            IS_SMAP,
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
pub(crate) unsafe fn compare_and_swap<W: Word, const IS_SMAP: bool>(
    cell: &W::Atomic,
    old: W,
    new: W,
) -> bool {
    let mut seen = bits(old);
    // SAFETY: The writable mapping has the same word, which as an atomic anyone may write.
    unsafe {
        gated_word!(IS_SMAP, W, ptr::from_ref(cell), bits(new), [
            "lock cmpxchg [{place} + {shift}], {value:l}",
            "lock cmpxchg [{place} + {shift}], {value:x}",
            "lock cmpxchg [{place} + {shift}], {value:e}",
            "lock cmpxchg [{place} + {shift}], {value}"
        ], inout("rax") seen)
    }
    seen == bits(old)
}

/// [`ironheap_base::Store::pop_and_mark`]
///
/// # Safety
///
/// Both lead to atomics in protected memory.
#[inline(always)]
pub(crate) unsafe fn pop_and_mark(len: *const u32, mark: *const u16, state: u16) {
    // SAFETY: The writable mapping has the same words, which as atomics anyone may write.
    unsafe {
        gated!(false, "dec dword ptr [{len} + {shift}]; mov [{mark} + {shift}], {state:x}",
            len = in(reg) len, mark = in(reg) mark, state = in(reg) state,
            shift = in(reg) TO_WRITABLE)
    }
}

/// [`ironheap_base::Store::swap_and_push`]. It has no branch, which SMAP's gate may not hold.
///
/// # Safety
///
/// `mark` and `len` lead to atomics in protected memory, and `top` to two unused words there.
#[inline(always)]
pub(crate) unsafe fn swap_and_push(
    mark: *const u16,
    [old, new]: [u16; 2],
    len: *const u32,
    top: Address,
    value: [MaybeUninit<usize>; 2],
) -> bool {
    let mut pushed = u32::from(old);
    // SAFETY: The writable mapping has the same words, which are atomics or unused.
    unsafe {
        gated!(false,
            "lock cmpxchg [{mark} + {shift}], {new:x}; sete al; movzx eax, al
             mov [{top} + {shift}], {first}; mov [{top} + {shift} + 8], {second}
             add [{len} + {shift}], eax",
            mark = in(reg) mark, new = in(reg) new, len = in(reg) len, top = in(reg) top.0,
            first = in(reg) value[0], second = in(reg) value[1], shift = in(reg) TO_WRITABLE,
            inout("eax") pushed)
    }
    pushed != 0
}

/// Moves `value` to `place`. `rep movsb` is slow to start, so the small values of the fast paths
/// go through registers.
///
/// # Safety
///
/// The bytes of a `T` at `place` are protected, and are the caller's to write.
#[inline(always)]
pub(crate) unsafe fn write_value<T, const IS_SMAP: bool>(place: NonNull<T>, value: T) {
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
                gated!(IS_SMAP, "mov [{0}], {1}", in(reg) writable, in(reg_byte) byte)
            }
            2 => {
                let half = from.cast::<MaybeUninit<u16>>().read_unaligned();
                gated!(IS_SMAP, "mov [{0}], {1:x}", in(reg) writable, in(reg) half)
            }
            4 => {
                let long = from.cast::<MaybeUninit<u32>>().read_unaligned();
                gated!(IS_SMAP, "mov [{0}], {1:e}", in(reg) writable, in(reg) long)
            }
            8 => gated!(IS_SMAP, "mov [{0}], {1}", in(reg) writable, in(reg) word(0)),
            16 => {
                gated!(IS_SMAP, "mov [{0}], {1}; mov [{0} + 8], {2}", in(reg) writable, in(reg) word(0), in(reg) word(1))
            }
            bytes => copy::<IS_SMAP>(writable, from as usize, bytes),
        }
    }
}
