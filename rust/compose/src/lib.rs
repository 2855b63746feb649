// SPDX-License-Identifier: GPL-2.0

//! The kernel's heaps, and the layers joined to them and to each other.
//!
//! This is the only Rust that names two layers. It chooses the types that the bindings leave open,
//! and so has the statics and the entry points that depend on those.

mod entry;
mod heaps;
#[cfg(CONFIG_IRONHEAP_KSMAP)]
mod ksmap;
#[cfg(CONFIG_IRONHEAP_LISTS)]
mod lists;
mod memory;
#[cfg(CONFIG_IRONHEAP_RERAND)]
mod rerand;
#[cfg(CONFIG_IRONHEAP_SPATIAL)]
mod spatial;
#[cfg(CONFIG_IRONHEAP_TEMPORAL)]
mod temporal;
