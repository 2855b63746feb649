// SPDX-License-Identifier: GPL-2.0

//! Pages for a layer's own metadata. Under `ironheap.ksmap=all` they lie in the protected domain.

use crate::glue::gfp_t;
use crate::platform::Linux;
use ironheap_base::{Address, Block, Effort, Frame, PageSource, Placement, Purpose};

/// The way to write these pages, wherever they are.
pub(crate) type MetaStore = ironheap_base::PlainStore;

/// A lock that can lie in them.
pub(crate) type MetaLock = crate::lock::Lock;

pub(crate) fn get_pages(order: u8, gfp: gfp_t) -> Option<Block> {
    Linux::alloc(
        Purpose::Metadata,
        order,
        Placement::Anywhere,
        Effort::Full,
        gfp,
    )
}

/// # Safety
///
/// `block` came from [`get_pages`], and is not used again.
pub(crate) unsafe fn put_pages(block: Block) {
    // SAFETY: The caller vouches for it.
    unsafe { Linux::release(Purpose::Metadata, block) }
}

/// Differs for any two pages. It is below [`page_limit`] for each that [`get_pages`] can give.
#[inline(always)]
pub(crate) fn page_number(address: Address) -> Frame {
    Linux::frame_of(address)
}

pub(crate) fn page_limit() -> Frame {
    crate::heap::heap().frame_limit()
}
