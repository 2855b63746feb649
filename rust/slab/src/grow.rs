// SPDX-License-Identifier: GPL-2.0

//! New slabs, sheaves, shards and large objects.

use crate::debug::marks;
use crate::raw::cache::OpenSheafOf;
use crate::raw::new_slab::{SlabBlock, SlabSize};
use crate::raw::types::{Cache, CpuShard, Heap, Platform, Slot};
use ironheap_base::{Address, Block, Effort, Node, Placement};

/// A partition is busy once it has had so many allocations and frees for each CPU, in one period.
const BUSY_CALLS_PER_CPU: usize = 128;
const TICKS_IN_PERIOD: u16 = 4096;

impl<P: Platform> Heap<P> {
    /// Allocates a block of its own for an object of `bytes`.
    pub fn alloc_large(
        &self,
        bytes: usize,
        node: Option<Node>,
        request: P::Request,
        caller: Address,
    ) -> Option<Address> {
        let order = Block::order_for(bytes)?;
        let node = node.filter(|node| usize::from(node.0) < P::nodes());
        let placement = node.map_or(Placement::Anywhere, Placement::Prefer);
        self.new_large((bytes as u32, order), placement, request, caller)
    }

    /// Adds a slab to `cache` and takes one of its slots.
    #[inline(never)]
    pub(crate) fn grow(
        &self,
        cache: &Cache<P>,
        placement: Placement,
        effort: Effort,
        request: P::Request,
    ) -> Option<Slot<P>> {
        if let Some(slot) = self.grow_from_spare(cache, placement, effort, request) {
            return Some(slot);
        }
        let has_choice =
            cache.geometry.preferred() != cache.geometry.smallest() && !is_still_small(cache);
        let get = |size, effort| SlabBlock::new(cache, size, placement, effort, request);
        let larger = has_choice.then(|| get(SlabSize::Preferred, Effort::Opportunistic));
        let block = larger
            .flatten()
            .or_else(|| get(SlabSize::Smallest, effort))?;
        block.into_slab(self, request, marks::paint_new_slot)
    }

    /// Opens this CPU's sheaf, making it first if its arena has the space.
    #[inline(always)]
    pub(crate) fn open_or_make_sheaf<'a>(
        &self,
        cache: &'a Cache<P>,
        pin: &'a P::Pin,
    ) -> Option<OpenSheafOf<'a, P>> {
        if cache.local_sheaf(pin).is_none() {
            self.make_sheaf(cache, pin);
        }
        cache.open_sheaf(pin)
    }

    /// Counts a refill by a CPU that has no shard in use for `node`, or gives it one if the time
    /// has come.
    #[cold]
    pub(crate) fn make_shard_if_due<'a>(
        &self,
        cache: &'a Cache<P>,
        node: Node,
        pin: &P::Pin,
    ) -> Option<&'a CpuShard<P>> {
        if let Some(left) = cache.shared_refills.get().checked_sub(1) {
            cache.shared_refills.set(left);
            return None;
        }
        (node == P::local_node()).then(|| cache.make_shard(self, node, pin))??;
        cache.own_shard(node, pin)
    }

    #[cold]
    fn make_sheaf(&self, cache: &Cache<P>, pin: &P::Pin) {
        if !cache.is_debugged && !count_quiet_call(cache) {
            cache.make_sheaf(self, pin)
        }
    }
}

/// Says whether `cache` is a partition that has never been busy. Most stay so, and a sheaf and a
/// slab for each CPU would be far larger than all their objects.
#[inline(always)]
fn count_quiet_call<P: Platform>(cache: &Cache<P>) -> bool {
    let busy = (P::possible().saturating_mul(BUSY_CALLS_PER_CPU)).min(u16::MAX.into()) as u16;
    let calls = cache.quiet_calls.get();
    if cache.number == 0 || calls >= busy {
        return false;
    }
    let period = P::tick() / TICKS_IN_PERIOD;
    if cache.quiet_period.get() == period {
        cache.quiet_calls.set(calls + 1);
    } else {
        cache.quiet_period.set(period);
        cache.quiet_calls.set(1);
    }
    true
}

/// Bounded caches are many, and most have few objects. So each makes do with its smallest slabs,
/// until those come to one of the size that it prefers.
#[inline(always)]
fn is_still_small<P: Platform>(cache: &Cache<P>) -> bool {
    let (preferred, smallest) = (cache.geometry.preferred(), cache.geometry.smallest());
    let steps = preferred.order.wrapping_sub(smallest.order);
    cache.is_bounded() && cache.described_slabs().wrapping_shr(steps.into()) == 0
}
