// SPDX-License-Identifier: GPL-2.0

//! The logic of protected memory, which only a gate can write.
//!
//! | Module | Holds |
//! |---|---|
//! | `mode` | what is protected |
//! | `pool`, `buddy`, `tree` | the pages of protected memory |
//! | `cache_rules` | which caches can be protected, and what is special about them |
//! | `registry` | which protected state a handle in ordinary memory stands for |
//! | `author`, `count`, `rcu_queue` | the life of credentials |
//! | `task_table` | a record for each task, with the next two |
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
mod buddy;
mod cache_rules;
mod contexts;
mod count;
pub mod mistakes;
mod mode;
mod pool;
#[allow(unsafe_code)]
mod raw;
mod rcu_queue;
mod registry;
mod task_creds;
mod task_table;
mod tree;

pub use author::Author;
pub use buddy::{Buddy, NotTaken, BLOCK_BYTES, BLOCK_ORDER, MAX_BLOCKS};
pub use cache_rules::{protected_policy, CacheRequest, FreeWatchers};
pub use contexts::{BulkStore, Registers, SavedContexts, TooDeep};
pub use count::{Count, GroupCount, Miscount};
pub use mode::Mode;
pub use pool::{Growth, Pool, Urgency, Wait};
pub use raw::extent::{ByteStore, Mapping};
pub use raw::for_store::ForStore;
pub use raw::list::{Link, Unlinked};
pub use raw::lock::{Interrupts, SpinLock};
pub use rcu_queue::RcuQueue;
pub use registry::Registry;
pub use task_creds::{Checked, Role, TaskCreds};
pub use task_table::{Record, TaskTable};
