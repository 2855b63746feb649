// SPDX-License-Identifier: GPL-2.0

//! Linux as the lists' [`Platform`].

use crate::glue::{self, gfp_t};
use core::marker::PhantomData;
use ironheap_base::{Address, Block, Cpus, Frame};
use ironheap_linux::abi::pointer;
use ironheap_linux::arch;
use ironheap_linux::cpu::{Cpu, Pin};
use ironheap_linux::memory::MetaMemory;
use ironheap_lists::Platform;

/// A task, a soft interrupt and a hard one are each a context. None interrupts its own kind.
const INTERRUPT_LEVELS: usize = 3;

/// The platform, whose magazines lie in `M`.
pub struct Linux<M>(PhantomData<M>);

// SAFETY: `MetaMemory` promises the pages and their numbers. A pinned task stays on its CPU and is
// an RCU reader, and `<linux/ilist.h>` forbids lists in an NMI, which has no context of its own.
unsafe impl<M: MetaMemory> Platform for Linux<M> {
    type Store = M::Store;
    type Lock = M::Lock;
    type Request = gfp_t;
    type Pin = Pin;

    #[inline(always)]
    fn pin() -> Pin {
        Cpu::pin()
    }

    #[inline(always)]
    fn context(pin: &Pin) -> usize {
        arch::plus_interrupt_level(Cpu::current(pin).wrapping_mul(INTERRUPT_LEVELS))
    }

    fn contexts() -> usize {
        Cpu::possible() * INTERRUPT_LEVELS
    }

    fn get_pages(order: u8, gfp: gfp_t) -> Option<Block> {
        let block = M::get_pages(order, gfp)?;
        // SAFETY: The block can be read until `put_pages`, which first hides it again.
        unsafe { glue::ironheap_lists_show_to_kmemleak(pointer(block.base), block.bytes(), gfp) };
        Some(block)
    }

    unsafe fn put_pages(block: Block) {
        // SAFETY: `get_pages` got the block from `M` and showed it to kmemleak, and it is not used
        // again.
        unsafe {
            glue::ironheap_lists_hide_from_kmemleak(pointer(block.base));
            M::put_pages(block)
        }
    }

    fn page_number(address: Address) -> Frame {
        M::page_number(address)
    }

    fn page_limit() -> Frame {
        M::page_limit()
    }

    unsafe fn start_grace_period() {
        // SAFETY: The last one has ended, so the shim's one `rcu_head` is free.
        unsafe { glue::ironheap_lists_start_grace_period() }
    }
}
