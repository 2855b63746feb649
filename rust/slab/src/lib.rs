// SPDX-License-Identifier: GPL-2.0

//! A slab allocator whose state lies apart from its objects.
//!
//! Only `debug` reads or writes an object. All that the allocator knows is in the metadata store:
//!
//! | Module | Holds |
//! |---|---|
//! | `table` | for each page frame, the slab that it belongs to |
//! | `slab`, `state` | for each slab, a descriptor and a map with the state of every slot |
//! | `node` | for each cache and NUMA node, the slabs that have free slots |
//! | `sheaf` | for each cache and CPU, slots ready to be handed out |
//! | `quarantine`, `scan` | slabs that have ended, and the way back for dead slots |
//! | `arena` | the exact-fit allocator that all of these come from |
//!
//! # Locking
//!
//! There is a lock for each node of each cache, one for each arena and one for retired slabs. No
//! two are ever held at once, and the platform is not asked for pages under any. A sheaf takes no
//! lock: it belongs to its CPU, and an interrupt that finds it in use goes to the node instead.
//!
//! # Lifetimes
//!
//! A slab stays while any of its slots is off its free list, and a cache while it has a slab. An
//! address from a caller proves neither, so it is looked up with the task pinned, and a descriptor
//! is kept for a grace period after it has left the table.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]

mod alloc;
mod arena;
mod cache;
mod census;
mod debug;
mod free;
mod geometry;
mod grow;
mod heap;
mod inspect;
mod leak;
mod list;
mod meta;
mod node;
mod platform;
mod policy;
mod quarantine;
mod refusal;
mod retire;
mod sampled;
mod scan;
mod sheaf;
mod slab;
mod state;
mod table;

pub use cache::{Cache, CacheSpec, OwnedCache, Usage};
pub use census::NodeUsage;
pub use debug::{Choice, DebugOptions, Debugging, History, Track};
pub use free::Refused;
pub use geometry::{Geometry, Shape};
pub use heap::{CreateError, Heap, HeapSpec};
pub use inspect::{Object, Part};
pub use platform::{Freed, Platform};
pub use policy::{KernelOptions, Policy, Requested, Reuse};
pub use quarantine::Quarantined;
pub use sampled::{Sampled, SampledMistake, Verdict};
pub use scan::Noted;
pub use state::SlotState;
