// SPDX-License-Identifier: GPL-2.0

//! What lets the platform make someone pay for dead slots: settling a slab's extension, pacing,
//! and waiting for a scan.

use super::*;
use crate::machine::aliases::{rotate, rotate_keeping_spares};
use crate::machine::guard::hooks;
use crate::machine::{Kind, SEEN_FREES};
use ironheap_base::{Effort, PAGE_SIZE};
use std::cell::Cell;
use std::ptr::NonNull;
use std::rc::Rc;

fn extend(object: Address) -> NonNull<u8> {
    // SAFETY: The object is live.
    unsafe { heap().extend_slab(object, 1, ORDINARY) }.unwrap()
}

fn settled() -> Vec<(NonNull<u8>, usize)> {
    hooks(|hooks| std::mem::take(&mut hooks.ended_extensions))
}

#[test]
fn an_extension_is_settled_once_as_its_slab_ends_in_any_way() {
    type End = fn(&OwnedCache<Host>, Address);
    let by_the_last_free: End = |_, last| free_all([last]);
    let with_dead_slots: End = |cache, last| {
        scan([]);
        free_all([last]);
        squeeze(cache);
    };
    let empty: End = |cache, last| {
        scan([]);
        free_all([last]);
        scan([]);
        squeeze(cache);
    };
    let cases = [
        (Reuse::Scanned, by_the_last_free),
        (Reuse::Scanned, with_dead_slots),
        (Reuse::Scanned, empty),
        (Reuse::Delayed, empty),
    ];
    for (reuse, end) in cases {
        for is_guarded in [true, false] {
            let cache = boot_guarded(|it| (it.reuse, it.is_guarded) = (reuse, is_guarded));
            let objects = fill_slab(&cache);
            let array = extend(objects[0]);
            free_all(objects[1..].iter().copied());
            assert_eq!(settled(), []);
            end(&cache, objects[0]);
            assert_eq!(
                settled(),
                Vec::from_iter(is_guarded.then_some((array, objects.len())))
            );
            rotate();
            end_all_grace_periods();
            assert_eq!((settled(), object_blocks()), (vec![], 0));
        }
    }
}

#[test]
fn a_spare_keeps_its_extension_and_so_its_frees_are_seen() {
    let cache = boot_guarded(|_| ());
    let objects = fill_slab(&cache);
    let array = extend(objects[0]);
    free_all(objects);
    rotate_keeping_spares();
    SEEN_FREES.take();
    let newer = fill_slab(&cache);
    free_all(newer.iter().copied());
    let seen = SEEN_FREES.take().into_iter().map(|free| free.extension);
    assert_eq!(Vec::from_iter(seen), vec![Some(array); newer.len()]);
    assert_eq!(settled(), [(array, newer.len()); 2]);
}

#[test]
fn the_platform_is_told_how_much_a_guarded_cache_takes() {
    let paced = || hooks(|hooks| std::mem::take(&mut hooks.paced));
    for store_user in [false, true] {
        let cache = boot_guarded(|policy| policy.debugging.store_user = store_user);
        alloc_many(&cache, 1000);
        let bytes: usize = paced().into_iter().sum();
        assert!((1000 * SIZE..1500 * SIZE).contains(&bytes), "{bytes}");
    }
    heap().alloc_large(3 * PAGE_SIZE, None, ORDINARY, CALLER);
    assert_eq!(paced(), [4 * PAGE_SIZE]);

    boot(Config::default());
    alloc(&create(scanned_spec(SIZE)));
    heap().alloc_large(3 * PAGE_SIZE, None, ORDINARY, CALLER);
    assert_eq!(paced(), []);
}

/// Allocates from a cache that has only one dead slot, while slabs come only at `enough` effort.
/// Says whether that slot was got, whether it waited for `scan`, and the last effort that it made.
fn allocate_near_oom(
    is_guarded: bool,
    enough: Effort,
    scan: Option<fn() -> bool>,
) -> (bool, bool, Effort) {
    let cache = boot_guarded(|policy| policy.is_guarded = is_guarded);
    let dead = fill_slab(&cache)[0];
    free_all([dead]);
    hooks(|hooks| hooks.awaited_scan = scan);
    let last = Rc::new(Cell::new(None));
    let noted = last.clone();
    pages(|pages| {
        pages.refuse(move |call| {
            let is_slab = matches!(call.kind, Kind::Slab { .. });
            if is_slab {
                noted.set(Some(call.effort));
            }
            is_slab && call.effort != enough
        })
    });
    let object = alloc(&cache);
    let has_waited = scan.is_some() && hooks(|hooks| hooks.awaited_scan.is_none());
    (object == dead, has_waited, last.take().unwrap())
}

#[test]
fn an_allocation_waits_for_a_scan_after_reclaim_and_before_a_kill() {
    use Effort::{Full, Patient};
    let fruitful: Option<fn() -> bool> = Some(|| scan([]) != 0);
    assert_eq!(
        allocate_near_oom(true, Full, fruitful),
        (true, true, Patient)
    );
    assert_eq!(
        allocate_near_oom(true, Patient, fruitful),
        (false, false, Patient)
    );
    assert_eq!(
        allocate_near_oom(true, Full, Some(|| true)),
        (false, true, Full)
    );
    assert_eq!(allocate_near_oom(true, Full, None), (false, false, Full));
    assert_eq!(
        allocate_near_oom(false, Full, fruitful),
        (false, false, Full)
    );
}
