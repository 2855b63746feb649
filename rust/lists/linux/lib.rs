// SPDX-License-Identifier: GPL-2.0

//! The binding of `lists` to Linux.

ironheap_linux::glue!("lists", ironheap_linux::glue);
