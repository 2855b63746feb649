// SPDX-License-Identifier: GPL-2.0

//! Lists whose links lie apart from their objects.
//!
//! The order of a list is stored in *magazines*: 64 bytes that hold the addresses of up to six
//! entries. An entry, like a head, is one [`Link`] in an object that nobody trusts. Its word is
//! followed only if it leads into a magazine of the [`Pool`], and that magazine leads back.
//!
//! An entry gets a [`Reservation`] before it is added, so no change to a [`List`] can run out of
//! memory.
//!
//! Lock order: the caller's lock on a list, then the depot's.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]
#![deny(unsafe_code)]

mod cpu_cache;
mod credits;
mod depot;
mod insert;
mod link;
mod list;
mod pack;
mod page_list;
mod pool;
mod quick;
#[allow(unsafe_code)]
mod raw;
mod rcu;
mod refusal;
mod remove;
mod reorder;
mod reservation;
mod ring;
mod slots;
mod splice;
mod walk;

pub use credits::OutOfMemory;
pub use link::Link;
pub use list::List;
pub use pool::{Pool, Usage};
pub use raw::access::{
    GracePeriod, LockedEntry, LockedHead, LockedSlot, OnlyPool, RcuHead, RcuSlot,
};
pub use raw::magazine::MAGAZINES_PER_PAGE;
pub use raw::platform::Platform;
pub use refusal::{Fault, Refusal};
pub use reservation::Reservation;
pub use slots::{End, SLOTS};
pub use walk::Cursor;
