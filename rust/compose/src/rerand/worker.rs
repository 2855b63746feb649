// SPDX-License-Identifier: GPL-2.0

//! The thread that moves modules, its period, and what it has to show.

use super::{wake_mover, with_mover};
use crate::glue::{self, ironheap_rerand_figure, module};
use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use ironheap_base::PAGE_SIZE;
use ironheap_rerand::plan::Facts;

const NS_PER_MS: u64 = 1_000_000;

/// Zero pauses the moves.
static PERIOD_MS: AtomicU32 = AtomicU32::new(glue::IRONHEAP_DEFAULT_PERIOD_MS);

#[no_mangle]
extern "C" fn ironheap_run_mover(_: *mut c_void) -> c_int {
    loop {
        let period = Some(u64::from(PERIOD_MS.load(Relaxed)) * NS_PER_MS).filter(|&it| it != 0);
        let pause = with_mover(|mover| mover.work(period)).flatten();
        // SAFETY: This is the mover's thread.
        unsafe { glue::ironheap_mover_sleep(pause.unwrap_or(u64::MAX)) }
    }
}

#[no_mangle]
extern "C" fn ironheap_move_now() {
    with_mover(|mover| mover.move_all());
    // The thread must come back for what is pinned.
    wake_mover();
}

#[no_mangle]
pub(super) extern "C" fn ironheap_period_ms() -> u32 {
    PERIOD_MS.load(Relaxed)
}

#[no_mangle]
extern "C" fn ironheap_set_period_ms(period: u32) {
    PERIOD_MS.store(period, Relaxed);
    wake_mover();
}

#[no_mangle]
extern "C" fn ironheap_rerand_figure(figure: ironheap_rerand_figure) -> u64 {
    let figures = with_mover(|mover| mover.figures()).unwrap_or_default();
    match figure {
        glue::IRONHEAP_MOVES => figures.moves,
        glue::IRONHEAP_FAILED_MOVES => figures.failed_moves,
        glue::IRONHEAP_PINNED => figures.pinned as u64,
        glue::IRONHEAP_OLDEST_PINNED_MS => figures.oldest_pinned_ns / NS_PER_MS,
        glue::IRONHEAP_REGION_TABLE_BYTES => (figures.table_pages * PAGE_SIZE) as u64,
        _ => figures.lent_stacks as u64,
    }
}

/// # Safety
///
/// `listing` is what `ironheap_show_module` takes.
#[no_mangle]
unsafe extern "C" fn ironheap_list_modules(listing: *mut c_void) {
    with_mover(|mover| {
        for status in mover.statuses() {
            let mode = match status.facts {
                facts if facts.has(Facts::ENCRYPTS) => c"encrypted",
                facts if facts.has(Facts::MOVES) => c"moving",
                _ => c"placed",
            };
            let (owner, mode) = (status.owner.0 as *mut module, mode.as_ptr());
            // SAFETY: A module leaves the mover before its memory is freed.
            unsafe { glue::ironheap_show_module(listing, owner, mode, status.moves, status.pinned) }
        }
    });
}
