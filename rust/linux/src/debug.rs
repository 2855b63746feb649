// SPDX-License-Identifier: GPL-2.0

//! Debugged caches on Linux: `slab_debug=`, and the owners of objects.

use crate::glue::{self, gfp_t, ironheap_debugging, ironheap_track};
use crate::heap::{with_cache, with_heap};
use crate::platform::{breathe, Owner};
use crate::report::report_damage;
use crate::text::CText;
use core::ffi::c_ulong;
use core::num::NonZeroU32;
use ironheap_base::{Address, Violation};
use ironheap_slab::{Choice, DebugOptions, Debugging, Track};

const NO_TRACK: ironheap_track = ironheap_track {
    stack: 0,
    pid: 0,
    cpu: 0,
    jiffies: 0,
};

/// The part of `Platform` that every heap with ordinary objects shares.
macro_rules! platform_hooks {
    () => {
        fn track(gfp: Option<$crate::glue::gfp_t>) -> Option<ironheap_slab::Track> {
            $crate::debug::track(gfp)
        }

        fn damaged(violation: &ironheap_base::Violation) {
            $crate::debug::damaged(violation)
        }
    };
}
pub(crate) use platform_hooks;

pub(crate) fn track(gfp: Option<gfp_t>) -> Option<Track> {
    // A free may come under any lock, so it does not even wake kswapd.
    let gfp = gfp.unwrap_or(0) & !glue::IRONHEAP_GFP_DIRECT_RECLAIM;
    let mut track = NO_TRACK;
    // SAFETY: With these flags it can be called wherever the allocator can.
    unsafe { glue::ironheap_track_caller(&mut track, gfp) };
    Some(Track {
        stack: NonZeroU32::new(track.stack)?,
        task: track.pid,
        cpu: track.cpu,
        time: track.jiffies,
    })
}

pub(crate) fn damaged(violation: &Violation) {
    // SAFETY: It only looks at the stack.
    report_damage(violation, unsafe { glue::ironheap_allocator_caller() })
}

impl From<ironheap_debugging> for Debugging {
    fn from(checks: ironheap_debugging) -> Self {
        Self {
            free_list: checks.free_list,
            red_zones: checks.red_zones,
            poison: checks.poison,
            owners: checks.owners,
        }
    }
}

impl From<Debugging> for ironheap_debugging {
    fn from(checks: Debugging) -> Self {
        Self {
            free_list: checks.free_list,
            red_zones: checks.red_zones,
            poison: checks.poison,
            owners: checks.owners,
        }
    }
}

/// Logs each letter of `options` that is ignored, and says whether they need the stack depot.
#[no_mangle]
extern "C" fn ironheap_debug_review(options: CText<'_>) -> bool {
    let options = DebugOptions(options.to_bytes());
    for letter in options.unknown_letters() {
        // SAFETY: It only prints.
        unsafe { glue::ironheap_log_ignored_letter(letter) }
    }
    options.records_owners()
}

/// Finds the checks for a new cache, and says whether it is to get `SLAB_FAILSLAB`.
#[no_mangle]
extern "C" fn ironheap_debug_choose(
    options: Option<CText<'_>>,
    name: CText<'_>,
    serves_a_debugger: bool,
    checks: &mut ironheap_debugging,
) -> bool {
    let choose = |options| DebugOptions(options).choice_for(name.to_bytes());
    let given = options.and_then(|options| choose(options.to_bytes()));
    let built_in = || cfg!(CONFIG_SLUB_DEBUG_ON).then(|| choose(b"")).flatten();
    let mut choice: Choice = given.or_else(built_in).unwrap_or_default();
    // Its objects are themselves records of backtraces.
    choice.debugging.owners &= choice.is_named || !serves_a_debugger;
    *checks = choice.debugging.into();
    choice.fault_injection
}

/// Says whether `object` was a live one of a debugged cache, and of `expected` if there is one.
#[no_mangle]
pub(crate) extern "C" fn ironheap_free_debugged(expected: Option<Owner>, object: Address) -> bool {
    let freed = match expected {
        Some(owner) => with_cache!(owner, |heap, cache| heap.free_debugged(object, Some(cache))),
        None => with_heap!(|heap| heap.free_debugged(object, None)),
    };
    freed.is_ok()
}

/// # Safety
///
/// `object` is what an allocation is about to return.
#[no_mangle]
unsafe extern "C" fn ironheap_narrow(object: Address, size: usize) {
    // SAFETY: The caller vouches for it.
    unsafe { with_heap!(|heap| heap.narrow(object, size)) }
}

/// Says how much damage there was. It may sleep.
#[no_mangle]
extern "C" fn ironheap_cache_validate(owner: Owner) -> c_ulong {
    with_cache!(owner, |heap, cache| heap.validate(cache, breathe)) as c_ulong
}

/// A track that is not known has no stack.
#[no_mangle]
extern "C" fn ironheap_history_of(
    address: Address,
    allocated: &mut ironheap_track,
    freed: &mut ironheap_track,
) {
    let for_c = |track: Track| ironheap_track {
        stack: track.stack.get(),
        pid: track.task,
        cpu: track.cpu,
        jiffies: track.time,
    };
    let history = with_heap!(|heap| heap.history(address));
    *allocated = history.allocated.map_or(NO_TRACK, for_c);
    *freed = history.freed.map_or(NO_TRACK, for_c);
}
