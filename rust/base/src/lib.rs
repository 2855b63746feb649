// SPDX-License-Identifier: GPL-2.0

//! What every Ironheap layer stands on: addresses, the traits through which it asks for pages,
//! locks and the current CPU, the metadata store, and violations.
//!
//! Nothing here knows of Linux. The same source builds under cargo and under Kbuild.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]
#![deny(unsafe_code)]

mod address;
mod damage;
mod name;
#[allow(unsafe_code)]
mod raw;
mod violation;
mod word;

pub use address::{Address, Frame, Node, PAGE_SHIFT, PAGE_SIZE};
pub use damage::Damage;
pub use name::Name;
pub use raw::cpu::Cpus;
pub use raw::lock::{Guard, Locked, RawLock};
pub use raw::pages::{Block, Effort, PageSource, Placement, Purpose, MAX_ORDER};
pub use raw::store::{Cell, PlainStore, Store, WritesAnywhere};
pub use raw::store_box::StoreBox;
pub use violation::{Kind, Mistake, Response, Violation};
pub use word::Word;
