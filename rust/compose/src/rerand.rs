// SPDX-License-Identifier: GPL-2.0

//! Moving modules on Linux: the kernel's one mover, and Linux as its machine.

mod boot;
mod load;
mod worker;

use crate::glue::{
    self, gfp_t, IRONHEAP_GFP_KERNEL as KERNEL, IRONHEAP_GFP_NORETRY as NORETRY,
    IRONHEAP_GFP_NOWARN as NOWARN,
};
use crate::heap::{in_direct_map, machine};
use crate::platform::{pointer, random};
use crate::store::lasting::{get_zeroed, Root};
use crate::store::MetaStore;
use core::cell::Cell;
use core::mem::{align_of, offset_of, size_of};
use core::ptr::{self, NonNull};
use ironheap_base::{Address, Frame, StoreBox, PlainStore, Store, PAGE_SIZE};
use ironheap_rerand::{Counter, Counters, KeyPage, Machine, Mover, OutOfMemory, Stack, Table};
use ironheap_rerand::{STACKS_PER_CPU, STACK_PAGES};

const _: () = {
    type Generation = ironheap_rerand::Generation<MetaStore>;

    assert!(offset_of!(Generation, base) == glue::IRONHEAP_GENERATION_BASE as usize);
    assert!(offset_of!(Generation, counters) == glue::IRONHEAP_GENERATION_COUNTERS as usize);
    assert!(offset_of!(Stack, state) == glue::IRONHEAP_STACK_STATE as usize);
    assert!(offset_of!(Stack, top) == glue::IRONHEAP_STACK_TOP as usize);
    assert!(Stack::BUSY == 1 << glue::IRONHEAP_STACK_BUSY_BIT);
    assert!(Stack::USED == glue::IRONHEAP_STACK_USED as usize);
    assert!(STACK_PAGES == glue::IRONHEAP_STACK_PAGES as usize);
    assert!(STACKS_PER_CPU == glue::IRONHEAP_STACKS_PER_CPU as usize);
};

/// A move that has no memory is tried again soon, and old aliases wait for this one.
const MOVER_GFP: gfp_t = KERNEL | NORETRY | NOWARN;

/// It is used only under the mover's lock, and is not set while the layer is off.
#[link_section = ".data..ro_after_init"]
static MOVER: Root<Mover<Linux>> = Root::unset();

/// Does nothing while the layer is off. It sleeps.
fn with_mover<T>(action: impl FnOnce(&mut Mover<Linux>) -> T) -> Option<T> {
    // SAFETY: The lock keeps others out. All callers are in process context.
    unsafe {
        glue::ironheap_lock_mover();
        let result = MOVER.edit(action);
        glue::ironheap_unlock_mover();
        result
    }
}

fn wake_mover() {
    // SAFETY: It works at any time, even before there is a thread.
    unsafe { glue::ironheap_wake_mover() }
}

/// What is left of a page from which records are cut.
#[derive(Default)]
struct Remnant(Cell<usize>);

impl Remnant {
    fn cut<T>(
        &self,
        new_page: impl FnOnce() -> Option<Address>,
    ) -> Result<NonNull<T>, OutOfMemory> {
        assert!(size_of::<T>() <= PAGE_SIZE);
        let mut start = self.0.get().next_multiple_of(align_of::<T>());
        if start + size_of::<T>() > self.0.get().next_multiple_of(PAGE_SIZE) {
            start = new_page().ok_or(OutOfMemory)?.0;
        }
        self.0.set(start + size_of::<T>());
        NonNull::new(start as *mut T).ok_or(OutOfMemory)
    }
}

/// # Invariants
///
/// Only the mover has one. It runs under its lock, may sleep, and passes only frames, counters and
/// addresses that it was given.
#[derive(Default)]
struct Linux {
    records: Remnant,
    stacks: Remnant,
}

fn nonzero(value: u64) -> Result<usize, OutOfMemory> {
    Some(value as usize)
        .filter(|&it| it != 0)
        .ok_or(OutOfMemory)
}

impl Machine for Linux {
    type Store = MetaStore;

    fn keep<T: 'static>(&self, value: T) -> Result<StoreBox<T, MetaStore>, OutOfMemory> {
        let place = self.records.cut(|| get_zeroed(0, MOVER_GFP))?;
        // SAFETY: The place is new and is never freed. The mover's only cells are the store's.
        Ok(unsafe { StoreBox::new(place, value) })
    }

    fn keep_stack(&self, stack: Stack) -> Result<&'static Stack, OutOfMemory> {
        let new_page = || self.new_page().ok().map(in_direct_map);
        // SAFETY: The place is new and is never freed.
        Ok(unsafe { StoreBox::<_, PlainStore>::new(self.stacks.cut(new_page)?, stack) }.share())
    }

    fn new_key_page(&self) -> Result<KeyPage, OutOfMemory> {
        let address = get_zeroed(0, MOVER_GFP).ok_or(OutOfMemory)?;
        // SAFETY: The page is ours for good.
        let frame = Frame(unsafe { glue::ironheap_adopt_key_page(pointer(address)) } as usize);
        Ok(KeyPage { address, frame })
    }

    fn write_constant(&self, place: Address, word: usize) {
        // SAFETY: By the type's invariants it is a module's, which does not run yet.
        unsafe { glue::ironheap_write_constant(pointer(place), word as u64) }
    }

    fn new_page(&self) -> Result<Frame, OutOfMemory> {
        // SAFETY: By the type's invariants.
        nonzero(unsafe { glue::ironheap_new_region_page(MOVER_GFP) }).map(Frame)
    }

    fn free_page(&self, frame: Frame) {
        // SAFETY: By the type's invariants.
        unsafe { glue::ironheap_free_region_page(frame.0 as u64) }
    }

    #[inline(always)]
    fn table(&self, frame: Frame) -> &Table {
        // SAFETY: By the type's invariants it is a page table, and those are in the direct map.
        unsafe { &*(in_direct_map(frame).0 as *const Table) }
    }

    fn code_frame(&self, home: Address) -> Frame {
        // SAFETY: A module leaves the mover before its memory is freed.
        Frame(unsafe { glue::ironheap_code_frame(home.0 as u64) } as usize)
    }

    fn write_key(&self, page: KeyPage, key: u64) {
        if let Some(place) = NonNull::new(page.address.0 as *mut u64) {
            // SAFETY: By the type's invariants it is a page of the store, which nothing runs with.
            unsafe { MetaStore::initialize(place, key) }
        }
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
        machine().cpus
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
        random()
    }

    fn now(&self) -> u64 {
        // SAFETY: It only reads the clock.
        unsafe { glue::ironheap_now() }
    }
}
