// SPDX-License-Identifier: MIT OR Apache-2.0

//! Listing the process's threads when no file can be opened, by asking Linux about each id.
//!
//! Linux hands out ids in a circle, so a new thread is usually just after the last one found.

use crate::error::Result;
use crate::sys;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// Linux's `PID_MAX_LIMIT`.
pub(super) const THREAD_IDS: usize = 1 << 22;
/// After so many ids in vain, the thread that is missing may have exited.
const RECOUNT: usize = 1 << 14;

// Hints, used under the library's lock: each id is checked before it counts.
static KNOWN: [AtomicU64; THREAD_IDS / 64] = [const { AtomicU64::new(0) }; THREAD_IDS / 64];
static LAST_FOUND: AtomicUsize = AtomicUsize::new(0);

fn is_thread_of(process: usize, tid: usize) -> bool {
    // SAFETY: Signal 0 is not sent.
    unsafe { sys::call(libc::SYS_tgkill, [process, tid, 0]) }.is_ok()
}

/// Visits and counts the known threads, and forgets those that are gone.
fn recall(process: usize, mut visit: impl FnMut(usize)) -> usize {
    let mut alive = 0;
    for (index, word) in KNOWN.iter().enumerate() {
        let mut bits = word.load(Relaxed);
        while bits != 0 {
            let bit = bits.trailing_zeros() as usize;
            bits &= bits - 1;
            if is_thread_of(process, 64 * index + bit) {
                visit(64 * index + bit);
                alive += 1;
            } else {
                word.fetch_and(!(1 << bit), Relaxed);
            }
        }
    }
    alive
}

/// Searches until it knows `count()` threads, and gives `visit` each one's id.
#[cold]
pub(super) fn list(count: impl Fn() -> Result<usize>, visit: impl FnMut(usize)) -> Result<()> {
    let process = std::process::id() as usize;
    let first = match LAST_FOUND.load(Relaxed) {
        0 => process,
        tid => tid,
    };
    let mut missing = 0;
    for step in 0..THREAD_IDS {
        if step % RECOUNT == 0 {
            missing = count()?.saturating_sub(recall(process, drop));
        }
        if missing == 0 {
            break;
        }
        let tid = first.wrapping_add(step) % THREAD_IDS;
        let bit = 1 << (tid % 64);
        if is_thread_of(process, tid) && KNOWN[tid / 64].fetch_or(bit, Relaxed) & bit == 0 {
            LAST_FOUND.store(tid, Relaxed);
            missing -= 1;
        }
    }
    recall(process, visit);
    Ok(())
}
