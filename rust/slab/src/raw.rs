// SPDX-License-Identifier: GPL-2.0

//! The crate's unsafe code: the types that reach into the metadata store.
//!
//! | Type | Proves that |
//! |---|---|
//! | `Meta<'a, T>`, `SlabRef<'a>`, `SlotRef<'a>` | the metadata exists, by a pin or by its owner |
//! | `Slot`, `Claimed` | the holder alone has the slot, and so that its slab exists |
//! | `SlabBlock`, `Owned<Slab, Stage>` | the holder alone may take the slab to its next stage |
//! | `MetadataBlock`, `Chunk` | nobody uses that memory |
//! | `OpenSheaf` | nobody else uses the sheaf |
//! | `Bytes`, `Unused` | those bytes of a debugged or guarded slab are mapped, and belong to the allocator |
//! | `Slack` | those bytes after an object are mapped |
//!
//! Cells and locks are made only here, by the constructors that move them into the store. Metadata
//! is freed only here, by functions that consume its owner or are unsafe.
//!
//! # What the types do not prove
//!
//! The rest of the crate must see to these, most of which would cost a check in each free:
//!
//! - A `Slot` goes only into a sheaf of its own cache, and back to its slab's shard. A build with
//!   debug assertions checks the shard.
//! - Slabs move only between shards of one cache and node.
//! - A `Chunk` goes only into the bins of its own arena, and a slab only to its own heap.
//! - What is given to `Slot::clear` and `Slot::guard_slack` as the end of a slot is no more than that.
//! - A new cache gets the geometry that `debug::layout` has made for it.
//! - `start_due_grace_period` is called only as `retire` describes.
//! - Only its owner touches the bytes of a slab that `is_quarantined`.
//! - A sheaf's `Stack` is dropped and not forgotten, as that is when its length is written back.
//!
//! This module also counts on `arena`, `geometry`, `retire`, `state` and `table` to do what their
//! documentation says.

pub(crate) mod arena;
pub(crate) mod bins;
pub(crate) mod cache;
pub(crate) mod chunk;
pub(crate) mod debug;
pub(crate) mod end;
mod entry;
mod facts;
mod fused;
pub(crate) mod guard;
pub(crate) mod level;
mod list;
pub(crate) mod meta;
pub(crate) mod new_slab;
mod partitions;
pub(crate) mod pinned;
mod quarantine;
pub(crate) mod queue;
mod shard;
mod shards;
pub(crate) mod sheaf;
mod slab;
mod slack;
pub(crate) mod slot;
pub(crate) mod types;
