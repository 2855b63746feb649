// SPDX-License-Identifier: GPL-2.0

//! What the spatial layer decides: which caches get what bounds, the values of canaries and dice,
//! and where a slab is mapped so that an unmapped page lies on either side.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]
#![forbid(unsafe_code)]

mod cells;
mod chance;
mod layout;
mod rules;

pub use cells::{Cells, Local, Machine, NoCell, Shared};
pub use chance::{dice, Canaries, DICE_STEP};
pub use layout::window_bytes;
pub use rules::{bounds_for, CacheKind};
