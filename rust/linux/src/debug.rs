// SPDX-License-Identifier: GPL-2.0

//! Debugged caches on Linux: their checks as C has them, and who allocated and freed an object.

use crate::glue::{self, gfp_t, ironheap_debugging, ironheap_track};
use crate::report::report_damage;
use core::num::NonZeroU32;
use ironheap_base::Violation;
use ironheap_slab::{Debugging, Track};

/// A track that is not known has no stack.
pub fn track_for_c(track: Option<Track>) -> ironheap_track {
    let (stack, pid, cpu, jiffies) = track.map_or((0, 0, 0, 0), |it| {
        (it.stack.get(), it.task, it.cpu, it.time)
    });
    ironheap_track {
        stack,
        pid,
        cpu,
        jiffies,
    }
}

pub(crate) fn track(gfp: Option<gfp_t>) -> Option<Track> {
    // A free may come under any lock, so it does not even wake kswapd.
    let gfp = gfp.unwrap_or(0) & !glue::IRONHEAP_GFP_DIRECT_RECLAIM;
    let mut track = track_for_c(None);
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
