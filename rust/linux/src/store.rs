// SPDX-License-Identifier: GPL-2.0

//! Pages for a layer's own metadata. Under `ironheap.ksmap=all` they lie in the protected domain.

use crate::glue::gfp_t;
#[cfg(CONFIG_IRONHEAP_KSMAP)]
use crate::ksmap::{self, Guarded};
use crate::platform::Linux;
use ironheap_base::{Address, Block, Effort, Frame, PageSource, Placement, Purpose};

/// The way to write these pages, wherever they are.
#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub(crate) type MetaStore = ksmap::Anywhere;
#[cfg(not(CONFIG_IRONHEAP_KSMAP))]
pub(crate) type MetaStore = ironheap_base::PlainStore;

/// A lock that can lie in them.
#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub(crate) type MetaLock = ironheap_ksmap::SpinLock<MetaStore, Linux>;
#[cfg(not(CONFIG_IRONHEAP_KSMAP))]
pub(crate) type MetaLock = crate::lock::Lock;

fn get_from<P: PageSource<Request = gfp_t>>(order: u8, gfp: gfp_t) -> Option<Block> {
    P::alloc(
        Purpose::Metadata,
        order,
        Placement::Anywhere,
        Effort::Full,
        gfp,
    )
}

pub(crate) fn get_pages(order: u8, gfp: gfp_t) -> Option<Block> {
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    if ksmap::all_guarded() {
        return get_from::<Guarded>(order, gfp);
    }
    get_from::<Linux>(order, gfp)
}

/// # Safety
///
/// `block` came from [`get_pages`], and is not used again.
pub(crate) unsafe fn put_pages(block: Block) {
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    if ksmap::all_guarded() {
        // SAFETY: The caller vouches for it.
        return unsafe { Guarded::release(Purpose::Metadata, block) };
    }
    // SAFETY: The caller vouches for it.
    unsafe { Linux::release(Purpose::Metadata, block) }
}

/// Differs for any two pages. It is below [`page_limit`] for each that [`get_pages`] can give.
#[inline(always)]
pub(crate) fn page_number(address: Address) -> Frame {
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    if ksmap::all_guarded() {
        return Frame(ksmap::view_page(address));
    }
    Linux::frame_of(address)
}

pub(crate) fn page_limit() -> Frame {
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    if ksmap::all_guarded() {
        return Frame(ksmap::VIEW_PAGES);
    }
    crate::heap::heap().frame_limit()
}
