// SPDX-License-Identifier: GPL-2.0

//! The registry against a map.

use ironheap_base::{Address, PlainStore};
use ironheap_ksmap::Registry;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::BTreeMap;

const CAPACITY: usize = 16;

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn it_finds_what_was_added_and_nothing_else(steps in prop::collection::vec((0..32usize, any::<bool>()), 200)) {
        let (registry, mut model) = (Registry::<PlainStore, CAPACITY>::default(), BTreeMap::new());
        for (state, (handle, adds)) in steps.into_iter().enumerate() {
            let (handle, state) = (Address(handle), Address(state));
            if adds {
                // The lowest values mark entries, and are no addresses.
                let fits = handle.0 > 2 && model.len() < CAPACITY && !model.contains_key(&handle);
                prop_assert_eq!(registry.add(handle, state), fits);
                model.extend(fits.then_some((handle, state)));
            } else {
                registry.remove(handle);
                model.remove(&handle);
            }
            for handle in (0..32).map(Address) {
                prop_assert_eq!(registry.find(handle), model.get(&handle).copied());
                prop_assert!([None, registry.find(handle)].contains(&registry.find_at_once(handle)));
            }
        }
    }
}
