// SPDX-License-Identifier: GPL-2.0

//! Which memory an object gets: its node, the order of its slab, and the reserves.

use crate::machine::{block_of, boot, heap, on_cpu, pages, Config, Host, Request};
use crate::support::*;
use ironheap_base::{Address, Node};
use ironheap_slab::{Cache, OwnedCache};

const ENTITLED: Request = Request {
    entitled: true,
    ..ORDINARY
};

fn boot_three_nodes() -> OwnedCache<Host> {
    boot(Config {
        nodes: 3,
        ..Config::default()
    });
    cache("placed", 256)
}

fn alloc_on(cache: &Cache<Host>, node: Option<u16>) -> Address {
    heap()
        .alloc(cache, node.map(Node), ORDINARY, CALLER)
        .unwrap()
}

fn node_of(object: Address) -> u16 {
    block_of(object).node.0
}

#[test]
fn objects_are_local_unless_a_node_is_named() {
    let cache = boot_three_nodes();
    for round in 0..300 {
        let (cpu, named) = (round % 3, round / 3 % 3);
        on_cpu(cpu.into(), || {
            assert_eq!(node_of(alloc_on(&cache, Some(named))), named);
            assert_eq!(node_of(alloc_on(&cache, None)), cpu);
        });
    }
}

#[test]
fn a_node_that_does_not_exist_is_no_preference() {
    let cache = boot_three_nodes();
    assert_eq!(on_cpu(1, || node_of(alloc_on(&cache, Some(3)))), 1);
    let large = on_cpu(1, || {
        heap().alloc_large(10_000, Some(Node(3)), ORDINARY, CALLER)
    });
    assert_eq!(large.map(node_of), Some(1));
}

#[test]
fn new_slabs_follow_the_memory_policy() {
    let cache = boot_three_nodes();
    pages(|pages| pages.policy_node = Some(Node(2)));
    assert!(alloc_many(&cache, 160)
        .into_iter()
        .all(|object| node_of(object) == 2));
    assert_eq!(
        cache.usage().slabs,
        160usize.div_ceil(objects_per_slab(&cache))
    );
}

#[test]
fn remote_objects_go_home_and_are_not_handed_out_where_they_were_freed() {
    let cache = boot_three_nodes();
    let objects = alloc_many(&cache, 1000);
    on_cpu(1, || {
        free_all(objects);
        assert!(cache.usage().slots < 200, "{:?}", cache.usage());
        assert!(alloc_many(&cache, 100)
            .into_iter()
            .all(|object| node_of(object) == 1));
    });
}

#[test]
fn a_node_that_is_out_of_memory_does_not_cost_a_slab_for_each_object() {
    for named in [None, Some(0), Some(1)] {
        let cache = boot_three_nodes();
        let full = named.unwrap_or(0);
        pages(|pages| pages.refuse(move |call| call.node == Node(full)));
        (0..320).for_each(|_| assert_ne!(node_of(alloc_on(&cache, named)), full));
        assert_eq!(
            cache.usage().slabs,
            320usize.div_ceil(objects_per_slab(&cache))
        );
    }
}

#[test]
fn a_caller_that_insists_on_a_full_node_gets_nothing() {
    let cache = boot_three_nodes();
    alloc_many(&cache, 2);
    pages(|pages| pages.refuse(|call| call.node == Node(1)));
    let request = Request {
        this_node: true,
        ..ORDINARY
    };
    assert_eq!(heap().alloc(&cache, Some(Node(1)), request, CALLER), None);
}

#[test]
fn slabs_are_smaller_only_while_memory_is_fragmented() {
    boot(Config::default());
    let cache = cache("pages", 4096);
    pages(|pages| pages.refuse(|call| call.order > 0));
    assert_eq!(block_of(alloc(&cache)).order, 0);
    pages(|pages| pages.refuse(|_| false));
    assert_eq!(block_of(alloc(&cache)).order, 3);
}

#[test]
fn the_reserves_serve_only_the_entitled() {
    let heap = boot(Config::default());
    let cache = cache("packets", 256);
    pages(|pages| pages.only_reserves = true);
    let objects = [(); 3].map(|()| heap.alloc(&cache, None, ENTITLED, CALLER).unwrap());
    assert_eq!(cache.usage().slabs, 1);
    assert_eq!(heap.alloc(&cache, None, ORDINARY, CALLER), None);
    // Nor does a free pass them on through the sheaf.
    free_all([objects[0]]);
    assert_eq!(heap.alloc(&cache, None, ORDINARY, CALLER), None);
    assert_eq!(
        heap.alloc_bulk(&cache, &mut [Address(0); 4], ORDINARY, CALLER),
        0
    );
}

#[test]
fn a_slab_from_the_reserves_goes_back_as_soon_as_it_is_empty() {
    let heap = boot(Config::default());
    let cache = cache("packets", 256);
    pages(|pages| pages.only_reserves = true);
    let object = heap.alloc(&cache, None, ENTITLED, CALLER).unwrap();
    assert_eq!(object_blocks(), 1);
    free_all([object]);
    assert_eq!(object_blocks(), 0);
}
