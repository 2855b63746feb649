// SPDX-License-Identifier: GPL-2.0

//! All of the layer's state that can change. It lies in protected memory.

use crate::gate::{Gate, LocalIrq};
use crate::glue::{self, gfp_t};
use crate::map::Part;
use crate::mode::mode;
use crate::pool::Pool;
use ironheap_base::Store;
use ironheap_ksmap::{ForStore, RcuQueue, TaskTable};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::export;

pub(crate) struct State {
    pub(crate) readable: Pool,
    pub(crate) hidden: Pool,
    pub(crate) tasks: TaskTable<Gate, LocalIrq>,
    pub(crate) dead_creds: RcuQueue<Gate, LocalIrq>,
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
    let (readable, hidden) = unsafe {
        (
            Pool::new(Part::ReadablePool, mode()),
            Pool::new(Part::HiddenPool, mode()),
        )
    };
    readable.top_up(gfp).then_some(())?;
    let place = readable.take_zeroed::<State>(gfp)?;
    // SAFETY: What is made for the gate goes straight to `place`, which is new and protected.
    // Nothing else runs that could look at the static.
    unsafe {
        let for_gate = ForStore::new();
        let new = State {
            readable,
            hidden,
            tasks: TaskTable::new(Part::TaskTable.random_start(), &for_gate),
            dead_creds: RcuQueue::new(&for_gate),
        };
        Gate::initialize(place, new);
        STATE.set(Some(place.as_ref()));
    }
    state()
}

fn pools() -> impl Iterator<Item = &'static Pool> {
    (state().into_iter()).flat_map(|state| [&state.readable, &state.hidden])
}

export!(
    /// The worker. The hidden pool gets no reserve until a cache has used it.
    fn ironheap_ksmap_top_up(gfp: gfp_t) {
        for pool in pools().filter(|pool| pool.bytes() != 0) {
            pool.top_up(gfp);
        }
    }

    fn ironheap_ksmap_bytes() -> usize {
        pools().map(Pool::bytes).sum()
    }

    fn ironheap_ksmap_free_bytes() -> usize {
        pools().map(Pool::free_bytes).sum()
    }
);
