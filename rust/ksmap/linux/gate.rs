// SPDX-License-Identifier: GPL-2.0

//! The gate as a [`Store`], and what a lock in protected memory needs.

use crate::map::contains;
use crate::mode::protects_all;
use crate::window::Window;
use crate::{arch, glue};
use core::ffi::c_ulong;
use core::mem::{transmute_copy, ManuallyDrop};
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering;
use ironheap_base::{Address, Cell, PlainStore, Store, Word, WritesAnywhere};
use ironheap_ksmap::{BulkStore, ByteStore, Interrupts};

/// The methods of [`Store`] that write one place.
macro_rules! single_writes {
    ($is_smap:literal) => {
        #[inline(always)]
        unsafe fn store<W: Word>(cell: &W::Atomic, value: W, _order: Ordering) {
            // SAFETY: A cell in this store is in protected memory.
            unsafe { arch::store::<W, $is_smap>(cell, value) }
        }

        #[inline(always)]
        unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
            // SAFETY: A cell in this store is in protected memory.
            unsafe { arch::compare_and_swap::<W, $is_smap>(cell, old, new) }
        }

        #[inline(always)]
        unsafe fn initialize<T>(place: NonNull<T>, value: T) {
            // SAFETY: The place is in protected memory, fits a `T`, and is used by nobody else.
            unsafe { arch::write_value::<T, $is_smap>(place, value) }
        }
    };
}

/// The store that is protected memory. It reaches nothing else, so it is not [`WritesAnywhere`],
/// and safe code can make no cell or lock for it.
pub struct Gate;

// SAFETY: Both mappings have the same memory, and each function orders it at least as asked. With
// interrupts off only an NMI can come, and none allocates.
unsafe impl Store for Gate {
    single_writes!(false);

    #[inline(always)]
    fn is_gated() -> bool {
        true
    }

    #[inline(always)]
    fn batch<R>(work: impl FnOnce() -> R) -> R {
        let _window = Window::open();
        work()
    }

    #[inline(always)]
    fn uninterrupted<R>(work: impl FnOnce() -> R) -> R {
        arch::without_interrupts(work)
    }

    #[inline(always)]
    fn pop_and_mark(len: &Cell<u32, Self>, mark: &Cell<u16, Self>, state: u16) {
        // SAFETY: A cell of this store is an atomic in protected memory when it is written.
        unsafe { arch::pop_and_mark(ptr::from_ref(len).cast(), ptr::from_ref(mark).cast(), state) }
    }

    #[inline(always)]
    unsafe fn swap_and_push<T>(
        mark: &Cell<u16, Self>,
        swap: [u16; 2],
        len: &Cell<u32, Self>,
        top: NonNull<T>,
        value: ManuallyDrop<T>,
    ) -> bool {
        let (mark, len) = (ptr::from_ref(mark).cast(), ptr::from_ref(len).cast());
        let top = Address(top.as_ptr() as usize);
        // SAFETY: The cells are atomics in protected memory, and `top` is an unused place there
        // for a `T`, which is two words.
        unsafe { arch::swap_and_push(mark, swap, len, top, transmute_copy(&value)) }
    }
}

/// The same store for entry code. Its cells exist only if the gate is SMAP.
pub(crate) struct SmapGate;

// SAFETY: It is `Gate` where that is SMAP.
unsafe impl Store for SmapGate {
    single_writes!(true);
}

impl BulkStore for SmapGate {
    #[inline(always)]
    fn set_all<const N: usize>(cells: &[Cell<usize, Self>; N], values: [usize; N]) {
        // SAFETY: A cell of this store is in protected memory when it is written. It is one atomic
        // word, which anyone may set to any value, and the assembly is such a write of each.
        unsafe { arch::write_value::<_, true>(NonNull::from(cells).cast(), values) }
    }
}

/// Writes protected memory through the gate, and anything else directly.
///
/// `ONLY_UNDER_ALL` is for state that lies in ordinary memory in the other modes. Its pointers can
/// be overwritten then, and must not aim the gate.
pub struct GateOrPlain<const ONLY_UNDER_ALL: bool = false>;

impl<const ONLY_UNDER_ALL: bool> GateOrPlain<ONLY_UNDER_ALL> {
    #[inline(always)]
    fn needs_gate<T>(place: *const T) -> bool {
        contains(Address(place as usize)) && (!ONLY_UNDER_ALL || protects_all())
    }
}

// SAFETY: Each address goes to the store that it is in.
unsafe impl<const ONLY_UNDER_ALL: bool> Store for GateOrPlain<ONLY_UNDER_ALL> {
    #[inline(always)]
    unsafe fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        if Self::needs_gate(cell) {
            // SAFETY: The cell is in protected memory.
            unsafe { Gate::store::<W>(cell, value, order) }
        } else {
            W::store(cell, value, order)
        }
    }

    #[inline(always)]
    unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        if Self::needs_gate(cell) {
            // SAFETY: The cell is in protected memory.
            unsafe { Gate::compare_and_swap::<W>(cell, old, new) }
        } else {
            W::compare_and_swap(cell, old, new)
        }
    }

    #[inline(always)]
    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        // SAFETY: The place fits a `T`, is used by nobody else, and is in the store that is chosen.
        unsafe {
            if Self::needs_gate(place.as_ptr()) {
                Gate::initialize(place, value)
            } else {
                PlainStore::initialize(place, value)
            }
        }
    }
}

// SAFETY: What ordinary code can write is not protected, and is written directly.
unsafe impl<const ONLY_UNDER_ALL: bool> WritesAnywhere for GateOrPlain<ONLY_UNDER_ALL> {}

/// Only a pool makes mappings of bytes for this store, and all are of protected memory.
impl ByteStore for GateOrPlain {
    #[inline]
    unsafe fn peek(place: Address) -> u8 {
        // SAFETY: The byte is in a pool's block, which is protected.
        unsafe { arch::read_byte(place) }
    }

    #[inline]
    unsafe fn poke(place: Address, byte: u8) {
        // SAFETY: The byte is in a pool's block, which is protected and is not at address zero.
        unsafe { Gate::initialize(NonNull::new_unchecked(place.0 as *mut u8), byte) }
    }
}

/// `local_irq_save()` and `local_irq_restore()` around a lock, whose writes all share one window.
///
/// `ONLY_UNDER_ALL` is as for [`GateOrPlain`].
pub struct LocalIrq<const ONLY_UNDER_ALL: bool = false>;

// SAFETY: With interrupts off only an NMI can come, and none allocates.
unsafe impl<const ONLY_UNDER_ALL: bool> Interrupts for LocalIrq<ONLY_UNDER_ALL> {
    type Saved = (c_ulong, c_ulong);

    #[inline(always)]
    fn disable() -> Self::Saved {
        // SAFETY: It can be called in any context.
        let flags = unsafe { glue::ironheap_ksmap_irq_save() };
        let window = match !ONLY_UNDER_ALL || protects_all() {
            true => Window::open(),
            false => Window::none(),
        };
        (flags, window.into_raw())
    }

    #[inline(always)]
    unsafe fn restore((flags, window): Self::Saved) {
        // SAFETY: Both are from `disable`, whose caller is done.
        unsafe {
            drop(Window::from_raw(window));
            glue::ironheap_ksmap_irq_restore(flags)
        }
    }
}
