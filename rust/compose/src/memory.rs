// SPDX-License-Identifier: GPL-2.0

//! Where the layers keep their own metadata.

#![allow(unused_imports)] // Some configurations have no layer with any.

#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub(crate) use ironheap_ksmap_linux::Memory;
#[cfg(not(CONFIG_IRONHEAP_KSMAP))]
pub(crate) use ironheap_linux::memory::Ordinary as Memory;
