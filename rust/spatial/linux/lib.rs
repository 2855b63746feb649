// SPDX-License-Identifier: GPL-2.0

//! The spatial layer's binding to Linux.

mod layer;
mod machine;

pub use layer::{adjust, Spatial};

ironheap_linux::glue!("spatial", ironheap_linux::glue);
