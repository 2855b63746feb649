// SPDX-License-Identifier: MIT OR Apache-2.0

//! The state that decides who may touch what, stored where a stray write faults.
//!
//! [`ROOT`] is read-only once the library has started, and leads to the rest. That is read-only
//! too and written by the kernel's helper, or else lies under a key of its own, which is open for
//! writing only during a store.

mod bitmap;
mod heaps;
mod live;
mod lock;
mod root;
mod store;
mod table;
mod tag;

pub(crate) use bitmap::Bitmap;
pub(crate) use heaps::GRANULE;
pub(crate) use live::{Live, Locked};
pub(crate) use lock::Guard;
pub(crate) use root::ROOT;
pub(crate) use table::Entry;
pub(crate) use tag::{Id, Tag};
