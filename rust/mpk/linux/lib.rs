// SPDX-License-Identifier: GPL-2.0

//! The binding of libmpk's kernel helper to Linux.

mod entry;
mod record;
mod registry;

ironheap_linux::glue!("mpk", ironheap_linux::glue);
