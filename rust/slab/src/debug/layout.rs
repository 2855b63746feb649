// SPDX-License-Identifier: GPL-2.0

//! How the checks change a cache's layout.
//!
//! ```text
//! | object ... tail | red zone after it | red zone before the next | object ...
//! ```
//!
//! Slots start where their objects do, so the first object of a slab has no red zone before it.

use crate::geometry::Geometry;
use crate::policy::{Policy, Reuse};

/// The red zone before an object, and the least that there is after it.
pub(crate) const RED_ZONE: usize = 8;

/// Keeps down the number of slots in a slab, each of which has a record and may be walked.
const MIN_STRIDE: usize = 32;

/// Lays out a cache, and takes from its `policy` the checks that cannot go with it.
pub(crate) fn lay_out(
    policy: &mut Policy,
    size: usize,
    align: usize,
    max_order: u8,
) -> Option<Geometry> {
    let geometry = match policy.reuse {
        Reuse::Scanned => Geometry::short_lived,
        _ => Geometry::new,
    };
    let plain = geometry(size, align, max_order)?;
    let padded_size = size.saturating_add(2 * RED_ZONE).max(MIN_STRIDE);
    let with_red_zones = geometry(padded_size, align, max_order);
    let debugging = &mut policy.debugging;
    debugging.red_zones &= with_red_zones.is_some();
    // What these objects hold is still of use when they are free.
    debugging.poison &= !policy.construct && !policy.defer_release;
    if !debugging.any() {
        Some(plain)
    } else if debugging.red_zones {
        with_red_zones
    } else {
        geometry(size.max(MIN_STRIDE), align, max_order)
    }
}
