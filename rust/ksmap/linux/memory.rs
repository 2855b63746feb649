// SPDX-License-Identifier: GPL-2.0

//! Pages for the other layers' metadata.

use crate::gate::{GateOrPlain, LocalIrq};
use crate::glue::gfp_t;
use crate::map;
use crate::mode::protects_all;
use crate::state::state;
use ironheap_base::{Address, Block, Frame};
use ironheap_ksmap::SpinLock;
use ironheap_linux::memory::{MetaMemory, Ordinary};

/// Protected memory under `ironheap.ksmap=all`, and ordinary memory otherwise.
pub struct Memory;

// SAFETY: The mode is settled before any layer asks for pages. Under `all` they are the metadata
// pool's, which the store writes through the gate, and otherwise they are `Ordinary`'s.
unsafe impl MetaMemory for Memory {
    type Store = GateOrPlain<true>;
    type Lock = SpinLock<Self::Store, LocalIrq<true>>;

    fn get_pages(order: u8, gfp: gfp_t) -> Option<Block> {
        match protects_all() {
            true => state()?.metadata.take(order, gfp),
            false => Ordinary::get_pages(order, gfp),
        }
    }

    unsafe fn put_pages(block: Block) {
        // SAFETY: The block goes back to where `get_pages` got it, and is not used again.
        unsafe {
            match state().filter(|_| protects_all()) {
                Some(state) => state.metadata.give_back(block),
                None => Ordinary::put_pages(block),
            }
        }
    }

    #[inline(always)]
    fn page_number(address: Address) -> Frame {
        match protects_all() {
            true => map::page_number(address),
            false => Ordinary::page_number(address),
        }
    }

    fn page_limit() -> Frame {
        match protects_all() {
            true => map::PAGE_LIMIT,
            false => Ordinary::page_limit(),
        }
    }
}
