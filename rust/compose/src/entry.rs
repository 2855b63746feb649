// SPDX-License-Identifier: GPL-2.0

//! The allocator's functions that C calls, as `core/glue.h` declares them.
//!
//! These modules offer nothing to other Rust, so only C can reach [`HEAPS`].

mod alloc;
mod cache;
mod debug;
mod facts;
mod free;
mod query;
mod refusal;

use crate::heaps::Heaps;

// SAFETY: `kmem_cache_init()` starts the heaps or panics. Before that, C calls only
// `ironheap_debug_review`, which does not use them.
const HEAPS: Heaps = unsafe { Heaps::assume_started() };
