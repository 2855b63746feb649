// SPDX-License-Identifier: GPL-2.0

//! The binding of `temporal` to Linux.
//!
//! What depends on where metadata lies is in [`layer::Layer`], whose static and entry points are in
//! the crate `compose`.

pub mod boot;
mod crew;
pub mod layer;
mod machine;
mod ram;
pub mod roots;
mod worker;

ironheap_linux::glue!("temporal", ironheap_linux::glue);
