// SPDX-License-Identifier: GPL-2.0

//! Pages of protected memory, which leave the page allocator and go back a block at a time.

use crate::gate::{GateOrPlain, LocalIrq};
use crate::glue::{self, ironheap_ksmap_block, ironheap_ksmap_unmapped};
use crate::window::outside_window;
use crate::{arch, map};
use core::ffi::c_ulong;
use core::mem::{size_of, MaybeUninit};
use core::ptr::{null_mut, NonNull};
use core::sync::atomic::{AtomicU8, Ordering};
use ironheap_base::{Address, Block, Node, PAGE_SIZE};
use ironheap_ksmap::{
    ForStore, Growth, Mapping, Mode, Shrinkage, Trim, Urgency, Wait, BLOCK_BYTES, MAX_BLOCKS,
};
use ironheap_linux::cpu::cond_resched;
use ironheap_linux::glue::{
    gfp_t, IRONHEAP_GFP_DIRECT_RECLAIM as DIRECT_RECLAIM, IRONHEAP_GFP_NOFAIL as NOFAIL,
    IRONHEAP_GFP_NOMEMALLOC as NOMEMALLOC, IRONHEAP_GFP_NORETRY as NORETRY,
    IRONHEAP_GFP_NOWARN as NOWARN,
};

/// A record's handle is its offset in the pool, and has 32 bits.
const MAX_RECORD_BLOCKS: usize = (1 << u32::BITS) / BLOCK_BYTES;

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

/// For a readable pool to look at its first block.
#[inline(always)]
fn flag_at(byte: Address) -> u8 {
    // SAFETY: The pool asks only for bytes of that block, which is readable for good.
    unsafe { &*(byte.0 as *const AtomicU8) }.load(Ordering::Acquire)
}

impl Pool {
    /// # Safety
    ///
    /// `part` is for a pool, and has no other.
    pub(crate) unsafe fn new(part: map::Part, mode: Mode) -> Self {
        let max_blocks = match part {
            map::Part::Records => MAX_RECORD_BLOCKS,
            map::Part::Metadata | map::Part::Objects | map::Part::Hidden => MAX_BLOCKS,
        };
        let base = part.random_start();
        Self {
            pages: ironheap_ksmap::Pool::new(base, max_blocks, mode, &ForStore::default()),
            is_readable: !matches!(part, map::Part::Hidden),
        }
    }

    #[inline(always)]
    pub(crate) fn base(&self) -> Address {
        self.pages.base()
    }

    /// Shows the start of each block in the read-only mapping, where a hidden pool has none, until
    /// `visit` has a result. It takes no lock and calls nothing else, so it suits any context. The
    /// blocks stay mapped while preemption is off.
    #[inline(always)]
    pub(crate) fn find_block<R>(&self, visit: impl FnMut(Address) -> Option<R>) -> Option<R> {
        if !self.is_readable {
            return None;
        }
        self.pages.find_block(flag_at, visit)
    }

    /// Whether that would show the block that has `address`.
    #[inline(always)]
    pub(crate) fn has_block_at(&self, address: Address) -> bool {
        self.is_readable && self.pages.has_block_at(flag_at, address)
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
        if !self.is_readable {
            // SAFETY: The pages are still the caller's. No image for hibernation may find them full.
            unsafe { arch::zero(block.base, PAGE_SIZE << block.order) }
        }
        let given = self.pages.give_back(block.base, block.order);
        debug_assert!(given.is_ok());
        outside_window(|| schedule(given.unwrap_or(Trim::NotNeeded)));
    }

    /// For the trimmer, which it wakes again for as long as there is a surplus. It sleeps.
    pub(crate) fn trim(&self) {
        schedule(self.pages.trim(&mut Trimmer {
            wipes: !self.is_readable,
            unmapped: ironheap_ksmap_unmapped {
                pages: null_mut(),
                tables: null_mut(),
            },
        }))
    }

    /// Makes up the reserve, and says whether it could. It sleeps.
    pub(crate) fn top_up(&self, gfp: gfp_t) -> bool {
        self.pages.top_up(&Caller { pool: self, gfp })
    }

    /// Adds a block. The caller may sleep, or the kernel has yet to turn interrupts on.
    fn grow(&self, gfp: gfp_t) -> bool {
        if self.pages.next_block().is_none() {
            return false;
        }
        let mut block = MaybeUninit::<ironheap_ksmap_block>::uninit();
        let block = block.as_mut_ptr();
        // SAFETY: `block` can be written.
        if !unsafe { glue::ironheap_ksmap_take_block(block, self.is_readable, gfp) } {
            return false;
        }
        let make_tables = |place: &Address| {
            // SAFETY: The address is this pool's.
            unsafe { glue::ironheap_ksmap_make_tables(place.0 as c_ulong, gfp) }
        };
        while let Some(place) = self.pages.next_block().filter(make_tables) {
            // SAFETY: The place has its tables and no block. The block is ours, and stays there
            // until `Trimmer::unmap`.
            let map = || unsafe {
                glue::ironheap_ksmap_map_writable(block, place.0 as c_ulong);
                // Not sooner: a stray write could still forge a record through the direct map.
                zero_block(place);
                if self.is_readable {
                    glue::ironheap_ksmap_map_read_only(block, place.0 as c_ulong);
                }
                Mapping::new(place)
            };
            if let Some(trim) = self.pages.add_block(place, map) {
                schedule(trim);
                return true;
            }
        }
        // SAFETY: The block was never mapped.
        unsafe { glue::ironheap_ksmap_return_block(block) };
        false
    }
}

fn schedule(trim: Trim) {
    if trim == Trim::Soon {
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_ksmap_wake_trimmer() }
    }
}

/// A page at a time, as the gate may keep interrupts off.
///
/// # Safety
///
/// The block at `place` is in the writable mapping, and is the caller's to write.
unsafe fn zero_block(place: Address) {
    for offset in (0..BLOCK_BYTES).step_by(PAGE_SIZE) {
        // SAFETY: The page is in that block.
        unsafe { arch::zero(place.plus(offset), PAGE_SIZE) }
    }
}

/// One call of [`Pool::trim`], which may sleep.
struct Trimmer {
    /// Secrets must be gone before the direct map has them. `init_on_free` is the page allocator's.
    wipes: bool,
    unmapped: ironheap_ksmap_unmapped,
}

impl Shrinkage for Trimmer {
    fn wait_for_readers(&mut self) {
        // SAFETY: The trimmer may sleep.
        unsafe { glue::ironheap_ksmap_wait_for_readers() }
    }

    fn unmap(&mut self, place: Address) {
        // SAFETY: The block is mapped, and neither the pool nor any reader has it any longer.
        unsafe {
            if self.wipes {
                zero_block(place);
            }
            glue::ironheap_ksmap_unmap_block(&mut self.unmapped, place.0 as c_ulong)
        }
    }

    fn flush_tlbs(&mut self) {
        // SAFETY: Interrupts are on.
        unsafe { glue::ironheap_ksmap_flush_tlbs() }
    }

    fn free_unmapped(&mut self) {
        // SAFETY: The pool has flushed the TLBs and waited for readers since the last `unmap`.
        unsafe { glue::ironheap_ksmap_free_unmapped(&mut self.unmapped) }
    }

    fn cond_resched(&mut self) {
        cond_resched()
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
