// SPDX-License-Identifier: GPL-2.0

//! The protected domain on Linux.
//!
//! It is mapped twice: in a read-only *view*, where all pointers lead, and in a writable *alias*
//! that only the gate can reach. Whatever decides where the gate writes is in the domain too, or
//! is read-only once the kernel has booted, or is checked against one of those.

mod boot;
mod caches;
mod cred;
mod domain;
mod entry;
mod gate;
mod groups;
mod platform;
#[cfg(CONFIG_IRONHEAP_TEMPORAL)]
mod scan;
mod tasks;

pub(crate) use boot::{all_guarded, guarded_heap, is_protected_at, protected_heap};
pub(crate) use caches::{create, forget, resolve, Resolved};
#[cfg(CONFIG_IRONHEAP_TEMPORAL)]
pub(crate) use scan::{for_each_readable_object, note_pointer, with_protected_heap};
#[cfg(any(
    CONFIG_IRONHEAP_LISTS,
    CONFIG_IRONHEAP_RERAND,
    CONFIG_IRONHEAP_TEMPORAL
))]
pub(crate) use {gate::Anywhere, platform::Guarded};

use crate::glue;
use ironheap_base::Address;

const VIEW: Address = Address(glue::IRONHEAP_VIEW as usize);
const MAP_SHIFT: u32 = glue::IRONHEAP_MAP_SHIFT;

/// From an address in the view to the same byte in the alias.
const TO_ALIAS: usize = 2 << MAP_SHIFT;

/// Whether `address` is the domain's, in constant time.
#[inline(always)]
pub(crate) fn contains(address: Address) -> bool {
    address.0 as isize >> MAP_SHIFT == VIEW.0 as isize >> MAP_SHIFT
}

/// How many pages of the view the pools can reach.
pub(crate) const VIEW_PAGES: usize = boot::RECORDS >> ironheap_base::PAGE_SHIFT;

/// The number of a page of the view. It is too high if `address` is not there.
#[inline(always)]
pub(crate) fn view_page(address: Address) -> usize {
    address.offset_from(VIEW) >> ironheap_base::PAGE_SHIFT
}
