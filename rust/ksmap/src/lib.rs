// SPDX-License-Identifier: GPL-2.0

//! The logic of a domain of memory that only a gate can write.
//!
//! | Module | Holds |
//! |---|---|
//! | `buddy`, `tree` | the domain's pages |
//! | `lock` | a lock whose word lies in the domain |
//! | `registry` | which protected state a handle in ordinary memory stands for |
//! | `count`, `graveyard` | the life of credentials |
//! | `binding` | which credentials are a task's |
//! | `frames` | copies of a task's interrupted contexts |
//!
//! All of it is written through an [`ironheap_base::Store`], which the platform makes the gate.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]

mod binding;
mod buddy;
mod count;
mod frames;
mod graveyard;
mod lock;
mod registry;
mod tree;

pub use binding::{Binding, Checked, Role};
pub use buddy::{Buddy, NotTaken, BLOCK_BYTES, BLOCK_ORDER, MAX_BLOCKS};
pub use count::{Count, GroupCount, Miscount};
pub use frames::{Frames, Registers, TooDeep};
pub use graveyard::{Graveyard, Plot};
pub use lock::{Interrupts, SpinLock};
pub use registry::Registry;
pub use tree::Peek;
