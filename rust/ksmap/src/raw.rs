// SPDX-License-Identifier: GPL-2.0

//! The crate's unsafe code: the types that reach protected memory by its address, and its lock.

pub(crate) mod extent;
pub(crate) mod for_store;
pub(crate) mod lock;
