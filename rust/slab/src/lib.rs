// SPDX-License-Identifier: GPL-2.0

//! A slab allocator whose state lies apart from its objects.
//!
//! Only a debugged, guarded or bounded cache reads or writes an object. All that the allocator knows
//! is in the metadata store:
//!
//! | Metadata | Holds |
//! |---|---|
//! | `FrameTable` | for each page frame, the slab that it belongs to |
//! | `Slab` | for each slab, a descriptor and a map with the state of every slot |
//! | `Shard` | for each cache, and each NUMA node or CPU, its slabs that have free slots |
//! | `Sheaf` | for each cache and CPU, slots ready to be handed out |
//! | `Waiting` | for each CPU, slabs that have ended there, until their grace period is over |
//! | `Quarantine` | for each CPU, the scanned slabs that it has made and that have ended |
//! | `Arena` | the exact-fit allocator that all of these come from |
//!
//! `raw` has these types and all unsafe code. The other modules decide what to do with them.
//!
//! # Locking
//!
//! There is a lock for each shard, each arena, each CPU's ended slabs and its quarantine. No two
//! are ever held at once, and the platform is not asked for pages under any. A sheaf takes no lock:
//! it belongs to its CPU, and an interrupt that finds it in use goes to a shard instead.
//!
//! # Lifetimes
//!
//! A slab stays while any of its slots is off its free list, and a cache while it has a slab. An
//! address from a caller proves neither, so it is looked up with the task pinned, and a descriptor
//! stays for a grace period after it has left the table. Meanwhile it can describe the same block
//! for the same cache again, and nothing else.
//!
//! No sequence of safe calls corrupts the metadata. The objects are another matter: an object is an
//! address, and [`Heap::free`] cannot know whether its caller is the object's holder. Code that
//! turns an address into a reference must know that nobody frees it meanwhile.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]
#![deny(unsafe_code)]

mod alloc;
mod arena;
mod bounds;
mod cache;
mod debug;
mod error;
mod flags;
mod free;
mod geometry;
mod grow;
mod guard;
mod heap;
mod inspect;
mod leak;
mod lookup;
mod overrun;
mod policy;
mod quarantine;
#[allow(unsafe_code)]
mod raw;
mod refusal;
mod retire;
mod sampled;
mod scan;
mod shuffle;
mod size_class;
mod spec;
mod state;
mod table;
mod usage;

pub use bounds::Asked;
pub use debug::options::{Choice, DebugOptions};
pub use debug::track::{Caller, History, Track};
pub use error::{CreateError, Refused};
pub use geometry::{Geometry, Shape};
pub use inspect::{Object, Part};
pub use policy::{Bounds, Debugging, KernelOptions, Policy, Requested, Reuse};
pub use quarantine::{DeadSlab, Pages};
pub use raw::cache::OwnedCache;
pub use raw::types::{Cache, Freed, Heap, Platform};
pub use sampled::{Sampled, SampledMistake, Verdict};
pub use scan::Contents;
pub use spec::{CacheSpec, HeapSpec};
pub use state::SlotState;
pub use usage::{NodeUsage, Usage};
