// SPDX-License-Identifier: GPL-2.0

//! Ironheap on Linux: the platform that the allocator runs on, and the functions that C calls.
//!
//! Only Kbuild compiles this crate. It must not use the `kernel` crate's allocating types, which
//! would call back into it.

mod cpu;
mod debug;
mod entry;
mod heap;
#[cfg(CONFIG_IRONHEAP_KSMAP)]
mod ksmap;
#[cfg(CONFIG_IRONHEAP_LISTS)]
mod lists;
mod lock;
#[cfg(CONFIG_IRONHEAP_MPK)]
mod mpk;
mod pages;
mod platform;
mod report;
#[cfg(CONFIG_IRONHEAP_RERAND)]
mod rerand;
#[cfg(any(
    CONFIG_IRONHEAP_LISTS,
    CONFIG_IRONHEAP_RERAND,
    CONFIG_IRONHEAP_TEMPORAL
))]
mod store;
#[cfg(CONFIG_IRONHEAP_TEMPORAL)]
mod temporal;
mod text;

/// The C shims, as declared in `glue.h`.
#[allow(clippy::all, dead_code, non_camel_case_types, unreachable_pub)]
mod glue {
    include!(env!("IRONHEAP_GLUE"));
}
