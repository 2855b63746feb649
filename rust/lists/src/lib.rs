// SPDX-License-Identifier: GPL-2.0

//! Lists whose links lie apart from their objects.
//!
//! The order of a list is kept in *magazines*: 64 bytes that hold the addresses of up to six
//! entries. An entry, like a head, is one [`Link`] in an object that nobody trusts. Its word is
//! followed only if it leads into a magazine of the [`Pool`], and that magazine leads back.
//!
//! An entry reserves [`Room`] before it is added, so no change to a [`List`] can run out of memory.
//!
//! Lock order: the caller's lock on a list, then the depot's.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]

mod depot;
mod insert;
mod link;
mod list;
mod magazine;
mod pack;
mod page;
mod platform;
mod pool;
mod quick;
mod rcu;
mod refusal;
mod registry;
mod remove;
mod reorder;
mod ring;
mod splice;
mod stock;
mod walk;

pub use link::{Link, Room};
pub use list::{End, List};
pub use magazine::SLOTS;
pub use page::MAGAZINES_PER_PAGE;
pub use platform::Platform;
pub use pool::{OutOfMemory, Pool, Usage};
pub use refusal::{Fault, Refusal};
pub use walk::Cursor;
