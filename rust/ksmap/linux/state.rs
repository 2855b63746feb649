// SPDX-License-Identifier: GPL-2.0

//! All of the layer's state that can change. It lies in protected memory.

use crate::gate::Gate;
use crate::glue::{self, gfp_t};
use crate::map::Part;
use crate::mode::mode;
use crate::pool::Pool;
use ironheap_base::Store;
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::export;

pub(crate) struct State {
    /// Some of it stays for good, and would keep each block that objects have had.
    pub(crate) metadata: Pool,
    pub(crate) objects: Pool,
    pub(crate) hidden: Pool,
    /// Nothing but records lies in it, so nothing else can be taken for one.
    pub(crate) records: Pool,
}

#[link_section = ".data..ro_after_init"]
static STATE: SetAtBoot<Option<&State>> = SetAtBoot::new(None);

/// `None` unless the layer has started.
#[inline(always)]
pub(crate) fn state() -> Option<&'static State> {
    *STATE.get()
}

/// Makes the state. Fails if there is no memory.
///
/// # Safety
///
/// It is called once, while one CPU runs and after the top page table of the mappings was made.
pub(crate) unsafe fn start(gfp: gfp_t) -> Option<&'static State> {
    // SAFETY: No pool has been made yet, and each of these has its own part.
    let new = unsafe {
        State {
            metadata: Pool::new(Part::Metadata, mode()),
            objects: Pool::new(Part::Objects, mode()),
            hidden: Pool::new(Part::Hidden, mode()),
            records: Pool::new(Part::Records, mode()),
        }
    };
    (new.metadata.top_up(gfp) && new.records.top_up(gfp)).then_some(())?;
    let place = new.metadata.take_zeroed::<State>(gfp)?;
    // SAFETY: `place` is new and protected. Nothing else runs that could look at the static.
    unsafe {
        Gate::initialize(place, new);
        STATE.set(Some(place.as_ref()));
    }
    state()
}

fn pools() -> impl Iterator<Item = &'static Pool> {
    (state().into_iter()).flat_map(|state| {
        [
            &state.metadata,
            &state.objects,
            &state.hidden,
            &state.records,
        ]
    })
}

export!(
    /// The worker. A pool gets no reserve until a cache has used it.
    fn ironheap_ksmap_top_up(gfp: gfp_t) {
        for pool in pools().filter(|pool| pool.bytes() != 0) {
            pool.top_up(gfp);
        }
    }

    /// Gives back the blocks that are not needed. It sleeps.
    fn ironheap_ksmap_trim() {
        pools().for_each(Pool::trim)
    }

    fn ironheap_ksmap_bytes() -> usize {
        pools().map(Pool::bytes).sum()
    }

    fn ironheap_ksmap_free_bytes() -> usize {
        pools().map(Pool::free_bytes).sum()
    }
);
