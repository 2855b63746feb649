// SPDX-License-Identifier: GPL-2.0

//! Temporal safety on Linux: the kernel's one set of windows, and Linux as their machine.

mod aliases;
mod boot;
mod collect;
mod reader;
mod scan;

#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub(crate) use aliases::keep_pace;
pub(crate) use aliases::{alloc_aliased, count_dead, count_quarantined};
pub(crate) use aliases::{explain_stale_free, platform_hooks, unalias};

use crate::glue::{self, gfp_t};
use crate::heap::{in_direct_map, SetAtBoot};
use crate::platform::Linux;
use crate::store::{lasting, MetaStore};
use core::ptr;
use ironheap_base::PAGE_SIZE;
use ironheap_base::{Address, Block, Effort, Frame, Node, PageSource, Placement, Purpose};
use ironheap_temporal::{Budget, Machine, Table, Windows};

/// Set unless the layer is off.
#[link_section = ".data..ro_after_init"]
static WINDOWS: SetAtBoot<&Windows<Linux>> = SetAtBoot::unset();
static BUDGET: Budget = Budget::new();

const TOP_SHIFT: u32 = 39;

/// The layer is on.
#[inline(always)]
fn windows() -> &'static Windows<Linux> {
    WINDOWS.get()
}

// SAFETY: `boot.c` has put the top tables into the kernel's page tables before the first fork. Other
// tables are pages of metadata, which lie in the direct map. A pinned task is an RCU reader.
unsafe impl Machine for Linux {
    type Request = gfp_t;
    type Store = MetaStore;

    fn new_store(order: u8, gfp: gfp_t) -> Option<Address> {
        lasting::get_zeroed(order, gfp)
    }

    #[inline(always)]
    fn top(address: Address) -> &'static Table {
        let index = (address.0 >> TOP_SHIFT) % glue::IRONHEAP_TOP_TABLES as usize;
        // SAFETY: The array is read-only by now, and has a table for each address in a window.
        unsafe { &*(*ptr::addr_of!(glue::ironheap_top_tables))[index].cast() }
    }

    fn new_table(gfp: gfp_t) -> Option<Frame> {
        let block = Self::alloc(Purpose::Metadata, 0, Placement::Anywhere, Effort::Full, gfp)?;
        // SAFETY: The page is ours.
        unsafe { ptr::write_bytes(block.base.0 as *mut u8, 0, PAGE_SIZE) };
        Some(block.frame)
    }

    #[inline(always)]
    unsafe fn table_at(frame: Frame) -> &'static Table {
        // SAFETY: The caller vouches for the frame.
        unsafe { &*(in_direct_map(frame).0 as *const Table) }
    }

    unsafe fn free_table(frame: Frame) {
        let block = Block {
            base: in_direct_map(frame),
            frame,
            order: 0,
            node: Node(0),
            from_reserves: false,
        };
        // SAFETY: The caller vouches for it. Linux goes by the frame and the order.
        unsafe { Self::release(Purpose::Metadata, block) }
    }

    fn wait_for_readers() {
        // SAFETY: The collector may sleep.
        unsafe { glue::ironheap_wait_for_readers() }
    }

    fn flush_everywhere() {
        // SAFETY: The collector runs with interrupts on, and keeps CPUs from coming and going.
        unsafe { glue::ironheap_flush_everywhere() }
    }
}

/// For tests of their protection: where the windows' state and the quarantine's head are.
#[no_mangle]
extern "C" fn ironheap_temporal_state(of_windows: bool) -> Address {
    match (boot::is_on(), of_windows) {
        (false, _) => Address(0),
        (true, true) => Address(ptr::from_ref(windows()) as usize),
        (true, false) => crate::heap::with_heap!(|heap| heap.quarantine_address()),
    }
}
