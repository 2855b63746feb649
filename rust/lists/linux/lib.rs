// SPDX-License-Identifier: GPL-2.0

//! The binding of `lists` to Linux: the platform, and the functions behind `<linux/ilist.h>`.
//!
//! The fast paths inline the metadata store, which is a type parameter here. So the crate `compose`
//! has the pool, and gives each function of [`change`] and [`walk`] its name in C.

pub mod change;
pub mod instance;
pub mod platform;
mod report;
pub mod walk;

ironheap_linux::glue!("lists", ironheap_linux::glue);
