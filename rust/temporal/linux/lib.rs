// SPDX-License-Identifier: GPL-2.0

//! The binding of `temporal` to Linux.

ironheap_linux::glue!("temporal", ironheap_linux::glue);
