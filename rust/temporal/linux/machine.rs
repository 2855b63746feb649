// SPDX-License-Identifier: GPL-2.0

//! Linux as the machine that the windows are in.

use crate::glue::{self, gfp_t};
use core::marker::PhantomData;
use core::ptr;
use ironheap_base::{Address, Block, Frame, Node, PAGE_SIZE};
use ironheap_linux::machine::machine;
use ironheap_linux::memory::MetaMemory;
use ironheap_linux::{impl_cpus, pages};
use ironheap_temporal::{Machine, Table};

const TOP_SHIFT: u32 = 39;

/// The machine. The windows' own state lies in `M`, and their page tables in the direct map.
pub(crate) struct Linux<M>(PhantomData<fn() -> M>);

impl_cpus!(Linux<M> where M: MetaMemory);

// SAFETY: `boot.c` has put the top tables into the kernel's page tables before the first fork.
// Other tables are pages of metadata, which lie in the direct map. A pinned task is an RCU reader.
// Only the collector calls the last three methods, and it keeps CPUs from coming and going.
unsafe impl<M: MetaMemory> Machine for Linux<M> {
    type Request = gfp_t;
    type Store = M::Store;

    fn new_store(order: u8, gfp: gfp_t) -> Option<Address> {
        M::get_zeroed(order, gfp)
    }

    #[inline(always)]
    unsafe fn top(address: Address) -> &'static Table {
        let index = (address.0 >> TOP_SHIFT) % glue::IRONHEAP_TOP_TABLES as usize;
        // SAFETY: The array has a table for each address in a window, and no longer changes.
        unsafe { &*(*ptr::addr_of!(glue::ironheap_top_tables))[index].cast() }
    }

    fn new_table(gfp: gfp_t) -> Option<Frame> {
        let block = pages::get_metadata(0, gfp)?;
        // SAFETY: The page is new, and lies in the direct map.
        unsafe { ptr::write_bytes(block.base.0 as *mut u8, 0, PAGE_SIZE) };
        Some(block.frame)
    }

    #[inline(always)]
    unsafe fn table_at(frame: Frame) -> &'static Table {
        // SAFETY: `new_table` has initialised the page, which has not been freed.
        unsafe { &*(machine().direct_address(frame).0 as *const Table) }
    }

    unsafe fn free_table(frame: Frame) {
        let block = Block {
            base: machine().direct_address(frame),
            frame,
            order: 0,
            node: Node(0),
            from_reserves: false,
        };
        // SAFETY: `new_table` got this page from `get_metadata`, and nothing reaches it any more.
        unsafe { pages::put_metadata(block) }
    }

    fn wait_for_readers() {
        // SAFETY: The collector may sleep.
        unsafe { glue::ironheap_wait_for_readers() }
    }

    fn flush_everywhere() {
        // SAFETY: The collector runs with interrupts on.
        unsafe { glue::ironheap_flush_everywhere() }
    }

    fn load_keys_everywhere(rights: u32) {
        // SAFETY: The collector runs with interrupts on, and keeps CPUs from coming and going.
        unsafe { glue::ironheap_load_keys_everywhere(rights) }
    }
}
