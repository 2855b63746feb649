// SPDX-License-Identifier: GPL-2.0

//! The traits that a system implements, and the small types that hold the crate's unsafe code.
//!
//! They guard what Rust itself reads, writes and frees. The entries of a page table are plain
//! atomics to the rest of the crate, which decides what they map and does not pass them on.

pub(crate) mod blocks;
pub(crate) mod chain;
pub(crate) mod closing;
pub(crate) mod machine;
pub(crate) mod names;
pub(crate) mod pages;
pub(crate) mod ram;
pub(crate) mod roots;
pub(crate) mod tables;
pub(crate) mod targets;
pub(crate) mod walk;
