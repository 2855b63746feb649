// SPDX-License-Identifier: GPL-2.0

//! The steps that must change nothing: invalid frees, questions, and the audit.

use super::caches::{name_of, slabs_of};
use super::step::Aim;
use super::Model;
use crate::machine::{block_of, heap, pages, HeldBlock, Host, Kind, Memory, SEEN_FREES};
use crate::support::CALLER;
use ironheap_base::{Address, Cpus, Mistake, Violation};
use ironheap_slab::{Refused, SlotState};

/// The slot that an address is in.
struct Place {
    cache: Option<usize>,
    block: HeldBlock,
    start: Address,
    bytes: usize,
}

fn slots_in(state: SlotState) -> Vec<Address> {
    let mut slots = Vec::new();
    heap().for_each_slot(state, |object| slots.push(object.address()));
    slots.sort();
    slots
}

impl Model {
    pub(super) fn aim(&self, near: usize, aim: Aim) -> Address {
        let history = &self.ledger.borrow().history;
        let index = near.checked_rem(history.len());
        let (object, bytes) = index.map_or((Address(0), 0), |index| history[index]);
        match aim {
            Aim::Start => object,
            Aim::Bytes(offset) => object.plus(offset as usize),
            Aim::Slots(slots) => object.plus((slots * bytes as isize) as usize),
            Aim::BlockEnd => pages(|pages| pages.block_around(object))
                .map_or(object, |block| block.base.plus(block.bytes() - 8)),
            Aim::Alias => object.plus(Memory::BYTES),
            Aim::Metadata => pages(|pages| {
                let block = pages.held().find(|block| block.kind == Kind::Metadata);
                Address(block.unwrap().interior().start + near)
            }),
            Aim::Wild(address) => Address(address),
        }
    }

    fn place_of(&self, address: Address) -> Option<Place> {
        let block = pages(|pages| pages.block_around(address))?;
        let (cache, bytes, objects) = match block.kind {
            Kind::Metadata => return None,
            Kind::Large => (None, block.bytes(), 1),
            Kind::Slab { owner, objects } => {
                let plan = self.plans[owner as usize];
                // Only the heap knows whether an empty slab stays, or waits to be released.
                if plan.policy.defer_release
                    && !self.occupied_slabs(owner as usize).contains(&block.serial)
                {
                    heap().locate(block.base, &Host::pin())?;
                }
                (Some(owner as usize), plan.stride(), objects)
            }
        };
        let index = address.offset_from(block.base) / bytes;
        let start = block.base.plus(index * bytes);
        (index < objects).then_some(Place {
            cache,
            block,
            start,
            bytes,
        })
    }

    fn is_live(&self, object: Address) -> bool {
        let ledger = self.ledger.borrow();
        ledger
            .objects
            .get(&object)
            .is_some_and(|record| !record.dead)
    }

    pub(super) fn bad_free(&self, address: Address, named: Option<usize>) {
        let cache = named.and_then(|plan| self.cache(plan));
        let (named, cache) = (
            named.filter(|_| cache.is_some()),
            cache.as_ref().map(|cache| &***cache),
        );
        let place = self.place_of(address);
        let used = |place: &Place| {
            self.ledger
                .borrow()
                .used
                .contains(&(place.block.serial, address))
        };
        let mistake = match &place {
            None => Mistake::ForeignFree,
            Some(place) if named.is_some() && named != place.cache => Mistake::WrongCacheFree {
                actual: name_of(place.cache),
            },
            Some(place) if place.start != address => Mistake::InteriorFree {
                offset: address.offset_from(place.start),
            },
            Some(_) if self.is_live(address) => return,
            Some(place) if used(place) => Mistake::DoubleFree,
            Some(_) => Mistake::NeverAllocatedFree,
        };
        let blamed = named.map(Some).or(place.map(|place| place.cache));
        let expected = Violation {
            mistake,
            address,
            cache: blamed.map(name_of),
        };

        let before = pages(|pages| pages.snapshot());
        assert_eq!(
            heap().free(address, cache, CALLER),
            Err(Refused),
            "{expected}"
        );
        assert_eq!(heap().explain_refusal(address, cache), expected);
        assert!(
            pages(|pages| pages.snapshot()) == before,
            "{expected} changed the heap"
        );
        assert_eq!(SEEN_FREES.take(), []);
    }

    pub(super) fn inspect(&self, address: Address, length: usize) {
        let place = self.place_of(address);
        let pin = Host::pin();
        let found = heap().locate(address, &pin).map(|object| {
            let owner = object.owner().map(|&owner| owner as usize);
            (
                object.address(),
                object.bytes(),
                object.index(),
                object.node(),
                owner,
            )
        });
        let expected = place.as_ref().map(|place| {
            let index = place.start.offset_from(place.block.base) / place.bytes;
            (
                place.start,
                place.bytes,
                index,
                place.block.node,
                place.cache,
            )
        });
        assert_eq!(found, expected);

        let live = place.as_ref().filter(|_| self.is_live(address));
        assert_eq!(heap().usable_size(address), live.map(|place| place.bytes));

        let offset = place
            .as_ref()
            .map_or(0, |place| address.offset_from(place.start));
        let allowed = place.as_ref().is_some_and(|place| {
            let region = place
                .cache
                .map_or(0..place.bytes, |plan| self.plans[plan].usercopy_region());
            region.start <= offset && offset.saturating_add(length) <= region.end
        });
        assert_eq!(heap().allows_user_copy(address, length), allowed);
    }

    /// Compares the heap's own accounts with the ledger and the page source.
    pub(super) fn audit(&self) {
        let objects = &self.ledger.borrow().objects;
        for (state, dead) in [(SlotState::Live, false), (SlotState::Dead, true)] {
            let expected = objects.iter().filter(|(_, record)| record.dead == dead);
            let expected = Vec::from_iter(expected.map(|(&object, _)| object));
            assert_eq!(slots_in(state), expected, "{state:?}");
        }
        for (&object, record) in objects {
            assert_eq!(block_of(object).serial, record.block.serial);
        }

        let mut cached = 0;
        for (plan, cache) in self.caches.borrow().iter().enumerate() {
            let Some(usage) = cache.as_ref().map(|cache| cache.usage()) else {
                continue;
            };
            let in_use = objects.values().filter(|record| record.cache == Some(plan));
            assert_eq!(usage.in_use, in_use.count());
            let mut slabs = slabs_of(plan);
            if self.plans[plan].policy.defer_release {
                slabs.retain(|slab| self.place_of(slab.base).is_some());
            }
            let slots = slabs
                .iter()
                .map(|slab| slab.bytes() / self.plans[plan].stride());
            assert_eq!((usage.slabs, usage.slots), (slabs.len(), slots.sum()));
            cached += usage.cached;
        }
        assert_eq!(slots_in(SlotState::Cached).len(), cached);

        let metadata: usize = pages(|pages| {
            let blocks = pages.held().filter(|block| block.kind == Kind::Metadata);
            blocks.map(HeldBlock::bytes).sum()
        });
        assert_eq!(heap().metadata_bytes(), metadata);
    }
}
