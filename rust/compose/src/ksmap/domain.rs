// SPDX-License-Identifier: GPL-2.0

//! The domain's pages, and its growth.
//!
//! A new block must leave the direct map, which flushes every TLB and so cannot be done with
//! interrupts off. A worker therefore keeps a reserve for callers that cannot sleep.

use super::boot::{self, Mode};
use super::gate::Anywhere;
use crate::glue::{
    self, gfp_t, ironheap_fresh_block, IRONHEAP_GFP_DIRECT_RECLAIM as DIRECT_RECLAIM,
    IRONHEAP_GFP_NOFAIL as NOFAIL, IRONHEAP_GFP_NOMEMALLOC as NOMEMALLOC,
    IRONHEAP_GFP_NORETRY as NORETRY, IRONHEAP_GFP_NOWARN as NOWARN,
};
use crate::platform::{cond_resched, Linux};
use core::mem::MaybeUninit;
use ironheap_base::{Address, Locked};
use ironheap_ksmap::{Buddy, SpinLock, BLOCK_ORDER};

/// A reserve must include a run of this order, the largest of an ordinary slab.
const RESERVE_ORDER: u8 = 3;

/// The first one is used on the stack, until it has made room for itself.
pub(super) struct Pool {
    buddy: Locked<Buddy<Anywhere>, SpinLock<Anywhere, Linux>>,
    /// Whether its blocks are mapped in the view.
    readable: bool,
}

fn is_low(buddy: &Buddy<Anywhere>) -> bool {
    let reserve = match boot::mode() {
        Mode::All => 1024 * 1024,
        _ => 512 * 1024,
    };
    buddy.free_bytes() < reserve || !buddy.has(RESERVE_ORDER)
}

impl Pool {
    /// # Safety
    ///
    /// The address space that a buddy can reach from `base` is in the view, and is the pool's alone.
    pub(super) unsafe fn new(base: Address, readable: bool) -> Self {
        Self {
            buddy: Locked::new(Buddy::new(base)),
            readable,
        }
    }

    /// The size of its blocks, and how much of that is free.
    pub(super) fn bytes(&self) -> (usize, usize) {
        let buddy = self.buddy.lock();
        (buddy.bytes(), buddy.free_bytes())
    }

    pub(super) fn take(&self, order: u8, gfp: gfp_t) -> Option<Address> {
        if order >= BLOCK_ORDER {
            return None;
        }
        loop {
            let buddy = self.buddy.lock();
            let (taken, is_low) = (buddy.take(order), is_low(&buddy));
            drop(buddy);
            // A caller that may sleep makes up what it took, but does not fail for that.
            let repays = is_low && taken.is_some() && gfp & DIRECT_RECLAIM != 0;
            if is_low
                && !(repays
                    && self
                        .grow(gfp & !NOFAIL | NORETRY | NOWARN | NOMEMALLOC)
                        .is_some())
            {
                // SAFETY: It can be called in any context.
                unsafe { glue::ironheap_want_top_up() };
            }
            if taken.is_some() || gfp & DIRECT_RECLAIM == 0 {
                return taken;
            }
            if self.grow(gfp & !NOFAIL).is_none() {
                if gfp & NOFAIL == 0 {
                    return self.buddy.lock().take(order);
                }
                cond_resched();
            }
        }
    }

    /// # Safety
    ///
    /// The pages came from this pool's [`Pool::take`], and are not used again.
    pub(super) unsafe fn give_back(&self, address: Address, order: u8) {
        // SAFETY: The caller vouches for them.
        let given = unsafe { self.buddy.lock().give_back(address, order) };
        debug_assert!(given.is_ok());
    }

    /// Makes up the reserve, and says whether it could. It sleeps.
    pub(super) fn top_up(&self, gfp: gfp_t) -> bool {
        loop {
            if !is_low(&self.buddy.lock()) {
                return true;
            }
            if self.grow(gfp).is_none() {
                return false;
            }
        }
    }

    /// Adds a block. The caller may sleep, or the kernel has yet to turn interrupts on.
    fn grow(&self, gfp: gfp_t) -> Option<()> {
        let mut fresh = MaybeUninit::<ironheap_fresh_block>::uninit();
        let fresh = fresh.as_mut_ptr();
        // SAFETY: `fresh` can be written, and the context is right.
        unsafe { glue::ironheap_take_block(fresh, self.readable, gfp) }.then_some(())?;
        loop {
            let next = self.buddy.lock().next_block();
            // SAFETY: The address is the pool's.
            let ready =
                next.filter(|at| unsafe { glue::ironheap_make_tables(at.0 as _, false, gfp) });
            let Some(at) = ready else {
                // SAFETY: The block is not in use.
                unsafe { glue::ironheap_return_block(fresh) };
                return None;
            };
            let buddy = self.buddy.lock();
            // Another CPU may have taken that place meanwhile.
            if buddy.next_block() == ready {
                // SAFETY: The place has its tables and no block, and the block is ours.
                unsafe {
                    glue::ironheap_map_block(fresh, at.0 as _, self.readable);
                    buddy.add_block();
                }
                return Some(());
            }
        }
    }
}

/// The worker. The hidden pool gets no reserve until a cache has used it.
#[no_mangle]
extern "C" fn ironheap_top_up_domain(gfp: gfp_t) {
    for pool in boot::root().pools().filter(|pool| pool.bytes().0 != 0) {
        pool.top_up(gfp);
    }
}

#[no_mangle]
extern "C" fn ironheap_domain_bytes(only_free: bool) -> usize {
    if boot::mode() == Mode::Off {
        return 0;
    }
    (boot::root().pools().map(Pool::bytes))
        .map(|(all, free)| if only_free { free } else { all })
        .sum()
}
