// SPDX-License-Identifier: GPL-2.0

//! The kernel's one heap.

use crate::glue::{gfp_t, ironheap_machine};
use crate::platform::Linux;
use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use ironheap_base::{Address, Name};
use ironheap_slab::{Heap, HeapSpec};

/// What is fixed before the allocator starts.
pub(crate) struct Machine {
    pub(crate) direct_map: Address,
    pub(crate) cpus: usize,
    pub(crate) nodes: usize,
}

/// A value that [`ironheap_start`] writes while one CPU runs, and that is read-only once booted.
struct SetAtBoot<T>(UnsafeCell<MaybeUninit<T>>);

// SAFETY: It is written before anything reads it, and only shared afterwards.
unsafe impl<T: Sync> Sync for SetAtBoot<T> {}

impl<T> SetAtBoot<T> {
    const fn unset() -> Self {
        Self(UnsafeCell::new(MaybeUninit::zeroed()))
    }

    /// # Safety
    ///
    /// Nothing has read the value, and nothing does during the call.
    unsafe fn set(&self, value: T) {
        // SAFETY: The caller has the only access.
        unsafe { self.0.get().write(MaybeUninit::new(value)) }
    }

    #[inline(always)]
    fn get(&self) -> &T {
        // SAFETY: Only the entry points lead here, and none but `ironheap_start` runs before the value is
        // set, as there is no cache yet. That sets each before it is read.
        unsafe { (*self.0.get()).assume_init_ref() }
    }
}

#[link_section = ".data..ro_after_init"]
static MACHINE: SetAtBoot<Machine> = SetAtBoot::unset();

#[link_section = ".data..ro_after_init"]
static HEAP: SetAtBoot<Heap<Linux>> = SetAtBoot::unset();

#[inline(always)]
pub(crate) fn machine() -> &'static Machine {
    MACHINE.get()
}

#[inline(always)]
pub(crate) fn heap() -> &'static Heap<Linux> {
    HEAP.get()
}

/// Makes the heap, and says whether there was memory for it.
///
/// # Safety
///
/// It is called once, while one CPU runs, before any other entry point that uses the heap. If it
/// fails, none is called.
#[no_mangle]
unsafe extern "C" fn ironheap_start(machine: &ironheap_machine, gfp: gfp_t) -> bool {
    let spec = HeapSpec {
        frames: machine.frames as usize,
        max_slab_order: machine.max_slab_order as u8,
        large_name: Name::new(b"kmalloc-large"),
    };
    // SAFETY: Nothing has run yet. There is one heap, so every cache is its own.
    unsafe {
        MACHINE.set(Machine {
            direct_map: Address(machine.direct_map as usize),
            cpus: machine.cpus as usize,
            nodes: machine.nodes as usize,
        });
        Heap::new(spec, gfp).map(|heap| HEAP.set(heap)).is_some()
    }
}

/// # Safety
///
/// As for [`Heap::grace_period_ended`].
#[no_mangle]
unsafe extern "C" fn ironheap_grace_period_ended() {
    // SAFETY: The caller vouches for it.
    unsafe { heap().grace_period_ended() }
}
