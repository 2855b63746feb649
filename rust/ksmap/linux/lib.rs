// SPDX-License-Identifier: GPL-2.0

//! The binding of `ksmap` to Linux.

ironheap_linux::glue!("ksmap", ironheap_linux::glue);
