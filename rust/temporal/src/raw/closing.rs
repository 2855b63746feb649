// SPDX-License-Identifier: GPL-2.0

//! The order that a rotation must keep before any page or table is used again.

use super::machine::{share_out, Machine, Rotating};
use super::roots::Roots;
use crate::crew::Crew;
use crate::entry::Key;
use crate::layout::Class;
use crate::windows::Windows;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use ironheap_slab::{DeadSlab, Pages};

/// Runs for the slabs of one CPU, and is given the function that closes them. That shows each to
/// its argument first.
pub(crate) type Witness<'a, P> =
    &'a (dyn Fn(usize, &mut dyn FnMut(&mut dyn FnMut(&DeadSlab<'_, P>))) + Sync);

/// Closes the slabs that have been sealed, on every CPU, and only then gives up their pages.
/// Returns their size. `count_cells` hears of the clean cells that are closed along with them.
pub(crate) fn close_sealed<M: Machine, R: Roots>(
    windows: &Windows<M>,
    roots: &R,
    rotating: &mut Rotating,
    (crew, pages): (Crew, Pages),
    witness: Witness<'_, R::Platform>,
    count_cells: &(dyn Fn(Class, usize) + Sync),
) -> usize {
    let unlinked = windows.tables.take_unlinked(rotating);
    let locking: Option<Key> = windows.begin_epoch(rotating);
    // For whoever is mapping with the old key, and whoever may read a dead slab by design.
    M::wait_for_readers();

    share_out::<M>(crew, M::possible(), &|cpu| {
        witness(cpu, &mut |see| {
            let close = |slab: &DeadSlab<'_, R::Platform>| {
                see(slab);
                windows.close(slab.block().base, slab.block().order, locking);
                M::cond_resched();
            };
            // SAFETY: This is the only rotation, and one task has this CPU's share. The slabs have
            // their aliases from these windows.
            unsafe { roots.heap().close_sealed(cpu, close) }
        })
    });
    if let Some(key) = locking {
        windows.rekey_survivors(key, rotating);
    }
    // Until now a CPU could have a survivor cached with the key that closes, or a dead slab with
    // the key that opens.
    M::flush_everywhere();
    if let Some(key) = locking {
        M::load_keys_everywhere(key.closed());
    }
    // For whoever has looked one of the slabs up.
    M::wait_for_readers();

    // SAFETY: Both the flush and a grace period have come since they were taken.
    unsafe { unlinked.free() };
    let closed = AtomicUsize::new(0);
    share_out::<M>(crew, M::possible(), &|cpu| {
        let vacate = |block: &ironheap_base::Block| match windows.vacate(block.base, block.order) {
            0 => (),
            cells => count_cells(Class::of(block.order), cells as usize),
        };
        // SAFETY: The share is as above, and a grace period has passed since. On every CPU each
        // alias is unmapped, or has the closed key.
        let bytes = unsafe { (roots.heap()).finish_closing(cpu, pages, vacate, M::cond_resched) };
        closed.fetch_add(bytes, Relaxed);
    });
    closed.into_inner()
}
