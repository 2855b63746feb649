// SPDX-License-Identifier: GPL-2.0

//! Linux as the machine that the windows are in.

use crate::crew;
use crate::glue::{self, gfp_t};
use core::marker::PhantomData;
use core::ptr;
use ironheap_base::{Address, Block, Frame, Node};
use ironheap_linux::glue::{
    ironheap_top_tables, IRONHEAP_GFP_KSWAPD_RECLAIM as KSWAPD_RECLAIM,
    IRONHEAP_GFP_NOMEMALLOC as NOMEMALLOC, IRONHEAP_GFP_NOWARN as NOWARN, IRONHEAP_TOP_TABLES,
};
use ironheap_linux::machine::machine;
use ironheap_linux::memory::MetaMemory;
use ironheap_linux::{cpu, impl_cpus, pages};
use ironheap_temporal::{Crew, Machine, Table};

const TOP_SHIFT: u32 = 39;

/// The machine. The state of the cells lies in `M`, and all else in the direct map.
pub(crate) struct Linux<M>(PhantomData<fn() -> M>);

impl_cpus!(Linux<M> where M: MetaMemory);

fn single_page(base: Address, frame: Frame) -> Block {
    Block {
        base,
        frame,
        order: 0,
        node: Node(0),
        from_reserves: false,
    }
}

// SAFETY: `windows.c` has put the top tables into the kernel's page tables before the first fork. All
// pages are metadata, and are zeroed here. A pinned task is an RCU reader. Only rotations and scans
// act on every CPU, and `threads.c` keeps CPUs from coming and going meanwhile.
unsafe impl<M: MetaMemory> Machine for Linux<M> {
    type Request = gfp_t;
    type Store = M::Store;

    const IF_PLENTIFUL: gfp_t = KSWAPD_RECLAIM | NOMEMALLOC | NOWARN;

    fn new_store(order: u8, gfp: gfp_t) -> Option<Address> {
        M::get_zeroed(order, gfp)
    }

    unsafe fn free_store(page: Address) {
        // SAFETY: `get_zeroed` took this page from `get_pages`, and it is not used again.
        unsafe { M::put_pages(single_page(page, M::page_number(page))) }
    }

    fn new_pages(order: u8, gfp: gfp_t) -> Option<Frame> {
        pages::get_zeroed_metadata(order, gfp).map(|block| block.frame)
    }

    unsafe fn free_page(frame: Frame) {
        // SAFETY: `new_pages` got this page as metadata, and nothing reaches it any more.
        unsafe { pages::put_metadata(single_page(Self::address_of(frame), frame)) }
    }

    #[inline(always)]
    fn address_of(frame: Frame) -> Address {
        machine().direct_address(frame)
    }

    #[inline(always)]
    fn frame_at(address: Address) -> Frame {
        machine().direct_frame(address)
    }

    #[inline(always)]
    unsafe fn top(address: Address) -> &'static Table {
        let index = (address.0 >> TOP_SHIFT) % IRONHEAP_TOP_TABLES as usize;
        // SAFETY: The array has a table for each address in the windows, and no longer changes.
        unsafe { &*(*ptr::addr_of!(ironheap_top_tables))[index].cast() }
    }

    fn wait_for_readers() {
        // SAFETY: Its callers may sleep.
        unsafe { glue::ironheap_wait_for_readers() }
    }

    fn flush_everywhere() {
        // SAFETY: Its callers may sleep.
        unsafe { glue::ironheap_flush_everywhere() }
    }

    fn is_being_dumped() -> bool {
        // SAFETY: It only reads a lock's state.
        unsafe { glue::ironheap_tables_are_being_dumped() }
    }

    fn load_keys_everywhere(rights: u32) {
        // SAFETY: A rotation runs with interrupts on, and keeps CPUs from coming and going.
        unsafe { glue::ironheap_load_keys_everywhere(rights) }
    }

    #[inline]
    fn cond_resched() {
        cpu::cond_resched()
    }

    fn run_crew(crew: Crew, task: &(dyn Fn(usize) + Sync)) {
        crew::run(crew, task)
    }
}
