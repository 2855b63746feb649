// SPDX-License-Identifier: GPL-2.0

//! The traits that a system implements, and the small types that hold the crate's unsafe code.
//!
//! They guard what Rust itself reads, writes and frees. The entries of a leaf are plain atomics to
//! the rest of the crate, which decides what they map and does not pass them on.

pub(crate) mod blocks;
pub(crate) mod dead;
pub(crate) mod machine;
pub(crate) mod ram;
pub(crate) mod roots;
pub(crate) mod store;
pub(crate) mod tables;
