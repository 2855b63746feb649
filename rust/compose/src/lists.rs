// SPDX-License-Identifier: GPL-2.0

//! Lists in magazines: the kernel's one pool, and Linux as its platform.

mod change;
mod pages;
mod walk;

use crate::glue::{self, gfp_t, ilist_usage};
use crate::heap::SetAtBoot;
use crate::platform::{pointer, Linux};
use crate::report::report_at;
use crate::store::{self, MetaStore};
use core::arch::asm;
use core::ffi::c_ulong;
use core::mem::MaybeUninit;
use ironheap_base::{Address, Block, Cpus, Frame};
use ironheap_lists::{Platform, Pool, Refusal, MAGAZINES_PER_PAGE};
use pages::MetaLock;

/// A task, a soft interrupt and a hard one each have a stock. None of them interrupts its own kind.
const LEVELS: usize = 3;

// SAFETY: `store` gives pages that are written its way. A pinned task stays on its CPU and is an RCU
// reader, and lists are not for NMIs.
unsafe impl Platform for Linux {
    type Store = MetaStore;
    type Lock = MetaLock;
    type Request = gfp_t;
    type Pin = <Self as Cpus>::Pin;

    #[inline(always)]
    fn pin() -> Self::Pin {
        <Self as Cpus>::pin()
    }

    #[inline(always)]
    fn context(pin: &Self::Pin) -> usize {
        let mut context = Self::current(pin).wrapping_mul(LEVELS);
        // SAFETY: It reads `pcpu_hot.preempt_count`. `lists/shims.c` asserts the two masks.
        unsafe {
            asm!(
                "test dword ptr gs:[rip + pcpu_hot + 8], 0xf0100",
                "jz 2f",
                "inc {context}",
                "test dword ptr gs:[rip + pcpu_hot + 8], 0xf0000",
                "jz 2f",
                "inc {context}",
                "2:",
                context = inout(reg) context,
                options(nostack, readonly),
            );
        }
        context
    }

    fn contexts() -> usize {
        Self::possible() * LEVELS
    }

    fn get_pages(order: u8, gfp: gfp_t) -> Option<Block> {
        let block = store::get_pages(order, gfp)?;
        // SAFETY: The block can be read until `put_pages`.
        unsafe { glue::ilist_show_to_kmemleak(pointer(block.base), block.bytes(), gfp) };
        Some(block)
    }

    unsafe fn put_pages(block: Block) {
        // SAFETY: The caller vouches for it.
        unsafe {
            glue::ilist_hide_from_kmemleak(pointer(block.base));
            pages::put_pages(block)
        }
    }

    fn page_number(address: Address) -> Frame {
        pages::page_number(address)
    }

    fn page_limit() -> Frame {
        pages::page_limit()
    }

    fn start_grace_period() {
        // SAFETY: The last one has ended, so the shim's one `rcu_head` is free.
        unsafe { glue::ilist_start_grace_period() }
    }
}

/// `ilist_start` sets it before anything reserves room.
#[link_section = ".data..ro_after_init"]
static POOL: SetAtBoot<Pool<Linux>> = SetAtBoot::unset();

#[inline(always)]
fn pool() -> &'static Pool<Linux> {
    POOL.get()
}

/// Shows the magazines, for a scan to find the pointers in them.
#[cfg(CONFIG_IRONHEAP_TEMPORAL)]
pub(crate) fn for_each_page(mut visit: impl FnMut(core::ops::Range<Address>)) {
    let pin = <Linux as Cpus>::pin();
    (pool().pages(&pin)).for_each(|page| visit(page..page.plus(ironheap_base::PAGE_SIZE)));
}

/// Reports a refusal, with the instruction at `caller` to blame.
#[cold]
#[inline(never)]
fn report(refusal: Refusal, caller: c_ulong) {
    report_at(refusal.fault.mistake(), refusal.link, caller)
}

#[inline(always)]
fn unless_refused<T>(result: Result<T, Refusal>, caller: c_ulong) -> Option<T> {
    result.map_err(|refusal| report(refusal, caller)).ok()
}

/// # Safety
///
/// It is called once, while one CPU runs, and before any list has an entry.
#[no_mangle]
unsafe extern "C" fn ilist_start(gfp: gfp_t) -> bool {
    let pool = Pool::new(gfp);
    // SAFETY: The caller has the only access.
    pool.map(|pool| unsafe { POOL.set(pool) }).is_some()
}

/// # Safety
///
/// It is called once for each `ilist_start_grace_period`, after that period.
#[no_mangle]
unsafe extern "C" fn ilist_grace_period_ended() {
    // SAFETY: The caller vouches for it.
    unsafe { pool().grace_period_ended() }
}

#[no_mangle]
extern "C" fn ilist_get_usage(out: &mut MaybeUninit<ilist_usage>) {
    let usage = pool().usage();
    out.write(ilist_usage {
        pages: usage.pages as c_ulong,
        magazines: (usage.pages * MAGAZINES_PER_PAGE) as c_ulong,
        listed: usage.listed as c_ulong,
        reserved: usage.reserved as c_ulong,
        retired: usage.retired as c_ulong,
    });
}
