// SPDX-License-Identifier: GPL-2.0

//! The logic of protected memory, which only a gate can write.
//!
//! | Module | Holds |
//! |---|---|
//! | `mode`, `gate_kind` | what is protected, and by which gate |
//! | `pool`, `buddy`, `tree`, `block` | the pages of protected memory |
//! | `cache_rules` | which caches can be protected, and what is special about them |
//! | `registry` | which protected state a handle in ordinary memory stands for |
//! | `secrets` | what vouches for words that lie in ordinary memory |
//! | `author`, `cred_count`, `group_count` | the life of credentials and of group lists |
//! | `task_creds` | which credentials are a task's |
//! | `contexts` | copies of a task's interrupted contexts |
//! | `mistakes` | the layer's kinds of violation |
//!
//! All of it is written through an [`ironheap_base::Store`], which the platform makes the gate.
//! The gate reaches only protected memory, so safe code cannot make a value for it: see
//! [`ForStore`].

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]
#![deny(unsafe_code)]

mod author;
mod block;
mod buddy;
mod cache_rules;
mod contexts;
mod cred_count;
mod gate_kind;
mod group_count;
pub mod mistakes;
mod mode;
mod pool;
#[allow(unsafe_code)]
mod raw;
mod registry;
mod secrets;
mod task_creds;
mod tree;

pub use author::Author;
pub use block::{BLOCK_BYTES, BLOCK_ORDER, MAX_BLOCKS};
pub use buddy::{Buddy, NotTaken};
pub use cache_rules::{protected_policy, CacheRequest, FreeWatchers};
pub use contexts::{BulkStore, Registers, SavedContexts, TooDeep};
pub use cred_count::{CodedCount, CredCount, Holders, Miscount};
pub use gate_kind::{GateKind, GateSetting, Obstacles};
pub use group_count::GroupCount;
pub use mode::Mode;
pub use pool::{Growth, Pool, Shrinkage, Trim, Urgency, Wait};
pub use raw::extent::{ByteStore, Mapping};
pub use raw::for_store::ForStore;
pub use raw::lock::{Interrupts, SpinLock};
pub use registry::Registry;
pub use secrets::{Secrets, Tag};
pub use task_creds::{Acting, Checked, Pointers, TaskCreds};
