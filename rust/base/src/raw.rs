// SPDX-License-Identifier: GPL-2.0

//! The crate's unsafe code: the traits that a platform must get right, and the types that reach
//! into the metadata store.

pub(crate) mod cpu;
pub(crate) mod lock;
pub(crate) mod pages;
pub(crate) mod store;
pub(crate) mod store_box;
