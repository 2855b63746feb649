// SPDX-License-Identifier: GPL-2.0

//! The gate: the only code that sets AC in order to reach the domain.
//!
//! A window is `stac`, one access and `clac`, in one block of assembly. No other code can run in
//! it, so it cannot be left open, nested or slept in.
//!
//! The alias is made of user pages, so protection keys apply to it, and the kernel runs with the
//! user's PKRU. If that denies key 0 the window faults, and is done again with the key open.

use super::{contains, TO_ALIAS};
use core::arch::asm;
use core::mem::{size_of, transmute_copy, ManuallyDrop, MaybeUninit};
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering;
use ironheap_base::{Address, PlainStore, Store, Word};
use ironheap_ksmap::Peek;

/// Runs `$access` with AC set. The calls, in `key.S`, keep every register, so that a window costs
/// its caller none.
macro_rules! window {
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

/// A window for a `$word` at `[{place} + {alias}]`, with `{value}` of the same size.
macro_rules! sized_window {
    ($word:ty, $place:expr, $value:expr, [$byte:literal, $half:literal, $long:literal, $quad:literal] $($operands:tt)*) => {{
        let (place, value) = ($place, $value);
        match size_of::<$word>() {
            1 => window!($byte, place = in(reg) place, alias = in(reg) TO_ALIAS, value = in(reg) value $($operands)*),
            2 => window!($half, place = in(reg) place, alias = in(reg) TO_ALIAS, value = in(reg) value $($operands)*),
            4 => window!($long, place = in(reg) place, alias = in(reg) TO_ALIAS, value = in(reg) value $($operands)*),
            _ => window!($quad, place = in(reg) place, alias = in(reg) TO_ALIAS, value = in(reg) value $($operands)*),
        }
    }};
}

/// Runs `work` with PKRU allowing key 0, for entry code, where a window must not fault.
#[inline(always)]
pub(super) fn with_key_open<R>(work: impl FnOnce() -> R) -> R {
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
    // SAFETY: The caller vouches for both.
    unsafe {
        window!("rep movsb", inout("rdi") to => _, inout("rsi") from => _, inout("rcx") bytes => _)
    }
}

/// Copies into the domain.
///
/// # Safety
///
/// The `bytes` at `to` are in the view and are the caller's to write. Those at `from` are other
/// ones, which the kernel could read without the gate.
#[inline(always)]
pub(super) unsafe fn write(to: Address, from: *const u8, bytes: usize) {
    // SAFETY: The caller vouches for both.
    unsafe { copy(to.plus(TO_ALIAS).0, from as usize, bytes) }
}

/// Copies out of the domain.
///
/// # Safety
///
/// The `bytes` at `from` are in the view and are the caller's to read. The kernel could write
/// those at `to` without the gate.
pub(super) unsafe fn read(to: *mut u8, from: Address, bytes: usize) {
    // SAFETY: The caller vouches for both.
    unsafe { copy(to as usize, from.plus(TO_ALIAS).0, bytes) }
}

/// # Safety
///
/// The `bytes` at `to` are in the view and are the caller's to write.
pub(super) unsafe fn zero(to: Address, bytes: usize) {
    let to = to.plus(TO_ALIAS).0;
    // SAFETY: The caller vouches for it.
    unsafe { window!("rep stosb", inout("rdi") to => _, in("al") 0u8, inout("rcx") bytes => _) }
}

/// The store that is the domain. A cell of it is moved there before it is written.
pub(crate) struct Gate;

// SAFETY: The alias maps the same memory as the view. Each window is a compiler barrier, and an
// x86 store has release ordering.
unsafe impl Store for Gate {
    #[inline(always)]
    fn store<W: Word>(cell: &W::Atomic, value: W, _order: Ordering) {
        // SAFETY: A cell may be written by whoever has a reference to it.
        unsafe {
            sized_window!(
                W,
                ptr::from_ref(cell),
                bits(value),
                [
                    "mov [{place} + {alias}], {value:l}",
                    "mov [{place} + {alias}], {value:x}",
                    "mov [{place} + {alias}], {value:e}",
                    "mov [{place} + {alias}], {value}"
                ]
            )
        }
    }

    #[inline(always)]
    fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        let mut seen = bits(old);
        // SAFETY: As above.
        unsafe {
            sized_window!(W, ptr::from_ref(cell), bits(new), [
                "lock cmpxchg [{place} + {alias}], {value:l}",
                "lock cmpxchg [{place} + {alias}], {value:x}",
                "lock cmpxchg [{place} + {alias}], {value:e}",
                "lock cmpxchg [{place} + {alias}], {value}"
            ], inout("rax") seen)
        }
        seen == bits(old)
    }

    /// `rep movsb` is slow to start, so the small values of the fast paths go through registers.
    #[inline(always)]
    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        let value = ManuallyDrop::new(value);
        let (to, from) = (Address(place.as_ptr() as usize), ptr::from_ref(&value));
        // SAFETY: The caller vouches for `place`, and the value is moved there. Padding is passed
        // as what it is, uninitialised.
        unsafe {
            let word = |index| from.cast::<MaybeUninit<u64>>().add(index).read_unaligned();
            let to_alias = to.plus(TO_ALIAS).0;
            match size_of::<T>() {
                1 => {
                    let byte = from.cast::<MaybeUninit<u8>>().read();
                    window!("mov [{0}], {1}", in(reg) to_alias, in(reg_byte) byte)
                }
                2 => {
                    let half = from.cast::<MaybeUninit<u16>>().read_unaligned();
                    window!("mov [{0}], {1:x}", in(reg) to_alias, in(reg) half)
                }
                8 => window!("mov [{0}], {1}", in(reg) to_alias, in(reg) word(0)),
                16 => {
                    window!("mov [{0}], {1}; mov [{0} + 8], {2}", in(reg) to_alias, in(reg) word(0), in(reg) word(1))
                }
                bytes => write(to, from.cast(), bytes),
            }
        }
    }
}

/// Writes the domain through the gate, and anything else directly.
///
/// `ONLY_UNDER_ALL` is for state that lies in ordinary memory in the other modes. Its pointers can
/// be overwritten then, and must not aim the gate.
pub(crate) struct Anywhere<const ONLY_UNDER_ALL: bool = false>;

impl<const ONLY_UNDER_ALL: bool> Anywhere<ONLY_UNDER_ALL> {
    #[inline(always)]
    fn is_gated<T>(place: *const T) -> bool {
        contains(Address(place as usize)) && (!ONLY_UNDER_ALL || super::all_guarded())
    }
}

// SAFETY: Each address that may be written goes to the store that it is in.
unsafe impl<const ONLY_UNDER_ALL: bool> Store for Anywhere<ONLY_UNDER_ALL> {
    #[inline(always)]
    fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        if Self::is_gated(cell) {
            Gate::store::<W>(cell, value, order)
        } else {
            PlainStore::store::<W>(cell, value, order)
        }
    }

    #[inline(always)]
    fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        if Self::is_gated(cell) {
            Gate::compare_and_swap::<W>(cell, old, new)
        } else {
            PlainStore::compare_and_swap::<W>(cell, old, new)
        }
    }

    #[inline(always)]
    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        // SAFETY: The caller vouches for `place`.
        unsafe {
            if Self::is_gated(place.as_ptr()) {
                Gate::initialize(place, value)
            } else {
                PlainStore::initialize(place, value)
            }
        }
    }
}

// SAFETY: A buddy's trees are in the domain, and this reads the alias, where they are written.
unsafe impl Peek for Anywhere {
    unsafe fn peek(place: NonNull<u8>) -> u8 {
        let (from, byte) = (Address(place.as_ptr() as usize).plus(TO_ALIAS).0, &mut 0u8);
        // SAFETY: The caller vouches for `place`.
        unsafe { window!("mov {0}, [{1}]", out(reg_byte) *byte, in(reg) from) };
        *byte
    }
}
