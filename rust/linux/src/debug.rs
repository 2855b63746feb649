// SPDX-License-Identifier: GPL-2.0

//! The checks of debugged caches as C has them, and who allocated and freed an object.

use crate::glue::{self, gfp_t, ironheap_debugging, ironheap_track};
use crate::report::report_damage;
use core::num::NonZeroU32;
use ironheap_base::{Address, Violation};
use ironheap_slab::{Caller, Debugging, History, Track};

/// Who allocated an object, and who freed it. What is not known is zero.
pub fn history_for_c(history: &History) -> [ironheap_track; 2] {
    [
        track_for_c(history.allocated, history.allocated_by),
        track_for_c(history.freed, history.freed_by),
    ]
}

/// All of the kernel's code lies in the last 2 GiB.
#[inline(always)]
pub(crate) fn plain_caller(address: Address) -> Option<Caller> {
    (address.0 >= i32::MIN as usize).then_some(Caller(address.0 as u32))
}

/// A driver may run elsewhere than where it was loaded.
#[inline(always)]
pub(crate) fn caller(address: Address) -> Caller {
    // SAFETY: It takes any address, in any context.
    let loaded = || Address(unsafe { glue::ironheap_load_address(address.0 as _) } as usize);
    (plain_caller(address).or_else(|| plain_caller(loaded()))).unwrap_or_default()
}

/// What is not known is zero.
pub fn track_for_c(track: Option<Track>, caller: Caller) -> ironheap_track {
    let (stack, pid, cpu, jiffies) = track.map_or((0, 0, 0, 0), |it| {
        (it.stack.get(), it.task, it.cpu, it.time)
    });
    ironheap_track {
        stack,
        pid,
        cpu,
        jiffies,
        caller: caller.0 as i32 as _,
    }
}

pub(crate) fn track(gfp: Option<gfp_t>) -> Option<Track> {
    // A free may come under any lock, so it does not even wake kswapd.
    let gfp = gfp.unwrap_or(0) & !glue::IRONHEAP_GFP_DIRECT_RECLAIM;
    let mut track = track_for_c(None, Caller::default());
    // SAFETY: With these flags it can be called wherever the allocator can.
    unsafe { glue::ironheap_track_caller(&mut track, gfp) };
    Some(Track {
        stack: NonZeroU32::new(track.stack)?,
        task: track.pid,
        cpu: track.cpu,
        time: track.jiffies,
    })
}

/// Reports damage that the caller has come upon, and has not caused.
pub fn damaged(violation: &Violation, history: &History) {
    // SAFETY: It only looks at the stack.
    let finder = unsafe { glue::ironheap_allocator_caller() };
    report_damage(violation, finder, &history_for_c(history))
}

impl From<&ironheap_debugging> for Debugging {
    fn from(checks: &ironheap_debugging) -> Self {
        Self {
            free_list: checks.free_list,
            red_zones: checks.red_zones,
            poison: checks.poison,
            store_user: checks.store_user,
        }
    }
}

impl From<Debugging> for ironheap_debugging {
    fn from(checks: Debugging) -> Self {
        Self {
            free_list: checks.free_list,
            red_zones: checks.red_zones,
            poison: checks.poison,
            store_user: checks.store_user,
        }
    }
}
