// SPDX-License-Identifier: GPL-2.0

//! The steps that make, drain, shrink and destroy caches.

use super::step::CachePlan;
use super::{noting_refusals, Model};
use crate::machine::{self, heap, pages, without_interrupts, HeldBlock, Host, Kind};
use crate::support::{squeeze, ORDINARY};
use ironheap_base::Name;
use ironheap_slab::{CacheSpec, CreateError, OwnedCache, Reuse};
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

impl CachePlan {
    pub(super) fn stride(&self) -> usize {
        self.size.next_multiple_of(self.align.max(8))
    }

    pub(super) fn usercopy_region(&self) -> Range<usize> {
        self.size / 8..self.size - self.size / 4
    }
}

pub(super) fn name_of(plan: Option<usize>) -> Name {
    let name = plan.map_or("large".into(), |plan| format!("cache-{plan}"));
    Name::new(name.as_bytes())
}

/// The slabs of a cache that still have their pages.
pub(super) fn slabs_of(plan: usize) -> Vec<HeldBlock> {
    let plan = plan as u32;
    let owned = |block: &HeldBlock| matches!(block.kind, Kind::Slab { owner, .. } if owner == plan);
    pages(|pages| pages.held().copied().filter(owned).collect())
}

impl Model {
    /// The cache of a plan, unless it has yet to be made and there is no memory.
    pub(super) fn cache(&self, number: usize) -> Option<Rc<OwnedCache<Host>>> {
        let cache = &mut self.caches.borrow_mut()[number];
        if cache.is_none() {
            let plan = self.plans[number];
            let spec = CacheSpec {
                name: name_of(Some(number)),
                size: plan.size,
                align: plan.align,
                usercopy_region: plan.usercopy_region(),
                policy: plan.policy,
                owner: number as u32,
            };
            let create = || without_interrupts(|| heap().create_cache(spec, ORDINARY));
            match noting_refusals(create) {
                (Ok(new), _) => *cache = Some(Rc::new(new)),
                (Err(error), refused) => assert!(refused && error == CreateError::OutOfMemory),
            }
        }
        cache.clone()
    }

    /// The serial numbers of the cache's slabs that have a live or dead object.
    pub(super) fn occupied_slabs(&self, plan: usize) -> BTreeSet<usize> {
        let ledger = self.ledger.borrow();
        let records = ledger
            .objects
            .values()
            .filter(|record| record.cache == Some(plan));
        records.map(|record| record.block.serial).collect()
    }

    pub(super) fn drain(&self, plan: usize, in_interrupt: bool) {
        let Some(cache) = self.cache(plan) else {
            return;
        };
        let undisturbed = in_interrupt || self.interrupts.borrow().is_empty();
        let drained = heap().drain(&cache);
        assert!(drained || in_interrupt, "the sheaf was left open");
        if drained && undisturbed {
            assert!(!cache.has_cached_on(machine::cpu()));
        }
    }

    pub(super) fn drain_stopped(&self, plan: usize, cpu: usize) {
        let Some(cache) = self.cache(plan) else {
            return;
        };
        // SAFETY: One CPU runs at a time, and this is between two steps with interrupts off.
        unsafe { heap().drain_stopped_cpu(&cache, cpu) };
        assert!(!cache.has_cached_on(cpu));
    }

    pub(super) fn shrink(&self, plan: usize) {
        let Some(cache) = self.cache(plan) else {
            return;
        };
        let undisturbed = self.interrupts.borrow().is_empty();
        let left = heap().shrink(&cache);
        if undisturbed {
            assert_eq!(left, cache.usage().slabs);
            assert!(left >= self.occupied_slabs(plan).len());
        }
    }

    pub(super) fn destroy(&self, plan: usize, free_first: bool) {
        if free_first {
            let mut ledger = self.ledger.borrow_mut();
            let own;
            (own, ledger.freeable) = (ledger.freeable.iter())
                .partition::<Vec<_>, _>(|object| ledger.objects[object].cache == Some(plan));
            drop(ledger);
            own.into_iter().for_each(|object| self.free(object, true));
            if self.plans[plan].policy.reuse == Reuse::Delayed {
                self.free_dead_if(1);
            }
        }
        let Some(cache) = self.caches.borrow_mut()[plan].take() else {
            return;
        };
        let occupied = self.occupied_slabs(plan).len();
        assert_eq!(squeeze(&cache), occupied, "an empty slab stayed");
        match heap().destroy_cache(Rc::into_inner(cache).unwrap()) {
            Ok(()) => assert_eq!((occupied, slabs_of(plan).len()), (0, 0)),
            Err(cache) => {
                assert_ne!(occupied, 0, "an empty cache stayed");
                self.caches.borrow_mut()[plan] = Some(Rc::new(cache));
            }
        }
    }
}
