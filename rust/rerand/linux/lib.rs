// SPDX-License-Identifier: GPL-2.0

//! The binding of `rerand` to Linux.
//!
//! The mover's records lie in a `MetaMemory` that the crate `compose` chooses. So that crate has
//! the one [`Rerand`], and the entry points that use it. The others are here.

mod load;
mod machine;
mod mover;
mod settings;

pub use mover::Rerand;

ironheap_linux::glue!("rerand", ironheap_linux::glue);
