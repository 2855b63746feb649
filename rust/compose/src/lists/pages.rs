// SPDX-License-Identifier: GPL-2.0

//! What only the lists need of the store: locks in it, numbers for its pages, and their return.

#[cfg(CONFIG_IRONHEAP_KSMAP)]
use crate::ksmap::{self, Guarded};
use crate::platform::Linux;
use ironheap_base::{Address, Block, Frame, PageSource, Purpose};

/// A lock that can lie in its pages.
#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub(crate) type MetaLock = ironheap_ksmap::SpinLock<crate::store::MetaStore, Linux>;
#[cfg(not(CONFIG_IRONHEAP_KSMAP))]
pub(crate) type MetaLock = crate::lock::Lock;

/// # Safety
///
/// `block` came from `store::get_pages`, and is not used again.
pub(super) unsafe fn put_pages(block: Block) {
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    if ksmap::all_guarded() {
        // SAFETY: The caller vouches for it.
        return unsafe { Guarded::release(Purpose::Metadata, block) };
    }
    // SAFETY: The caller vouches for it.
    unsafe { Linux::release(Purpose::Metadata, block) }
}

/// Differs for any two pages. It is below [`page_limit`] for each that `store::get_pages` can give.
#[inline(always)]
pub(super) fn page_number(address: Address) -> Frame {
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    if ksmap::all_guarded() {
        return Frame(ksmap::view_page(address));
    }
    Linux::frame_of(address)
}

pub(super) fn page_limit() -> Frame {
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    if ksmap::all_guarded() {
        return Frame(ksmap::VIEW_PAGES);
    }
    crate::heap::heap().frame_limit()
}
