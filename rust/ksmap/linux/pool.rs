// SPDX-License-Identifier: GPL-2.0

//! Pages of protected memory, which come from the page allocator a block at a time.

use crate::gate::{GateOrPlain, LocalIrq};
use crate::glue::{self, ironheap_ksmap_block};
use crate::{arch, map};
use core::ffi::c_ulong;
use core::mem::{size_of, MaybeUninit};
use core::ptr::NonNull;
use ironheap_base::{Address, Block, Node};
use ironheap_ksmap::{ForStore, Growth, Mapping, Mode, Urgency, Wait, BLOCK_BYTES};
use ironheap_linux::cpu::cond_resched;
use ironheap_linux::glue::{
    gfp_t, IRONHEAP_GFP_DIRECT_RECLAIM as DIRECT_RECLAIM, IRONHEAP_GFP_NOFAIL as NOFAIL,
    IRONHEAP_GFP_NOMEMALLOC as NOMEMALLOC, IRONHEAP_GFP_NORETRY as NORETRY,
    IRONHEAP_GFP_NOWARN as NOWARN,
};

/// The first one is used on the stack until it has pages for itself, hence its store.
///
/// # Invariants
///
/// The addresses that `pages` can reach are in the read-only mapping, and are this pool's alone.
pub(crate) struct Pool {
    pages: ironheap_ksmap::Pool<GateOrPlain, LocalIrq>,
    /// If not, its blocks are only in the writable mapping.
    is_readable: bool,
}

impl Pool {
    /// # Safety
    ///
    /// `part` is for a pool, and has no other.
    pub(crate) unsafe fn new(part: map::Part, mode: Mode) -> Self {
        Self {
            pages: ironheap_ksmap::Pool::new(part.random_start(), mode, &ForStore::default()),
            is_readable: matches!(part, map::Part::ReadablePool),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.pages.bytes()
    }

    pub(crate) fn free_bytes(&self) -> usize {
        self.pages.free_bytes()
    }

    /// Protected memory has no nodes, and its pages are numbered by their addresses.
    pub(crate) fn take(&self, order: u8, gfp: gfp_t) -> Option<Block> {
        let wait = match (gfp & DIRECT_RECLAIM, gfp & NOFAIL) {
            (0, _) => Wait::Never,
            (_, 0) => Wait::Bounded,
            _ => Wait::Forever,
        };
        let base = self.pages.take(order, wait, &Caller { pool: self, gfp })?;
        Some(Block {
            base,
            frame: map::page_number(base),
            order,
            node: Node(0),
            from_reserves: false,
        })
    }

    /// Zeroed pages that fit a `T`, and are never given back.
    pub(crate) fn take_zeroed<T>(&self, gfp: gfp_t) -> Option<NonNull<T>> {
        let place = self.take(Block::order_for(size_of::<T>())?, gfp)?.base;
        // SAFETY: The pages are new, and large enough.
        unsafe { arch::zero(place, size_of::<T>()) };
        NonNull::new(place.0 as *mut T)
    }

    /// # Safety
    ///
    /// `block` came from this pool's [`Pool::take`], and is not used again.
    pub(crate) unsafe fn give_back(&self, block: Block) {
        let given = self.pages.give_back(block.base, block.order);
        debug_assert!(given.is_ok());
    }

    /// Makes up the reserve, and says whether it could. It sleeps.
    pub(crate) fn top_up(&self, gfp: gfp_t) -> bool {
        self.pages.top_up(&Caller { pool: self, gfp })
    }

    /// Adds a block. The caller may sleep, or the kernel has yet to turn interrupts on.
    fn grow(&self, gfp: gfp_t) -> bool {
        let mut block = MaybeUninit::<ironheap_ksmap_block>::uninit();
        let block = block.as_mut_ptr();
        // SAFETY: `block` can be written.
        if !unsafe { glue::ironheap_ksmap_take_block(block, self.is_readable, gfp) } {
            return false;
        }
        let make_tables = |place: &Address| {
            // SAFETY: The address is this pool's.
            unsafe { glue::ironheap_ksmap_make_tables(place.0 as c_ulong, false, gfp) }
        };
        while let Some(place) = self.pages.next_block().filter(make_tables) {
            // SAFETY: The place has its tables and no block. The block is ours, and stays there.
            let map = || unsafe {
                glue::ironheap_ksmap_map_block(block, place.0 as c_ulong, self.is_readable);
                Mapping::new(place, BLOCK_BYTES)
            };
            if self.pages.add_block(place, map) {
                return true;
            }
        }
        // SAFETY: The block was never mapped.
        unsafe { glue::ironheap_ksmap_return_block(block) };
        false
    }
}

/// Whoever asks a pool for pages.
struct Caller<'a> {
    pool: &'a Pool,
    gfp: gfp_t,
}

impl Growth for Caller<'_> {
    fn grow(&self, urgency: Urgency) -> bool {
        self.pool.grow(match urgency {
            Urgency::Optional => self.gfp & !NOFAIL | NORETRY | NOWARN | NOMEMALLOC,
            Urgency::Needed => self.gfp & !NOFAIL,
        })
    }

    fn wake_worker(&self) {
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_ksmap_wake_worker() }
    }

    fn cond_resched(&self) {
        cond_resched()
    }
}
