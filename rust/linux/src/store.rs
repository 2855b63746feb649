// SPDX-License-Identifier: GPL-2.0

//! Pages for a layer's own metadata. Under `ironheap.ksmap=all` they lie in the protected domain.

#[cfg(any(CONFIG_IRONHEAP_RERAND, CONFIG_IRONHEAP_TEMPORAL))]
pub(crate) mod lasting;

use crate::glue::gfp_t;
#[cfg(CONFIG_IRONHEAP_KSMAP)]
use crate::ksmap::{self, Guarded};
use crate::platform::Linux;
use ironheap_base::{Block, Effort, PageSource, Placement, Purpose};

/// The way to write these pages, wherever they are.
#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub(crate) type MetaStore = ksmap::Anywhere<true>;
#[cfg(not(CONFIG_IRONHEAP_KSMAP))]
pub(crate) type MetaStore = ironheap_base::PlainStore;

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
