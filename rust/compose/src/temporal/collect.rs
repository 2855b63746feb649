// SPDX-License-Identifier: GPL-2.0

//! The collector's work: rotations and scans, when they are due or asked for.

use super::{scan, windows, BUDGET};
use crate::glue::{self, ironheap_errand, ironheap_figure};
use crate::heap::with_heap;
use crate::platform::Linux;
use crate::store::lasting::Root;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use ironheap_base::{Address, Name};
use ironheap_slab::{Platform, Quarantined};
use ironheap_temporal::{Collector, Dead};

/// It is used only under the lock in `worker.c`.
#[link_section = ".data..ro_after_init"]
pub(super) static COLLECTOR: Root<Collector<'static, Linux>> = Root::unset();
static SCAN_WANTED: AtomicBool = AtomicBool::new(false);

static ROTATIONS: AtomicUsize = AtomicUsize::new(0);
static RELEASED_BYTES: AtomicUsize = AtomicUsize::new(0);
static SCANS: AtomicUsize = AtomicUsize::new(0);
static BLOCKED_PAGES: AtomicUsize = AtomicUsize::new(0);
static LONGEST_PAUSE_NS: AtomicUsize = AtomicUsize::new(0);
static LAST_PAUSE_NS: AtomicUsize = AtomicUsize::new(0);
static LAST_SCAN_BYTES: AtomicUsize = AtomicUsize::new(0);

pub(super) fn wake() {
    // SAFETY: It can be called in any context.
    unsafe { glue::ironheap_wake_collector() }
}

#[cold]
pub(super) fn want_scan() {
    SCAN_WANTED.store(true, Relaxed);
    wake();
}

#[cold]
pub(super) fn await_scan_if_due() {
    if super::boot::is_on() && BUDGET.is_scan_due(dead_bytes(), windows().table_bytes(), false) {
        BUDGET.await_scan();
        wake();
    }
}

struct DeadSlabs<P: Platform>(Quarantined<'static, P>);

// SAFETY: Each slab in the quarantine got its block from `alloc_aliased`, and is there once.
unsafe impl<P: Platform> Dead for DeadSlabs<P> {
    #[inline]
    fn for_each(&self, mut visit: impl FnMut(Address, u8, Name)) {
        (self.0).for_each(|block, name| visit(block.base, block.order, name));
    }

    unsafe fn release(self) {
        let mut released = 0;
        // SAFETY: The caller vouches for it.
        unsafe { self.0.release(|bytes| released += bytes) };
        BUDGET.release(released);
        RELEASED_BYTES.fetch_add(released, Relaxed);
    }
}

fn rotate(collector: &mut Collector<'static, Linux>) {
    with_heap!(|heap| collector.rotate(DeadSlabs(heap.take_quarantined())));
    ROTATIONS.fetch_add(1, Relaxed);
}

fn dead_bytes() -> usize {
    // SAFETY: It only adds up numbers.
    unsafe { glue::ironheap_dead_bytes() as usize }
}

/// A rotation comes first, so that the scan can clean what was in the quarantine.
fn rotate_and_scan(collector: &mut Collector<'static, Linux>) {
    rotate(collector);
    SCAN_WANTED.store(false, Relaxed);
    let outcome = scan::scan(collector);
    BUDGET.scanned(dead_bytes(), windows().table_bytes());
    SCANS.fetch_add(1, Relaxed);
    BLOCKED_PAGES.store(outcome.blocked_pages, Relaxed);
    LAST_SCAN_BYTES.store(outcome.bytes, Relaxed);
    LAST_PAUSE_NS.store(outcome.pause_ns, Relaxed);
    LONGEST_PAUSE_NS.fetch_max(outcome.pause_ns, Relaxed);
}

/// Does what `errand` calls for, and says whether another rotation is due already.
///
/// # Safety
///
/// The caller may sleep, holds the collector's lock, and keeps CPUs from coming and going.
#[no_mangle]
unsafe extern "C" fn ironheap_collect(errand: ironheap_errand) -> bool {
    // SAFETY: The caller has the only access.
    let is_on = unsafe { COLLECTOR.edit(|collector| run_errand(collector, errand)) }.is_some();
    is_on && BUDGET.is_rotation_due()
}

fn run_errand(collector: &mut Collector<'static, Linux>, errand: ironheap_errand) {
    let is_desperate = errand == glue::IRONHEAP_AVERT_OOM;
    let is_scan_due = collector.is_running_out()
        || SCAN_WANTED.load(Relaxed)
        || BUDGET.is_scan_awaited()
        || BUDGET.is_scan_due(dead_bytes(), windows().table_bytes(), is_desperate);
    match errand {
        glue::IRONHEAP_ROTATE => rotate(collector),
        glue::IRONHEAP_SCAN => rotate_and_scan(collector),
        _ => {
            if is_scan_due {
                rotate_and_scan(collector);
            }
            let drains = errand != glue::IRONHEAP_ROUTINE && BUDGET.quarantined() != 0;
            if drains || BUDGET.is_rotation_due() {
                rotate(collector);
            }
        }
    }
}

/// Whether giving up `bytes` of the quarantine is worth a rotation, or sparing a task.
#[no_mangle]
extern "C" fn ironheap_is_worth_draining(bytes: usize) -> bool {
    bytes >= BUDGET.limit() / 8
}

#[no_mangle]
extern "C" fn ironheap_temporal_figure(figure: ironheap_figure) -> usize {
    match figure {
        glue::IRONHEAP_QUARANTINE_BYTES => BUDGET.quarantined(),
        glue::IRONHEAP_QUARANTINE_LIMIT => BUDGET.limit(),
        glue::IRONHEAP_DEAD_BYTES => dead_bytes(),
        glue::IRONHEAP_TABLE_BYTES if super::boot::is_on() => windows().table_bytes(),
        glue::IRONHEAP_TABLE_BYTES => 0,
        glue::IRONHEAP_ROTATIONS => ROTATIONS.load(Relaxed),
        glue::IRONHEAP_RELEASED_BYTES => RELEASED_BYTES.load(Relaxed),
        glue::IRONHEAP_SCANS => SCANS.load(Relaxed),
        glue::IRONHEAP_BLOCKED_PAGES => BLOCKED_PAGES.load(Relaxed),
        glue::IRONHEAP_LONGEST_PAUSE_NS => LONGEST_PAUSE_NS.load(Relaxed),
        glue::IRONHEAP_LAST_PAUSE_NS => LAST_PAUSE_NS.load(Relaxed),
        _ => LAST_SCAN_BYTES.load(Relaxed),
    }
}
