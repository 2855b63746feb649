// SPDX-License-Identifier: GPL-2.0

//! What every Ironheap layer stands on: addresses, the traits through which it asks for pages,
//! locks and the current CPU, the metadata store, and violations.
//!
//! Nothing here knows of Linux. The same source builds under cargo and under Kbuild.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]

mod address;
mod cpu;
mod damage;
mod kept;
mod lock;
mod pages;
mod store;
mod violation;
mod word;

pub use address::{Address, Frame, Node, PAGE_SHIFT, PAGE_SIZE};
pub use cpu::Cpus;
pub use damage::Damage;
pub use kept::Kept;
pub use lock::{Guard, Locked, RawLock};
pub use pages::{Block, Effort, PageSource, Placement, Purpose, MAX_ORDER};
pub use store::{Cell, PlainStore, Store};
pub use violation::{Mistake, Name, Response, Violation, ViolationKind};
pub use word::Word;
