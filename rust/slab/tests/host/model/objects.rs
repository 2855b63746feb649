// SPDX-License-Identifier: GPL-2.0

//! The steps that allocate, extend and free objects, and free dead slots.

use super::{noting_refusals, Model, Record};
use crate::machine::{
    block_of, heap, pages, Kind, Request, SeenFree, REUSED_EXTENSIONS, SEEN_FREES,
};
use crate::support::{fill, holds, scramble, CALLER, ORDINARY};
use ironheap_base::{Address, Node, PAGE_SIZE};
use ironheap_slab::Reuse;

const EXTENSION_WORDS: usize = 2;

fn check_outcome(object: Option<Address>, node: Option<Node>, request: Request, refused: bool) {
    assert!(object.is_some() || refused, "failed with memory to spare");
    if let Some((object, node)) = object.zip(node).filter(|_| request.this_node || !refused) {
        assert_eq!(block_of(object).node, node, "on the wrong node");
    }
}

impl Record {
    fn extension_words(&self) -> usize {
        match self.block.kind {
            Kind::Slab { objects, .. } => objects * EXTENSION_WORDS,
            _ => EXTENSION_WORDS,
        }
    }
}

impl Model {
    pub(super) fn alloc(&self, plan: usize, node: Option<Node>, request: Request) {
        let Some(cache) = self.cache(plan) else {
            return;
        };
        let (object, refused) = noting_refusals(|| heap().alloc(&cache, node, request, CALLER));
        check_outcome(object, node, request, refused);
        if let Some(object) = object {
            self.admit_slot(object, plan, request);
        }
    }

    pub(super) fn alloc_bulk(&self, plan: usize, count: usize, request: Request) {
        let Some(cache) = self.cache(plan) else {
            return;
        };
        let mut objects = vec![Address(0); count];
        let (got, refused) =
            noting_refusals(|| heap().alloc_bulk(&cache, &mut objects, request, CALLER));
        assert!(got == count || refused, "stopped with memory to spare");
        assert!(objects.drain(got..).all(|unfilled| unfilled == Address(0)));
        for object in objects {
            self.admit_slot(object, plan, request);
        }
    }

    pub(super) fn alloc_large(&self, bytes: usize, node: Option<Node>, request: Request) {
        let (object, refused) =
            noting_refusals(|| heap().alloc_large(bytes, node, request, CALLER));
        check_outcome(object, node, request, refused);
        if let Some(object) = object {
            let block = block_of(object);
            assert_eq!((block.kind, block.base), (Kind::Large, object));
            assert_eq!(block.bytes(), bytes.next_power_of_two().max(PAGE_SIZE));
            self.admit(object, None, block.bytes(), request);
        }
    }

    fn admit_slot(&self, object: Address, number: usize, request: Request) {
        let (plan, block) = (self.plans[number], block_of(object));
        let Kind::Slab { owner, objects } = block.kind else {
            panic!("{object:x?} is in {block:x?}");
        };
        assert_eq!(owner as usize, number, "in another cache's slab");
        assert_eq!(object.0 % plan.align.max(8), 0, "misaligned");
        let constructed = if plan.policy.construct { objects } else { 0 };
        assert_eq!(block.constructed, constructed);
        self.admit(object, Some(number), plan.stride(), request);
    }

    fn admit(&self, object: Address, cache: Option<usize>, bytes: usize, request: Request) {
        let (block, end) = (block_of(object), object.plus(bytes));
        assert!(end <= block.base.plus(block.bytes()), "overhangs its block");
        assert!(request.entitled || !block.from_reserves, "got the reserves");

        let mut ledger = self.ledger.borrow_mut();
        if let Some((other, record)) = ledger.objects.range(..end).next_back() {
            assert!(
                other.plus(record.bytes) <= object,
                "{object:x?} overlaps {other:x?}"
            );
        }
        ledger.objects.insert(
            object,
            Record {
                cache,
                bytes,
                block,
                dead: false,
            },
        );
        ledger.freeable.push(object);
        ledger.history.push((object, bytes));
        ledger.used.insert((block.serial, object));
    }

    /// Picks a live object, and keeps interrupts from freeing it.
    pub(super) fn take_freeable(&self, pick: usize) -> Option<Address> {
        let freeable = &mut self.ledger.borrow_mut().freeable;
        let index = pick.checked_rem(freeable.len())?;
        Some(freeable.swap_remove(index))
    }

    /// Enters the extension that the object's slab got with its descriptor, if it did.
    fn note_reused_extension(&self, object: Address) {
        let mut ledger = self.ledger.borrow_mut();
        let record = ledger.objects[&object];
        let serial = record.block.serial;
        if let Some(place) = REUSED_EXTENSIONS.with_borrow_mut(|all| all.remove(&serial)) {
            // SAFETY: The object keeps its slab, whose extension has that many words.
            unsafe { fill(place, record.extension_words(), serial) };
            assert_eq!(ledger.extensions.insert(serial, Some(place)), None);
        }
    }

    pub(super) fn free(&self, object: Address, named: bool) {
        self.note_reused_extension(object);
        let mut ledger = self.ledger.borrow_mut();
        let record = ledger.objects.remove(&object).unwrap();
        let serial = record.block.serial;
        assert_eq!(block_of(object).serial, serial, "released while live");
        let policy = record.cache.map(|plan| self.plans[plan].policy);
        if policy.is_some_and(|policy| policy.reuse == Reuse::Delayed) {
            ledger.objects.insert(
                object,
                Record {
                    dead: true,
                    ..record
                },
            );
        }
        if policy.is_some_and(|policy| policy.defer_release) {
            pages(|pages| pages.start_reader(object));
        }
        let extension = ledger.extensions.get(&serial).copied();
        drop(ledger);
        if let Some(Some(place)) = extension {
            // SAFETY: The object keeps its slab, and so the extension.
            assert!(unsafe { holds(place, record.extension_words(), serial) });
        }

        let cache = record
            .cache
            .filter(|_| named)
            .and_then(|plan| self.cache(plan));
        let earlier = SEEN_FREES.with_borrow(Vec::len);
        assert_eq!(
            heap().free(object, cache.as_ref().map(|cache| &***cache), CALLER),
            Ok(())
        );
        let seen = SEEN_FREES.with_borrow_mut(|frees| frees.split_off(earlier));

        let watched = extension.is_some() || policy.map_or(true, |policy| policy.watch_frees);
        let expected = watched.then_some(SeenFree {
            owner: record.cache.map(|plan| plan as u32),
            address: object,
            bytes: record.bytes,
            index: object.offset_from(record.block.base) / record.bytes,
            extension: extension.flatten(),
        });
        // Until an extension is known to be there, the hook may or may not be called.
        if extension != Some(None) {
            assert_eq!(seen, expected.as_slice());
        }
    }

    pub(super) fn extend(&self, pick: usize) {
        let Some(object) = self.take_freeable(pick) else {
            return;
        };
        self.note_reused_extension(object);
        let record = self.ledger.borrow().objects[&object];
        let (serial, words) = (record.block.serial, record.extension_words());
        let known = *self
            .ledger
            .borrow_mut()
            .extensions
            .entry(serial)
            .or_default();
        // SAFETY: The object is live, and no interrupt can free it.
        let extend = || unsafe { heap().extend_slab(object, EXTENSION_WORDS, ORDINARY) };
        let (place, refused) = noting_refusals(extend);
        match (known, place) {
            (Some(_), _) => assert_eq!(place, known, "a second extension"),
            (None, None) => assert!(refused, "failed with memory to spare"),
            // SAFETY: The extension has that many words, which the heap leaves to its caller.
            (None, Some(place)) => unsafe {
                assert!(holds(place, words, 0), "not zeroed");
                fill(place, words, serial);
            },
        }
        let mut ledger = self.ledger.borrow_mut();
        ledger.extensions.insert(serial, place);
        ledger.freeable.push(object);
    }

    pub(super) fn free_dead_if(&self, one_in: usize) {
        // By what does not depend on where the machine's memory is mapped.
        let chosen = |object: Address, record: &Record| {
            let key = record.block.serial + object.offset_from(record.block.base);
            record.dead && scramble(key as u64) % one_in as u64 == 0
        };
        let mut due = self.ledger.borrow().objects.clone();
        due.retain(|&object, record| chosen(object, record));

        let mut allowed = 0;
        let freed = heap().free_dead_if(|object| {
            let (object, objects) = (object.address(), &mut self.ledger.borrow_mut().objects);
            assert!(objects[&object].dead, "{object:x?} is live");
            let allow = chosen(object, &objects[&object]);
            if allow {
                objects.remove(&object);
                due.remove(&object);
                allowed += 1;
            }
            allow
        });
        assert_eq!(freed, allowed);
        assert!(due.is_empty(), "the walk missed {:x?}", due.keys());
    }
}
