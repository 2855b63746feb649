// SPDX-License-Identifier: GPL-2.0

//! What is known of the machine before the allocator starts.

use crate::boot::SetAtBoot;
use crate::glue::{self, ironheap_machine};
use ironheap_base::{Address, Frame, Name, PAGE_SHIFT};
use ironheap_slab::HeapSpec;

/// `struct ironheap_machine`, as far as it is needed after boot.
pub struct Machine {
    direct_map: Address,
    /// `nr_cpu_ids`
    pub cpus: usize,
    /// `nr_node_ids`
    pub nodes: usize,
}

#[link_section = ".data..ro_after_init"]
static MACHINE: SetAtBoot<Machine> = SetAtBoot::new(Machine {
    direct_map: Address(0),
    cpus: 0,
    nodes: 0,
});

/// This machine.
#[inline(always)]
pub fn machine() -> &'static Machine {
    MACHINE.get()
}

/// Takes note of the machine.
///
/// # Safety
///
/// It is called once, while one CPU runs and before any heap is made. `found` is true.
pub unsafe fn describe(found: &ironheap_machine) {
    let machine = Machine {
        direct_map: Address(found.direct_map as usize),
        cpus: found.cpus as usize,
        nodes: found.nodes as usize,
    };
    // SAFETY: Nothing has had a reason to look at the machine yet.
    unsafe { MACHINE.set(machine) }
}

impl Machine {
    /// Where `frame` is in the direct map.
    #[inline(always)]
    pub fn direct_address(&self, frame: Frame) -> Address {
        self.direct_map.plus(frame.0 << PAGE_SHIFT)
    }

    /// The frame of an address in the direct map. Any other gives some other number.
    #[inline(always)]
    pub fn direct_frame(&self, address: Address) -> Frame {
        Frame(address.offset_from(self.direct_map) >> PAGE_SHIFT)
    }
}

/// A heap that can use all of the machine's memory.
pub fn heap_spec(machine: &ironheap_machine) -> HeapSpec {
    HeapSpec {
        frames: machine.frames as usize,
        alias_pages: machine.alias_pages as usize,
        max_slab_order: machine.max_slab_order as u8,
        large_name: Name::new(b"kmalloc-large"),
        scan_large: machine.scan_large,
        large_canaries: machine.large_canaries,
    }
}

/// `get_random_u64()`
#[inline]
pub fn random() -> u64 {
    // SAFETY: It can be called in any context.
    unsafe { glue::ironheap_random() }
}
