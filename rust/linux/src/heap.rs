// SPDX-License-Identifier: GPL-2.0

//! The kernel's heap, and the choice of another where `ksmap` has made one.

use crate::glue::{gfp_t, ironheap_machine};
use crate::platform::Linux;
use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use ironheap_base::{Address, Name};
use ironheap_slab::{Heap, HeapSpec};

/// What is fixed before the allocator starts.
pub(crate) struct Machine {
    pub(crate) direct_map: Address,
    /// Takes an offset from the direct map to the same frame's offset in it.
    pub(crate) alias_mask: usize,
    pub(crate) cpus: usize,
    pub(crate) nodes: usize,
}

/// A value that is written while one CPU runs, and that is read-only once booted.
pub(crate) struct SetAtBoot<T>(UnsafeCell<MaybeUninit<T>>);

// SAFETY: It is written before anything reads it, and only shared afterwards.
unsafe impl<T: Sync> Sync for SetAtBoot<T> {}

impl<T> SetAtBoot<T> {
    pub(crate) const fn unset() -> Self {
        Self(UnsafeCell::new(MaybeUninit::zeroed()))
    }

    /// # Safety
    ///
    /// Nothing has read the value, and nothing does during the call.
    pub(crate) unsafe fn set(&self, value: T) {
        // SAFETY: The caller has the only access.
        unsafe { self.0.get().write(MaybeUninit::new(value)) }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> &T {
        // SAFETY: Only the entry points lead here, and C calls none before the one that sets the
        // values that it reads.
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

#[cfg(any(CONFIG_IRONHEAP_RERAND, CONFIG_IRONHEAP_TEMPORAL))]
#[inline(always)]
pub(crate) fn in_direct_map(frame: ironheap_base::Frame) -> Address {
    (machine().direct_map).plus(frame.0 << ironheap_base::PAGE_SHIFT)
}

#[inline(always)]
pub(crate) fn heap() -> &'static Heap<Linux> {
    HEAP.get()
}

/// Evaluates `$body` with the heap that serves `kmalloc`, whose type depends on the mode.
macro_rules! with_heap {
    (|$heap:ident| $body:expr) => {
        match () {
            #[cfg(CONFIG_IRONHEAP_KSMAP)]
            () if $crate::ksmap::all_guarded() => {
                let $heap = $crate::ksmap::guarded_heap();
                $body
            }
            () => {
                let $heap = $crate::heap::heap();
                $body
            }
        }
    };
}

/// Evaluates `$body` with the heap that `$address` would be in.
macro_rules! with_heap_at {
    ($address:expr, |$heap:ident| $body:expr) => {
        match () {
            #[cfg(CONFIG_IRONHEAP_KSMAP)]
            () if $crate::ksmap::is_protected_at($address) => {
                let $heap = $crate::ksmap::protected_heap();
                $body
            }
            () => $crate::heap::with_heap!(|$heap| $body),
        }
    };
}

/// Evaluates `$body` with the cache that `$owner` stands for, and its heap.
#[cfg(CONFIG_IRONHEAP_KSMAP)]
macro_rules! with_cache {
    ($owner:expr, |$heap:pat_param, $cache:ident| $body:expr) => {
        match $crate::ksmap::resolve($owner) {
            $crate::ksmap::Resolved::Plain($heap, $cache) => $body,
            $crate::ksmap::Resolved::Guarded($heap, $cache) => $body,
            $crate::ksmap::Resolved::Protected($heap, $cache) => $body,
        }
    };
}

#[cfg(not(CONFIG_IRONHEAP_KSMAP))]
macro_rules! with_cache {
    ($owner:expr, |$heap:pat_param, $cache:ident| $body:expr) => {{
        let ($heap, $cache) = ($crate::heap::heap(), $owner.plain_cache());
        $body
    }};
}

pub(crate) use {with_cache, with_heap, with_heap_at};

pub(crate) fn spec_for(machine: &ironheap_machine) -> HeapSpec {
    HeapSpec {
        frames: machine.frames as usize,
        max_slab_order: machine.max_slab_order as u8,
        large_name: Name::new(b"kmalloc-large"),
        scan_large: machine.scan_large,
    }
}

/// Makes the heap, and says whether there was memory for it.
///
/// # Safety
///
/// It is called once, while one CPU runs, before any other entry point that uses the heap. If it
/// fails, none is called.
#[no_mangle]
unsafe extern "C" fn ironheap_start(machine: &ironheap_machine, gfp: gfp_t) -> bool {
    let spec = spec_for(machine);
    // SAFETY: Nothing has run yet. No other heap has this platform, so every cache is its own.
    unsafe {
        MACHINE.set(Machine {
            direct_map: Address(machine.direct_map as usize),
            alias_mask: machine.alias_mask as usize,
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
