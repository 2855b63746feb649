// SPDX-License-Identifier: GPL-2.0

//! The gate: the only code that sets AC in order to reach the domain.
//!
//! A window is `stac`, one instruction and `clac`, in one block of assembly. No code can run in it,
//! so it cannot be left open, nested or slept in.
//!
//! The alias is made of user pages, so protection keys apply to it, and the kernel runs with the
//! user's PKRU. If that denies key 0 the window faults, and is tried again with the key open.

use super::{contains, TO_ALIAS};
use core::arch::asm;
use core::mem::{size_of, transmute_copy, ManuallyDrop, MaybeUninit};
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering;
use ironheap_base::{Address, PlainStore, Store, Word};
use ironheap_ksmap::Peek;

/// Runs `$instruction` with `rdi` at `$to`, and says whether it completed.
macro_rules! window {
    ($instruction:literal, $to:expr $(, $($operands:tt)*)?) => {{
        let mut rdi: usize = $to;
        asm!(
            "stac",
            "2:",
            $instruction,
            "3:",
            "clac",
            // After a fault, go on at 3 with a zero in rdi. `entry.c` asserts the number.
            ".pushsection __ex_table, \"a\"",
            ".balign 4",
            ".long 2b - ., 3b - ., 0x711",
            ".popsection",
            $($($operands)*,)?
            inout("rdi") rdi,
            options(nostack),
        );
        rdi != 0
    }};
}

/// Runs `work` with PKRU allowing key 0. A context switch meanwhile carries PKRU along.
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

#[cold]
#[inline(never)]
fn again<R>(window: impl FnOnce() -> R) -> R {
    with_key_open(window)
}

#[inline(always)]
fn alias<T>(place: *const T) -> usize {
    place as usize | TO_ALIAS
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
/// `to` is the alias of a `W` that the caller may write.
#[inline(always)]
unsafe fn try_store<W: Word>(to: usize, value: W) -> bool {
    let value = bits(value);
    // SAFETY: The caller vouches for `to`. An x86 store has release ordering.
    unsafe {
        match size_of::<W>() {
            1 => window!("mov byte ptr [rdi], {0:l}", to, in(reg) value),
            2 => window!("mov word ptr [rdi], {0:x}", to, in(reg) value),
            4 => window!("mov dword ptr [rdi], {0:e}", to, in(reg) value),
            _ => window!("mov qword ptr [rdi], {0}", to, in(reg) value),
        }
    }
}

/// Says whether it swapped, unless the window faulted.
///
/// # Safety
///
/// As for [`try_store`].
#[inline(always)]
unsafe fn try_swap<W: Word>(to: usize, old: W, new: W) -> Option<bool> {
    let (mut seen, new) = (bits(old), bits(new));
    // SAFETY: The caller vouches for `to`.
    let completed = unsafe {
        match size_of::<W>() {
            1 => window!("lock cmpxchg [rdi], {0:l}", to, in(reg) new, inout("rax") seen),
            2 => window!("lock cmpxchg [rdi], {0:x}", to, in(reg) new, inout("rax") seen),
            4 => window!("lock cmpxchg [rdi], {0:e}", to, in(reg) new, inout("rax") seen),
            _ => window!("lock cmpxchg [rdi], {0}", to, in(reg) new, inout("rax") seen),
        }
    };
    completed.then_some(seen == bits(old))
}

/// # Safety
///
/// With AC set, `bytes` can be read at `from` and written at `to`, and the two do not overlap.
#[inline(always)]
unsafe fn try_copy(to: usize, from: usize, bytes: usize) -> bool {
    // SAFETY: The caller vouches for both.
    unsafe { window!("rep movsb", to, inout("rsi") from => _, inout("rcx") bytes => _) }
}

/// Copies into the domain.
///
/// # Safety
///
/// The `bytes` at `to` are in the view and are the caller's to write. Those at `from` are other
/// ones, which the kernel could read without the gate.
pub(super) unsafe fn write(to: Address, from: *const u8, bytes: usize) {
    // SAFETY: The caller vouches for both.
    let window = move || unsafe { try_copy(to.0 | TO_ALIAS, from as usize, bytes) };
    let _ = window() || again(window);
}

/// Copies out of the domain.
///
/// # Safety
///
/// The `bytes` at `from` are in the view and are the caller's to read. The kernel could write
/// those at `to` without the gate.
pub(super) unsafe fn read(to: *mut u8, from: Address, bytes: usize) {
    // SAFETY: The caller vouches for both.
    let window = move || unsafe { try_copy(to as usize, from.0 | TO_ALIAS, bytes) };
    let _ = window() || again(window);
}

/// # Safety
///
/// The `bytes` at `to` are in the view and are the caller's to write.
pub(super) unsafe fn zero(to: Address, bytes: usize) {
    let to = to.0 | TO_ALIAS;
    // SAFETY: The caller vouches for it.
    let window = move || unsafe { window!("rep stosb", to, in("al") 0u8, inout("rcx") bytes => _) };
    let _ = window() || again(window);
}

/// Writes the domain through the gate, and anything else directly.
pub(crate) struct Gate;

// SAFETY: The alias maps the same memory as the view, and each window is a compiler barrier.
unsafe impl Store for Gate {
    #[inline(always)]
    fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        if !contains(Address(ptr::from_ref(cell) as usize)) {
            return PlainStore::store::<W>(cell, value, order);
        }
        let to = alias(cell);
        // SAFETY: A cell may be written by whoever has a reference to it.
        let window = move || unsafe { try_store(to, value) };
        let _ = window() || again(window);
    }

    #[inline(always)]
    fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        if !contains(Address(ptr::from_ref(cell) as usize)) {
            return PlainStore::compare_and_swap::<W>(cell, old, new);
        }
        let to = alias(cell);
        // SAFETY: As above.
        let window = move || unsafe { try_swap(to, old, new) };
        window().or_else(|| again(window)) == Some(true)
    }

    #[inline(always)]
    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        if !contains(Address(place.as_ptr() as usize)) {
            // SAFETY: The caller vouches for `place`.
            return unsafe { PlainStore::initialize(place, value) };
        }
        let value = ManuallyDrop::new(value);
        let (to, from) = (alias(place.as_ptr()), ptr::from_ref(&value));
        // SAFETY: The caller vouches for `place`, and the value is moved there.
        let window = move || unsafe { try_move(to, from) };
        let _ = window() || again(window);
    }
}

/// `rep movsb` is slow to start, so the small values of the fast paths go through registers.
///
/// # Safety
///
/// `to` is the alias of room for a `T` that the caller may write, and `from` holds one.
#[inline(always)]
unsafe fn try_move<T>(to: usize, from: *const T) -> bool {
    // SAFETY: The caller vouches for both. Padding is passed as what it is, uninitialised.
    unsafe {
        let word = |index| from.cast::<MaybeUninit<u64>>().add(index).read_unaligned();
        match size_of::<T>() {
            1 => {
                let byte = from.cast::<MaybeUninit<u8>>().read();
                window!("mov [rdi], {0}", to, in(reg_byte) byte)
            }
            2 => {
                let half = from.cast::<MaybeUninit<u16>>().read_unaligned();
                window!("mov [rdi], {0:x}", to, in(reg) half)
            }
            8 => window!("mov [rdi], {0}", to, in(reg) word(0)),
            16 => {
                window!("mov [rdi], {0}; mov [rdi + 8], {1}", to, in(reg) word(0), in(reg) word(1))
            }
            bytes => try_copy(to, from as usize, bytes),
        }
    }
}

// SAFETY: It reads the alias, which is where the store writes.
unsafe impl Peek for Gate {
    unsafe fn peek(place: NonNull<u8>) -> u8 {
        let from = alias(place.as_ptr());
        let window = move || {
            let byte: u8;
            // SAFETY: The caller vouches for `place`.
            unsafe { window!("mov {0}, [rdi]", from, out(reg_byte) byte) }.then_some(byte)
        };
        window().or_else(|| again(window)).unwrap_or(0)
    }
}

/// The gate for entry code, which must neither fault nor make a call. It is only for what lies in
/// the domain, and only under [`with_key_open`].
pub(super) struct EntryGate;

// SAFETY: As for `Gate`, given how it is used.
unsafe impl Store for EntryGate {
    #[inline(always)]
    fn store<W: Word>(cell: &W::Atomic, value: W, _order: Ordering) {
        // SAFETY: A cell may be written by whoever has a reference to it.
        unsafe { try_store(alias(cell), value) };
    }

    #[inline(always)]
    fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        // SAFETY: As above.
        unsafe { try_swap(alias(cell), old, new) == Some(true) }
    }

    #[inline(always)]
    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        let value = ManuallyDrop::new(value);
        // SAFETY: The caller vouches for `place`, and the value is moved there.
        unsafe { try_move(alias(place.as_ptr()), ptr::from_ref(&value)) };
    }
}
