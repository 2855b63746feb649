// SPDX-License-Identifier: GPL-2.0

//! Moving modules on Linux: the kernel's one mover, and Linux as its machine.

mod boot;
mod load;
mod worker;

use crate::glue;
use crate::heap::machine;
use core::cell::UnsafeCell;
use core::mem::{offset_of, size_of};
use core::ptr;
use ironheap_base::{Address, Frame, PAGE_SHIFT};
use ironheap_rerand::{Counter, Counters, Generation, Machine, Mover, OutOfMemory, Stack, Table};
use ironheap_rerand::{STACKS_PER_CPU, STACK_PAGES};

const _: () = {
    assert!(offset_of!(Generation, base) == glue::IRONHEAP_GENERATION_BASE as usize);
    assert!(offset_of!(Generation, counters) == glue::IRONHEAP_GENERATION_COUNTERS as usize);
    assert!(offset_of!(Stack, state) == glue::IRONHEAP_STACK_STATE as usize);
    assert!(offset_of!(Stack, top) == glue::IRONHEAP_STACK_TOP as usize);
    assert!(Stack::BUSY == 1 << glue::IRONHEAP_STACK_BUSY_BIT);
    assert!(Stack::USED == glue::IRONHEAP_STACK_USED as usize);
    assert!(STACK_PAGES == glue::IRONHEAP_STACK_PAGES as usize);
    assert!(STACKS_PER_CPU == glue::IRONHEAP_STACKS_PER_CPU as usize);
};

/// It is `None` while the layer is off.
struct Shared(UnsafeCell<Option<Mover<Linux>>>);

// SAFETY: Only `with_place` reaches it, under the mover's lock.
unsafe impl Sync for Shared {}

static MOVER: Shared = Shared(UnsafeCell::new(None));

/// It sleeps.
fn with_place<T>(action: impl FnOnce(&mut Option<Mover<Linux>>) -> T) -> T {
    // SAFETY: The lock makes the reference the only one. All callers are in process context.
    unsafe {
        glue::ironheap_lock_mover();
        let result = action(&mut *MOVER.0.get());
        glue::ironheap_unlock_mover();
        result
    }
}

/// Does nothing while the layer is off.
fn with_mover<T>(action: impl FnOnce(&mut Mover<Linux>) -> T) -> Option<T> {
    with_place(|place| place.as_mut().map(action))
}

/// # Invariants
///
/// Only the mover has one. It runs under its lock, may sleep, and passes only frames, counters and
/// addresses that it was given.
struct Linux;

fn nonzero(value: u64) -> Result<usize, OutOfMemory> {
    Some(value as usize)
        .filter(|&it| it != 0)
        .ok_or(OutOfMemory)
}

impl Machine for Linux {
    fn keep<T: 'static>(&self, value: T) -> Result<&'static mut T, OutOfMemory> {
        // SAFETY: The memory is large enough, aligned to its size, and never freed.
        unsafe {
            let place = glue::ironheap_keep(size_of::<T>()).cast::<T>();
            nonzero(place as u64)?;
            place.write(value);
            Ok(&mut *place)
        }
    }

    fn new_page(&self) -> Result<Frame, OutOfMemory> {
        // SAFETY: By the type's invariants.
        nonzero(unsafe { glue::ironheap_new_region_page() }).map(Frame)
    }

    fn free_page(&self, frame: Frame) {
        // SAFETY: By the type's invariants.
        unsafe { glue::ironheap_free_region_page(frame.0 as u64) }
    }

    #[inline(always)]
    fn table(&self, frame: Frame) -> &Table {
        // SAFETY: By the type's invariants it is a page table, and those are in the direct map.
        unsafe { &*(machine().direct_map.plus(frame.0 << PAGE_SHIFT).0 as *const Table) }
    }

    fn code_frame(&self, home: Address) -> Frame {
        // SAFETY: A module leaves the mover before its memory is freed.
        Frame(unsafe { glue::ironheap_code_frame(home.0 as u64) } as usize)
    }

    fn write_key(&self, page: Frame, key: u64) {
        // SAFETY: By the type's invariants.
        unsafe { glue::ironheap_write_key(page.0 as u64, key) }
    }

    fn new_counters(&self) -> Result<Counters, OutOfMemory> {
        // SAFETY: By the type's invariants.
        nonzero(unsafe { glue::ironheap_new_counters() }).map(Counters)
    }

    fn sum(&self, counters: Counters, which: Counter) -> usize {
        let offset = match which {
            Counter::Entered => glue::IRONHEAP_COUNTER_ENTERED,
            Counter::Left => glue::IRONHEAP_COUNTER_LEFT,
        };
        // SAFETY: By the type's invariants.
        unsafe { glue::ironheap_sum_counters(counters.0 as u64, offset as usize) as usize }
    }

    fn cpus(&self) -> usize {
        // SAFETY: It only reads a constant.
        unsafe { glue::ironheap_cpu_limit() as usize }
    }

    fn offer_stack(&self, cpu: usize, slot: usize, stack: &'static Stack) {
        // SAFETY: The mover keeps to `cpus` and `STACKS_PER_CPU`, and the record lasts.
        unsafe { glue::ironheap_offer_stack(cpu as u32, slot as u32, ptr::from_ref(stack).cast()) }
    }

    fn stacks_are_watched(&self) -> bool {
        // SAFETY: It only reads a counter.
        unsafe { glue::ironheap_stacks_are_watched() }
    }

    fn fence_everywhere(&self) {
        // SAFETY: By the type's invariants.
        unsafe { glue::ironheap_fence_all_cpus() }
    }

    fn flush_everywhere(&self) {
        // SAFETY: By the type's invariants.
        unsafe { glue::ironheap_flush_region() }
    }

    fn random(&self) -> u64 {
        // SAFETY: It works in any context.
        unsafe { glue::ironheap_random() }
    }

    fn now(&self) -> u64 {
        // SAFETY: It only reads the clock.
        unsafe { glue::ironheap_now() }
    }
}
