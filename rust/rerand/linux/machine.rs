// SPDX-License-Identifier: GPL-2.0

//! Linux as the mover's machine.

use crate::glue::{self, gfp_t, rerand_layout};
use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::{align_of, offset_of, size_of, MaybeUninit};
use core::ptr::{self, NonNull};
use ironheap_base::{Address, Frame, PlainStore, Store, StoreBox, PAGE_SIZE};
use ironheap_linux::abi::pointer;
use ironheap_linux::glue::{IRONHEAP_GFP_KERNEL, IRONHEAP_GFP_NORETRY, IRONHEAP_GFP_NOWARN};
use ironheap_linux::machine::{machine, random};
use ironheap_linux::memory::MetaMemory;
use ironheap_rerand::{
    Counter, Counters, Generation, KeyPage, Layout, Machine, Mover, OutOfMemory, Stack, Table,
    STACKS_PER_CPU, STACK_PAGES,
};

// What call.S knows of the records. A `Cell` is one word in any store.
const _: () = {
    type Record = Generation<PlainStore>;

    assert!(offset_of!(Record, base) == glue::RERAND_GENERATION_BASE as usize);
    assert!(offset_of!(Record, counters) == glue::RERAND_GENERATION_COUNTERS as usize);
    assert!(offset_of!(Stack, state) == glue::RERAND_STACK_STATE as usize);
    assert!(offset_of!(Stack, top) == glue::RERAND_STACK_TOP as usize);
    assert!(Stack::BUSY == 1 << glue::RERAND_STACK_BUSY_BIT);
    assert!(Stack::USED == glue::RERAND_STACK_USED as usize);
    assert!(STACK_PAGES == glue::RERAND_STACK_PAGES as usize);
    assert!(STACKS_PER_CPU == glue::RERAND_STACKS_PER_CPU as usize);
};

/// A move that has no memory is tried again soon, and old aliases wait for this one.
pub(crate) const MOVER_GFP: gfp_t =
    IRONHEAP_GFP_KERNEL | IRONHEAP_GFP_NORETRY | IRONHEAP_GFP_NOWARN;

/// Cuts records from pages, and never frees one. It holds the end of the last record.
#[derive(Default)]
struct BumpAllocator(Cell<usize>);

impl BumpAllocator {
    fn alloc<T>(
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
/// A [`Mover`] owns it, and so its methods get only the arguments that [`Machine`] describes. They
/// would be unsound with others. Only [`new_mover`] makes one, a mover never lends its machine out,
/// and no other crate can name this type.
pub(crate) struct Linux<M> {
    records: BumpAllocator,
    stack_records: BumpAllocator,
    memory: PhantomData<fn() -> M>,
}

/// Reserves the region, and makes its mover. Fails if the vmalloc area has no space.
///
/// # Safety
///
/// It is called once, during boot. The mover is used only in process context. A `Code` that is
/// added to it describes a module that has not run yet, and is removed before that is freed.
pub(crate) unsafe fn new_mover<M: MetaMemory>(with_stacks: bool) -> Option<Mover<Linux<M>>> {
    let mut found = MaybeUninit::<rerand_layout>::uninit();
    // SAFETY: There is no region yet, and `found` is filled if the call succeeds.
    let found =
        unsafe { glue::rerand_reserve_region(found.as_mut_ptr()).then(|| found.assume_init())? };
    let layout = Layout {
        top: Frame(found.top_frame as usize),
        levels: found.levels as usize,
        start: Address(found.start as usize),
        pages: found.pages as usize,
        link_bits: found.link_bits,
        code_bits: found.code_bits,
        key_bits: found.key_bits,
        stack_bits: found.stack_bits,
        accessed_bit: found.accessed_bit,
        frame_mask: found.frame_mask,
    };
    let linux = Linux {
        records: BumpAllocator::default(),
        stack_records: BumpAllocator::default(),
        memory: PhantomData,
    };
    Some(Mover::new(linux, layout, with_stacks))
}

#[inline]
fn nonzero(value: u64) -> Result<usize, OutOfMemory> {
    Some(value as usize)
        .filter(|&it| it != 0)
        .ok_or(OutOfMemory)
}

impl<M: MetaMemory> Machine for Linux<M> {
    type Store = M::Store;

    fn new_record<T: 'static>(&self, value: T) -> Result<StoreBox<T, M::Store>, OutOfMemory> {
        let place = self.records.alloc(|| M::get_zeroed(0, MOVER_GFP))?;
        // SAFETY: The place is new, lies in the store and is never freed. The only cells in the
        // mover's records are the store's.
        Ok(unsafe { StoreBox::new(place, value) })
    }

    fn new_stack_record(&self, stack: Stack) -> Result<&'static Stack, OutOfMemory> {
        let new_page = || Some(machine().direct_address(self.new_page().ok()?));
        let place = self.stack_records.alloc(new_page)?;
        // SAFETY: The place is new, is ordinary memory and is never freed.
        Ok(unsafe { StoreBox::<_, PlainStore>::new(place, stack) }.share())
    }

    fn new_key_page(&self) -> Result<KeyPage, OutOfMemory> {
        let address = M::get_zeroed(0, MOVER_GFP).ok_or(OutOfMemory)?;
        // SAFETY: The page is ours for good, and so is its `struct page`.
        let frame = Frame(unsafe { glue::rerand_mark_key_page(pointer(address)) } as usize);
        Ok(KeyPage { address, frame })
    }

    fn write_constant(&self, place: Address, word: usize) {
        // SAFETY: It is `Code::current`, an aligned word of a module that has not run yet.
        unsafe { glue::rerand_write_constant(pointer(place), word as u64) }
    }

    fn new_page(&self) -> Result<Frame, OutOfMemory> {
        // SAFETY: The mover runs in process context, where it may sleep.
        nonzero(unsafe { glue::rerand_alloc_page(MOVER_GFP) }).map(Frame)
    }

    fn free_page(&self, frame: Frame) {
        // SAFETY: The mover got it from `new_page`, and has unmapped it and flushed every TLB.
        unsafe { glue::rerand_free_page(frame.0 as u64) }
    }

    #[inline(always)]
    fn table(&self, frame: Frame) -> &Table {
        // SAFETY: The mover names only tables on the way to its region, and pages from `new_page`
        // that it has not freed. All are in the direct map, and any bytes make a `Table`.
        unsafe { &*(machine().direct_address(frame).0 as *const Table) }
    }

    fn code_frame(&self, load_address: Address) -> Frame {
        // SAFETY: A module is removed from the mover before its memory is freed.
        Frame(unsafe { glue::rerand_code_frame(load_address.0 as u64) } as usize)
    }

    fn write_key(&self, page: KeyPage, key: u64) {
        if let Some(place) = NonNull::new(page.address.0 as *mut u64) {
            // SAFETY: `new_key_page` took the page from the store, and no alias maps it now.
            unsafe { M::Store::initialize(place, key) }
        }
    }

    fn new_counters(&self) -> Result<Counters, OutOfMemory> {
        // SAFETY: The mover runs in process context, where it may sleep.
        nonzero(unsafe { glue::rerand_alloc_counters() }).map(Counters)
    }

    fn sum(&self, counters: Counters, which: Counter) -> usize {
        let offset = match which {
            Counter::Entered => glue::RERAND_COUNTER_ENTERED,
            Counter::Left => glue::RERAND_COUNTER_LEFT,
        };
        // SAFETY: They came from `new_counters` and are never freed. The offset lies within them.
        unsafe { glue::rerand_sum_counters(counters.0 as u64, offset as usize) as usize }
    }

    fn cpus(&self) -> usize {
        machine().cpus
    }

    fn offer_stack(&self, cpu: usize, slot: usize, stack: &'static Stack) {
        // SAFETY: The mover stays below `cpus` and `STACKS_PER_CPU`, and the record lasts.
        unsafe { glue::rerand_offer_stack(cpu as u32, slot as u32, ptr::from_ref(stack).cast()) }
    }

    fn stacks_are_watched(&self) -> bool {
        // SAFETY: It only reads a counter.
        unsafe { glue::rerand_stacks_are_watched() }
    }

    fn fence_everywhere(&self) {
        // SAFETY: The mover runs in process context, where it may wait for other CPUs.
        unsafe { glue::rerand_fence_all_cpus() }
    }

    fn flush_everywhere(&self) {
        // SAFETY: The mover runs in process context, where it may wait for other CPUs.
        unsafe { glue::rerand_flush_region() }
    }

    fn random(&self) -> u64 {
        random()
    }

    fn now(&self) -> u64 {
        // SAFETY: It only reads the clock.
        unsafe { glue::rerand_now() }
    }
}
