// SPDX-License-Identifier: GPL-2.0

//! The binding of `rerand` to Linux.

ironheap_linux::glue!("rerand", ironheap_linux::glue);
