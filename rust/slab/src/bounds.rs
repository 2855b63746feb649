// SPDX-License-Identifier: GPL-2.0

//! Allocation from a cache with [`crate::Bounds`], which picks each slot at random.
//!
//! A sheaf chooses among its newest slots, and only while it has as many as it should choose from.
//! With fewer it is refilled, from a new slab if need be. So filling the slabs does not make the
//! choice certain, unless that exhausts the memory too.

use crate::guard;
use crate::raw::cache::OpenSheafOf;
use crate::raw::types::{Cache, Heap, Platform, Shard, Slot};
use ironheap_base::{Address, Node, Store};

/// What one allocation asks of a cache with [`crate::Bounds`].
#[derive(Clone, Copy, Debug)]
pub struct Asked {
    /// The return address to record.
    pub caller: Address,
    /// How much of the slot its holder may use. The rest is its slack.
    pub size: u32,
    /// Whether the object must be all zeros.
    pub wants_zeros: bool,
}

impl<P: Platform> Cache<P> {
    /// Takes one of the newest slots of this CPU's sheaf, if they are on `node`. There must be
    /// enough to choose from, unless this is the `last_resort`.
    #[inline(always)]
    pub(crate) fn pop_at_random(&self, node: Option<Node>, last_resort: bool) -> Option<Slot<P>> {
        let pin = P::pin();
        if P::Store::is_gated() {
            return self.pop_at_random_at_once(node, last_resort, &pin);
        }
        let choices = usize::from(self.choices);
        let mut sheaf = self.open_sheaf(&pin)?;
        if node.is_some_and(|node| node != sheaf.node()) {
            return None;
        }
        let mut stack = sheaf.local();
        let among = match last_resort {
            true => stack.len().min(choices),
            false => choices,
        };
        let first = stack.len().checked_sub(among)?;
        let slot = stack.remove(first.wrapping_add(below::<P>(among)));
        if self.is_guarded() {
            // Unlike one just freed, the object that now joins the choice is in no cache.
            if let Some(joining) = stack.get(stack.len().saturating_sub(choices)) {
                P::prefetch(joining.start());
            }
        }
        slot
    }

    /// One of the last [`Cache::choices`] numbers below `len`, which is not zero.
    #[inline(always)]
    pub(crate) fn choose_place(&self, len: usize) -> usize {
        let among = len.min(self.choices.into());
        len.wrapping_sub(1).wrapping_sub(below::<P>(among))
    }

    /// Takes one of the slots that were too few to choose from, if they are on `node`.
    #[cold]
    pub(crate) fn take_leftover(&self, node: Option<Node>) -> Option<Slot<P>> {
        self.is_bounded().then(|| self.pop_at_random(node, true))?
    }

    /// Takes a slot of `shard`, which is on `node`, by way of `sheaf` if that can hold its slots.
    /// There is none if the two have too few to choose from, unless it is the `last_resort`.
    #[inline(never)]
    pub(crate) fn take_at_random(
        &self,
        shard: &Shard<P>,
        node: Node,
        sheaf: &mut Option<OpenSheafOf<'_, P>>,
        last_resort: bool,
        request: P::Request,
    ) -> Option<Slot<P>> {
        if let Some(sheaf) = sheaf {
            if sheaf.local().len() == 0 {
                sheaf.set_node(node);
            }
            if sheaf.node() == node {
                let (mut stack, choices) = (sheaf.local(), usize::from(self.choices));
                let batch = choices.max(stack.capacity() / 2);
                shard.refill(&mut stack, batch as u32);
                if stack.len() >= choices || last_resort && stack.len() != 0 {
                    return stack.remove(self.choose_place(stack.len()));
                }
            }
        }
        match shard.ordinary_slots(self.choices.into()) {
            0 => shard.take_one(request),
            few if few < self.geometry.fewest_choices().into() && !last_resort => None,
            enough => shard.take_after(below::<P>(enough)),
        }
    }
}

impl<P: Platform> Heap<P> {
    /// Empties this CPU's sheaf if it has too few slots to choose from, and they would keep those
    /// of `node` out.
    #[inline(always)]
    pub(crate) fn make_way_for(&self, node: Node, cache: &Cache<P>, pin: &P::Pin) {
        if !cache.is_bounded() || P::nodes() == 1 {
            return;
        }
        if let Some(mut sheaf) = cache.open_sheaf(pin).filter(|sheaf| sheaf.node() != node) {
            if (1..cache.choices.into()).contains(&sheaf.local().len()) {
                self.drain_sheaf(cache, sheaf)
            }
        }
    }
}

/// A random number below `limit`, which is small.
#[inline(always)]
fn below<P: Platform>(limit: usize) -> usize {
    (P::dice() as usize).wrapping_mul(limit) >> u32::BITS
}

/// Makes a slot live, with its canary in place. The cache is not debugged.
#[inline(always)]
pub(crate) fn hand_out<P: Platform>(cache: &Cache<P>, mut slot: Slot<P>, asked: Asked) -> Address {
    if cache.is_guarded() && (cache.policy.construct || !guard::is_untouched(&slot)) {
        slot = renew(cache, slot);
    }
    furnish(cache, &slot, asked, cache.geometry.stride());
    if !cache.keeps_callers() {
        return slot.hand_out();
    }
    let caller = P::caller(asked.caller);
    P::Store::batch(
        #[inline(always)]
        move || {
            slot.begin_record(caller, asked.size);
            slot.hand_out()
        },
    )
}

/// The same for a cache that is.
#[cold]
pub(crate) fn hand_out_debugged<P: Platform>(
    cache: &Cache<P>,
    slot: Slot<P>,
    asked: Asked,
    request: P::Request,
) -> Address {
    guard::check_and_renew(cache, &slot, request, asked.caller);
    let slot_bytes = match cache.policy.debugging.red_zones {
        true => cache.object_size,
        false => cache.geometry.stride(),
    };
    furnish(cache, &slot, asked, slot_bytes);
    slot.begin_record(P::caller(asked.caller), asked.size);
    slot.hand_out_debugged()
}

/// Readies a slot of a guarded cache that has been used, or needs its constructor.
#[inline(never)]
fn renew<P: Platform>(cache: &Cache<P>, slot: Slot<P>) -> Slot<P> {
    guard::scrub_if_used(cache, &slot);
    if cache.policy.construct {
        slot.construct()
    }
    slot
}

/// Writes the zeros and the canary that a slot of `slot_bytes` should start with.
#[inline(always)]
fn furnish<P: Platform>(cache: &Cache<P>, slot: &Slot<P>, asked: Asked, slot_bytes: usize) {
    let is_blank = cache.gives_zeros();
    if asked.wants_zeros && !is_blank {
        slot.clear(slot_bytes)
    }
    if cache.has_canaries() {
        slot.guard_slack(
            asked.size as usize..slot_bytes,
            is_blank || asked.wants_zeros,
        );
    }
}
