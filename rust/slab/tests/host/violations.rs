// SPDX-License-Identifier: GPL-2.0

//! Each test makes one mistake and checks the exact report.

use crate::machine::{block_of, boot, heap, on_cpu, pages, Config, Host, Memory};
use crate::support::*;
use ironheap_base::Address;
use ironheap_slab::{Cache, CacheSpec, Policy, Refused, Reuse};

/// The report of a free that must be refused and change nothing.
#[track_caller]
fn refusal(address: Address, cache: Option<&Cache<Host>>) -> String {
    let before = pages(|pages| pages.snapshot());
    assert_eq!(heap().free(address, cache, CALLER), Err(Refused));
    assert!(
        pages(|pages| pages.snapshot()) == before,
        "the heap changed"
    );
    heap().explain_refusal(address, cache).to_string()
}

#[test]
fn double_free() {
    boot(Config::default());
    let files = cache("files", 192);
    let object = alloc(&files);
    free_all([object]);
    assert_eq!(refusal(object, None), "double free in cache files");
    assert_eq!(refusal(object, Some(&files)), "double free in cache files");
}

#[test]
fn double_free_after_thousands_of_other_frees() {
    boot(Config::default());
    let files = cache("files", 64);
    let objects = alloc_many(&files, 10_000);
    // Every other object stays, so no slab goes.
    let freed = Vec::from_iter(objects.into_iter().step_by(2));
    free_all(freed.iter().copied());
    assert_eq!(refusal(freed[0], None), "double free in cache files");
    assert!(freed
        .iter()
        .all(|&object| heap().free(object, None, CALLER) == Err(Refused)));
}

#[test]
fn a_leaked_object_outlasts_its_free_and_all_its_neighbours() {
    boot(Config::default());
    let files = cache("files", 64);
    let mut objects = alloc_many(&files, 1000);
    let leaked = objects.swap_remove(500);
    assert!(heap().leak(leaked.plus(24)));
    assert_eq!(heap().free(leaked, None, CALLER), Err(Refused));
    assert!(heap().is_leaked(leaked));
    assert!(!heap().is_leaked(leaked.plus(24)) && !heap().is_leaked(objects[0]));

    free_all(objects.iter().copied());
    assert!(!heap().leak(objects[0]), "it is free already");
    assert_eq!(squeeze(&files), 1);
    assert!(!alloc_many(&files, 10_000).contains(&leaked));
}

#[test]
fn a_bulk_free_refuses_only_its_mistakes() {
    boot(Config::default());
    let (files, other) = (cache("files", 64), cache("other", 64));
    let stranger = alloc(&other);
    // Before, at and beyond the point where the sheaf is full.
    for at in [1, 5, 30, 64, 150] {
        for mistake in 0..3 {
            let mut objects = alloc_many(&files, 200);
            let bad = [objects[0], objects[at].plus(8), stranger][mistake];
            objects.insert(at, bad);
            let mut refused = Vec::new();
            heap().free_bulk(&files, &objects, CALLER, |object| refused.push(object));
            assert_eq!(refused, [bad]);
            assert_eq!((files.usage().in_use, other.usage().in_use), (0, 1));
        }
    }
}

#[test]
fn a_bulk_free_follows_the_policy() {
    let heap = boot(Config::default());
    let policy = Policy {
        reuse: Reuse::Delayed,
        ..Policy::default()
    };
    let spec = CacheSpec {
        policy,
        ..spec("delayed", 64)
    };
    let delayed = heap.create_cache(spec, ORDINARY).unwrap();
    let objects = alloc_many(&delayed, 10);
    heap.free_bulk(&delayed, &objects, CALLER, |object| {
        panic!("refused {object:?}")
    });
    assert_eq!(heap.free_dead_if(|_| true), 10);
}

#[test]
fn double_free_by_any_two_cpus() {
    let config = Config {
        nodes: 2,
        ..Config::default()
    };
    boot(config);
    let files = cache("files", 64);
    for first in 0..config.cpus {
        for second in 0..config.cpus {
            let object = alloc(&files);
            on_cpu(first, || free_all([object]));
            assert_eq!(
                on_cpu(second, || refusal(object, None)),
                "double free in cache files"
            );
        }
    }
}

#[test]
fn double_free_of_a_dead_object() {
    boot(Config::default());
    let policy = Policy {
        reuse: Reuse::Delayed,
        ..Policy::default()
    };
    let files = create(CacheSpec {
        policy,
        ..spec("files", 64)
    });
    let object = alloc(&files);
    free_all([object]);
    assert!(!alloc_many(&files, 1000).contains(&object));
    assert_eq!(refusal(object, None), "double free in cache files");
}

#[test]
fn second_free_after_the_pages_have_gone_is_foreign() {
    let heap = boot(Config::default());
    let files = cache("files", 64);
    let objects = [
        alloc(&files),
        heap.alloc_large(20_000, None, ORDINARY, CALLER).unwrap(),
    ];
    free_all(objects);
    assert_eq!(squeeze(&files), 0);
    for object in objects {
        assert_eq!(refusal(object, None), "foreign free in no cache");
    }
}

#[test]
fn interior_free() {
    let heap = boot(Config::default());
    let object = alloc(&cache("files", 192));
    for offset in 1..192 {
        let expected = format!("interior free in cache files at offset {offset}");
        assert_eq!(refusal(object.plus(offset), None), expected);
    }
    let large = heap.alloc_large(20_000, None, ORDINARY, CALLER).unwrap();
    assert_eq!(
        refusal(large.plus(8192), None),
        "interior free in cache large at offset 8192"
    );
    free_all([object, large]);
}

#[test]
fn foreign_free() {
    let heap = boot(Config::default());
    let files = cache("files", 192);
    let object = alloc(&files);
    let past_the_last_slot = block_of(object).base.plus(192 * objects_per_slab(&files));
    assert_eq!(block_of(past_the_last_slot).serial, block_of(object).serial);
    let metadata = heap.alloc_metadata(64, ORDINARY).unwrap();
    for address in [
        Address(0),
        Address(usize::MAX),
        Address(metadata.as_ptr() as usize),
        past_the_last_slot,
        // The same frame, through another mapping.
        object.plus(Memory::BYTES),
    ] {
        assert_eq!(refusal(address, None), "foreign free in no cache");
        assert_eq!(
            refusal(address, Some(&files)),
            "foreign free in cache files"
        );
    }
}

#[test]
fn free_of_a_slot_that_was_never_handed_out() {
    boot(Config::default());
    let files = cache("files", 64);
    let objects = alloc_many(&files, 2);
    assert_ne!(files.usage().cached, 0);
    let base = block_of(objects[0]).base;
    let slots = (0..objects_per_slab(&files)).map(|index| base.plus(index * 64));
    // A slot stays fresh on its way through a sheaf and back.
    for _ in 0..2 {
        for slot in slots.clone().filter(|slot| !objects.contains(slot)) {
            assert_eq!(refusal(slot, None), "never-allocated free in cache files");
        }
        assert_eq!(squeeze(&files), 1);
    }
}

#[test]
fn free_to_the_wrong_cache() {
    let heap = boot(Config::default());
    let (files, creds) = (cache("files", 192), cache("creds", 192));
    let (object, large) = (
        alloc(&files),
        heap.alloc_large(20_000, None, ORDINARY, CALLER).unwrap(),
    );
    assert_eq!(
        refusal(object, Some(&creds)),
        "wrong-cache free in cache creds of an object from files"
    );
    assert_eq!(
        refusal(large, Some(&creds)),
        "wrong-cache free in cache creds of an object from large"
    );
    free_all([object, large]);
}

#[test]
fn copy_beyond_the_usercopy_region() {
    let heap = boot(Config::default());
    let files = create(CacheSpec {
        usercopy_region: 16..48,
        ..spec("files", 64)
    });
    let object = alloc(&files);
    for offset in 0..64 {
        for length in (0..70).chain([usize::MAX - 16, usize::MAX]) {
            let inside = offset >= 16 && length <= 32 && offset + length <= 48;
            let address = object.plus(offset);
            assert_eq!(heap.allows_user_copy(address, length), inside);
            assert_eq!(files.allows_user_copy(offset, length), inside);
        }
    }
}

#[test]
fn copy_beyond_a_large_object() {
    let heap = boot(Config::default());
    let inside = heap
        .alloc_large(16_384, None, ORDINARY, CALLER)
        .unwrap()
        .plus(10_000);
    assert!(heap.allows_user_copy(inside, 6384));
    assert!(!heap.allows_user_copy(inside, 6385));
}
