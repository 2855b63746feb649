// SPDX-License-Identifier: GPL-2.0

//! Each CPU's quarantine, the steps of a rotation, and spares.

use super::*;
use crate::machine::aliases::{self, close_sealed, finish_closing, quarantined_bytes};
use crate::machine::aliases::{rotate, rotate_keeping_spares};
use crate::machine::{block_of, on_cpu, HeldBlock, Memory, Request};
use ironheap_base::{Mistake, Node};
use ironheap_slab::Pages;

/// Makes a slab on this CPU, and frees all its objects.
fn end_slab(cache: &OwnedCache<Host>) -> HeldBlock {
    let objects = fill_slab(cache);
    (objects.iter()).for_each(|&object| free_from(object, CALLER));
    block_of(objects[0])
}

fn is_in(block: &HeldBlock, object: Address) -> bool {
    block_of(object).serial == block.serial
}

fn busy_cpus() -> Vec<usize> {
    // One more than there can be.
    let cpus = 0..=Config::default().cpus;
    cpus.filter(|&cpu| heap().seal_quarantine(cpu)).collect()
}

#[test]
fn a_slab_waits_with_the_cpu_that_made_it_wherever_it_ends() {
    let cache = boot_guarded(|_| ());
    let objects = on_cpu(2, || fill_slab(&cache));
    let bytes = block_of(objects[0]).bytes();
    assert_eq!(busy_cpus(), []);
    on_cpu(1, || free_all(objects));
    assert_eq!((busy_cpus(), heap().quarantined_bytes()), (vec![2], bytes));
    let closed = [0, 1, 2, 3].map(|cpu| {
        close_sealed(cpu, |_| ());
        finish_closing(cpu, Pages::Release)
    });
    assert_eq!((closed, busy_cpus()), ([0, 0, bytes, 0], vec![]));
}

#[test]
fn a_slab_that_ends_after_the_seal_waits_for_the_next_rotation() {
    let cache = boot_guarded(|_| ());
    let bytes = end_slab(&cache).bytes();
    assert!(heap().seal_quarantine(0));
    end_slab(&cache);
    close_sealed(0, |_| ());
    end_slab(&cache);
    assert_eq!(finish_closing(0, Pages::Release), bytes);
    assert_eq!((object_blocks(), rotate().len()), (2, 2));
}

#[test]
fn a_closing_slab_has_left_the_table_but_keeps_its_pages_and_is_no_spare_yet() {
    let cache = boot_guarded(|_| ());
    let objects = fill_slab(&cache);
    free_all(objects.iter().copied());
    let mistake = || heap().explain_refusal(objects[0], None).mistake;
    heap().seal_quarantine(0);
    assert_eq!(mistake(), Mistake::DoubleFree);
    close_sealed(0, |_| ());
    assert_eq!((mistake(), object_blocks()), (Mistake::ForeignFree, 1));
    assert_eq!(exhaust(&cache), []);
    finish_closing(0, Pages::Keep);
    assert_eq!(exhaust(&cache).len(), objects.len());
}

#[test]
fn the_platform_hears_again_of_what_it_has_not_counted_until_the_seal() {
    let cache = boot_guarded(|_| ());
    aliases::count_in_batches_of(usize::MAX);
    let bytes = end_slab(&cache).bytes();
    aliases::count_in_batches_of(2 * bytes);
    let counted_after = |cpu| {
        on_cpu(cpu, || end_slab(&cache));
        quarantined_bytes() / bytes
    };
    assert_eq!([1, 0, 0, 1].map(counted_after), [0, 2, 2, 4]);
    heap().seal_quarantine(0);
    assert_eq!([0, 0].map(counted_after), [4, 6]);
    assert_eq!(heap().quarantined_bytes(), 7 * bytes);
}

#[test]
fn a_spare_comes_back_at_a_new_address_without_pages_or_metadata() {
    let cache = boot_guarded(|_| ());
    let mut stale = Vec::new();
    let block = end_slab(&cache);
    let calls = pages(|pages| pages.calls);
    // So many descriptors would not fit in the arena.
    for _ in 0..300 {
        rotate_keeping_spares();
        assert_eq!(heap().quarantined_bytes(), block.bytes());
        let objects = fill_slab(&cache);
        assert!(is_in(&block, objects[0]) && !stale.contains(&objects[0]));
        assert_eq!((heap().quarantined_bytes(), aliases::count()), (0, 1));
        if let Some(&stale) = stale.last() {
            assert_eq!(Memory::direct(stale), Memory::direct(objects[0]));
            assert!(heap().free(stale, None, CALLER).is_err());
        }
        stale.push(objects[0]);
        free_all(objects);
    }
    assert_eq!(pages(|pages| pages.calls), calls);
}

#[test]
fn a_spare_serves_only_its_own_cache_and_cpu() {
    let cache = boot_guarded(|_| ());
    let block = on_cpu(1, || end_slab(&cache));
    rotate_keeping_spares();
    // Enough for some of them to share its queue.
    for _ in 0..300 {
        let other = create(guarded_spec(SIZE));
        assert!(!is_in(&block, on_cpu(1, || alloc(&other))));
    }
    assert_eq!(exhaust(&cache), []);
    assert!(is_in(&block, on_cpu(1, || alloc(&cache))));
}

#[test]
fn a_spare_serves_only_its_own_node() {
    boot(Config {
        nodes: 2,
        ..Config::default()
    });
    let cache = create(guarded_spec(SIZE));
    let alloc_on = |node| (heap().alloc(&cache, Some(Node(node)), ORDINARY, CALLER)).unwrap();
    let remote = alloc_on(1);
    let block = block_of(remote);
    free_all([remote]);
    assert_eq!(squeeze(&cache), 0);
    rotate_keeping_spares();
    assert_eq!(block_of(alloc(&cache)).node, Node(0));
    assert!(is_in(&block, alloc_on(1)));
}

#[test]
fn a_spare_that_nobody_has_wanted_goes_at_the_next_rotation() {
    let cache = boot_guarded(|_| ());
    let unwanted = end_slab(&cache);
    let objects = fill_slab(&cache);
    rotate_keeping_spares();
    assert_eq!((object_blocks(), busy_cpus()), (2, vec![0]));
    free_all(objects);
    rotate_keeping_spares();
    assert_eq!(object_blocks(), 1);
    assert!(pages(|pages| pages.block_around(unwanted.base)).is_none());
    rotate_keeping_spares();
    assert_eq!((object_blocks(), heap().quarantined_bytes()), (0, 0));
}

#[test]
fn a_spare_that_gets_no_alias_stays_one() {
    let cache = boot_guarded(|_| ());
    let block = end_slab(&cache);
    rotate_keeping_spares();
    aliases::set_run_out(true);
    assert_eq!(exhaust(&cache), []);
    assert_eq!(heap().quarantined_bytes(), block.bytes());
    aliases::set_run_out(false);
    assert!(is_in(&block, alloc(&cache)));
}

#[test]
fn a_debugged_slab_or_one_from_the_reserves_is_never_a_spare() {
    end_slab(&boot_guarded(|policy| policy.debugging.store_user = true));
    rotate_keeping_spares();
    assert_eq!(object_blocks(), 0);

    let cache = boot_guarded(|_| ());
    let entitled = Request {
        entitled: true,
        ..ORDINARY
    };
    pages(|pages| pages.only_reserves = true);
    free_all([heap().alloc(&cache, None, entitled, CALLER).unwrap()]);
    assert_eq!((squeeze(&cache), object_blocks()), (0, 1));
    rotate_keeping_spares();
    assert_eq!(object_blocks(), 0);
}

#[test]
fn destroying_a_cache_takes_its_spares_from_every_cpu() {
    let cache = boot_guarded(|_| ());
    (0..4).for_each(|cpu| _ = on_cpu(cpu, || end_slab(&cache)));
    rotate_keeping_spares();
    assert_eq!(object_blocks(), 4);
    assert!(heap().destroy_cache(cache).is_ok());
    assert_eq!((object_blocks(), aliases::count()), (0, 0));
}
