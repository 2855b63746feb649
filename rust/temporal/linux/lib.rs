// SPDX-License-Identifier: GPL-2.0

//! The binding of `temporal` to Linux.
//!
//! What depends on where metadata lies is in [`layer::Layer`], whose static and entry points are in
//! the crate `compose`.

mod arch;
pub mod boot;
pub mod layer;
mod machine;
mod ram;
mod worker;

ironheap_linux::glue!("temporal", ironheap_linux::glue);
