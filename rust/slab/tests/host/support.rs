// SPDX-License-Identifier: GPL-2.0

//! What many tests do.

use crate::machine::{self, heap, on_cpu, pages, Host, Kind, Request};
use ironheap_base::{Address, Name};
use ironheap_slab::{Cache, CacheSpec, Debugging, OwnedCache, Policy};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, TestError, TestRng, TestRunner};
use std::ptr::NonNull;

pub const ORDINARY: Request = Request::ORDINARY;

pub const CALLER: Address = Address(0xca11);

pub const NO_CHECKS: Debugging = Debugging {
    free_list: false,
    red_zones: false,
    poison: false,
    store_user: false,
};

pub fn spec(name: &str, size: usize) -> CacheSpec<u32> {
    CacheSpec {
        name: Name::new(name.as_bytes()),
        size,
        align: 8,
        usercopy_region: 0..0,
        policy: Policy::default(),
        owner: 0,
    }
}

pub fn create(spec: CacheSpec<u32>) -> OwnedCache<Host> {
    heap().create_cache(spec, ORDINARY).unwrap()
}

pub fn cache(name: &str, size: usize) -> OwnedCache<Host> {
    create(spec(name, size))
}

pub fn alloc(cache: &Cache<Host>) -> Address {
    heap()
        .alloc(cache, None, ORDINARY, CALLER)
        .expect("out of memory")
}

pub fn alloc_many(cache: &Cache<Host>, count: usize) -> Vec<Address> {
    (0..count).map(|_| alloc(cache)).collect()
}

pub fn free_all(objects: impl IntoIterator<Item = Address>) {
    for object in objects {
        assert_eq!(heap().free(object, None, CALLER), Ok(()), "{object:x?}");
    }
}

pub fn objects_per_slab(cache: &Cache<Host>) -> usize {
    cache.geometry().preferred().objects.into()
}

/// Drains every CPU and shrinks, and says how many slabs are left.
pub fn squeeze(cache: &Cache<Host>) -> usize {
    for cpu in 0..machine::config().cpus {
        assert!(on_cpu(cpu, || heap().drain(cache)));
    }
    heap().shrink(cache)
}

pub fn end_all_grace_periods() {
    while machine::end_grace_period() {}
}

/// How many slabs and large objects have their pages.
pub fn object_blocks() -> usize {
    pages(|pages| pages.held().filter(|b| b.kind != Kind::Metadata).count())
}

/// Fills `words` of metadata with `value`.
///
/// # Safety
///
/// `place` is the caller's own metadata of that size.
pub unsafe fn fill(place: NonNull<u8>, words: usize, value: usize) {
    // SAFETY: Each index is below `words`, so the word is in the caller's own metadata.
    (0..words).for_each(|index| unsafe { machine::write_word(place, index, value) });
}

/// Whether `words` of metadata all hold `value`.
///
/// # Safety
///
/// As for [`fill`].
pub unsafe fn holds(place: NonNull<u8>, words: usize, value: usize) -> bool {
    // SAFETY: The caller's own metadata has that many words, and can be read at `place`.
    let words = unsafe { std::slice::from_raw_parts(place.as_ptr().cast::<usize>(), words) };
    words.iter().all(|&word| word == value)
}

/// The output function of SplitMix64.
pub fn scramble(number: u64) -> u64 {
    let mut bits = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    let Ok(text) = std::env::var(name) else {
        return default;
    };
    text.parse()
        .unwrap_or_else(|_| panic!("{name} must be a decimal number, not {text:?}"))
}

/// Runs `test` on `cases` random inputs, and shrinks the first that fails.
pub fn for_random<S: Strategy>(cases: u32, inputs: S, test: impl Fn(S::Value)) {
    let (seed, cases) = (
        setting("IRONHEAP_SEED", 1u64),
        setting("IRONHEAP_CASES", cases),
    );
    let config = Config {
        cases,
        failure_persistence: None,
        max_shrink_iters: 5000,
        max_shrink_time: 20_000,
        ..Config::default()
    };
    let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let outcome = TestRunner::new_with_rng(config, random).run(&inputs, |input| {
        test(input);
        Ok(())
    });
    let failure = match outcome {
        Ok(()) => return,
        Err(TestError::Fail(reason, input)) => format!("{reason}\nfor {input:?}"),
        Err(TestError::Abort(reason)) => reason.to_string(),
    };
    panic!("{failure}\nrepeat with IRONHEAP_SEED={seed} IRONHEAP_CASES={cases}");
}
