// SPDX-License-Identifier: GPL-2.0

//! The allocator's binding to Linux, and what every layer's binding stands on.
//!
//! It names no layer. [`aliasing::Aliasing`], [`bounding::Bounding`] and [`memory::MetaMemory`] are
//! each for one layer to implement and others to use, and the crate `compose` chooses the types.
//!
//! Only Kbuild compiles this crate. It must not use the `kernel` crate's allocating types, which
//! would call back into it.

#[macro_use]
pub mod abi;
pub mod aliasing;
pub mod arch;
pub mod boot;
pub mod bounding;
pub mod cpu;
pub mod debug;
pub mod free;
pub mod kmem_cache;
pub mod lock;
pub mod machine;
pub mod memory;
pub mod pages;
pub mod platform;
pub mod report;
pub mod services;
pub mod text;

glue!("core");
