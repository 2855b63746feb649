// SPDX-License-Identifier: GPL-2.0

//! The binding of `mpk` to Linux.

ironheap_linux::glue!("mpk", ironheap_linux::glue);
