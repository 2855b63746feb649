// SPDX-License-Identifier: GPL-2.0

//! Allocation: from the CPU's sheaf, else from a shard's slabs, else from a new slab.

use crate::bounds::{self, Asked};
use crate::guard;
use crate::raw::cache::OpenSheafOf;
use crate::raw::types::{Cache, CpuShard, Heap, LockedShard, Platform, Shard, Slot};
use core::mem::MaybeUninit;
use core::ptr;
use ironheap_base::{Address, Effort, Node, Placement, Store};

impl<P: Platform> Cache<P> {
    /// The fast path of [`Heap::alloc`]: an object from this CPU's sheaf, if it has one that will
    /// do. A bounded cache has [`Cache::alloc_bounded_cached`] instead.
    #[inline(always)]
    pub fn alloc_cached(&self, node: Option<Node>, caller: Address) -> Option<Address> {
        if self.is_bounded() {
            return None;
        }
        let pin = P::pin();
        if P::Store::is_gated() {
            if !self.is_guarded() {
                return self.hand_out_at_once(node, &pin);
            }
            let (slot, next) = self.pop_at_once(node, &pin)?;
            drop(pin);
            return Some(guard::hand_out_before(next, self, slot, caller));
        }
        let mut sheaf = self.open_sheaf(&pin)?;
        if node.is_some_and(|node| node != sheaf.node()) {
            return None;
        }
        let slot = sheaf.local().pop()?;
        if !self.is_guarded() {
            return Some(slot.hand_out());
        }
        let next = sheaf.local().newest().unwrap_or(&slot).start();
        drop(sheaf);
        drop(pin);
        Some(guard::hand_out_before(next, self, slot, caller))
    }

    /// The fast path of [`Heap::alloc_bounded`].
    #[inline(always)]
    pub fn alloc_bounded_cached(&self, node: Option<Node>, asked: Asked) -> Option<Address> {
        // A debugged cache has no sheaves.
        Some(bounds::hand_out(
            self,
            self.pop_at_random(node, false)?,
            asked,
        ))
    }

    /// Fills the start of `objects` from this CPU's sheaf, and says how much of it.
    #[inline(always)]
    fn alloc_cached_bulk<T>(&self, objects: &mut [T], wrap: impl Fn(Address) -> T) -> usize {
        let pin = P::pin();
        let Some(mut sheaf) = self.open_sheaf(&pin) else {
            return 0;
        };
        let mut stack = sheaf.local();
        let count = objects.len().min(stack.len());
        stack
            .remove_newest(count)
            .zip(&mut objects[..count])
            .for_each(|(slot, object)| *object = wrap(slot.hand_out()));
        count
    }

    /// About how much a call of the slow path takes from the slabs.
    #[inline(always)]
    fn refill_bytes(&self, wanted: Option<Node>) -> usize {
        let is_single = self.is_debugged || wanted.is_some_and(|node| node != P::local_node());
        let slots = match is_single {
            true => 1,
            false => self.geometry.sheaf_capacity() as usize / 2,
        };
        slots.wrapping_mul(self.geometry.stride())
    }

    /// Takes a slot of `shard`, which is on `node`, and a batch more if `sheaf` is empty.
    #[inline(always)]
    fn take_from_shard(
        &self,
        shard: &Shard<P>,
        node: Node,
        sheaf: &mut Option<OpenSheafOf<'_, P>>,
        last_resort: bool,
        request: P::Request,
    ) -> Option<Slot<P>> {
        if self.is_bounded() {
            return self.take_at_random(shard, node, sheaf, last_resort, request);
        }
        if let Some(sheaf) = sheaf {
            let mut stack = sheaf.local();
            if stack.len() == 0 {
                let half = stack.capacity() as u32 / 2;
                shard.refill(&mut stack, half);
                if let Some(slot) = stack.pop() {
                    drop(stack);
                    sheaf.set_node(node);
                    return Some(slot);
                }
            }
        }
        shard.take_one(request)
    }

    /// Takes a slot from a shard of `node`, other than `tried`, that has some to spare. A CPU with
    /// its `own` shard takes whole slabs, so that it does not share their maps.
    #[inline(never)]
    fn take_offered(
        &self,
        tried: &LockedShard<P>,
        own: Option<&CpuShard<P>>,
        node: Node,
        sheaf: &mut Option<OpenSheafOf<'_, P>>,
        request: P::Request,
    ) -> Option<Slot<P>> {
        for other in self.offering_shards(node).filter(|&it| !ptr::eq(it, tried)) {
            let mut shard = other.lock();
            if !shard.has_spare_slots() {
                self.set_offer(&shard, false);
                continue;
            }
            if let Some(own) = own.filter(|_| shard.has_ordinary_slots()) {
                shard = self.move_slabs(shard, own, self.geometry.sheaf_capacity() as usize / 2);
            }
            if let Some(slot) = self.take_from_shard(&shard, node, sheaf, false, request) {
                return Some(slot);
            }
        }
        None
    }

    /// Takes a slot that a CPU has kept for itself on `node`, and with `refill` a
    /// batch more if this CPU's sheaf is empty.
    #[inline(always)]
    fn take_kept(&self, node: Node, refill: bool, request: P::Request) -> Option<Slot<P>> {
        let mut allowed = self.all_shards().filter(|&(_, on)| on == node);
        allowed.find_map(|(shard, node)| {
            // A pin for each, as there may be thousands.
            let pin = P::pin();
            let mut sheaf = refill.then(|| self.open_sheaf(&pin)).flatten();
            let shard = shard.lock();
            self.take_from_shard(&shard, node, &mut sheaf, true, request)
        })
    }

    /// Takes a kept slot of `nearest`, or else of another node that `request` may use.
    #[cold]
    #[inline(never)]
    fn take_any_kept(&self, nearest: Node, is_named: bool, request: P::Request) -> Option<Slot<P>> {
        // Asked once for each node, as the answer may take a global lock.
        let mut fallbacks = (0..P::nodes())
            .map(|node| Node(node as u16))
            .filter(|&node| node != nearest && P::may_fall_back_to(node, request));
        self.take_kept(nearest, nearest == P::local_node(), request)
            .or_else(|| fallbacks.find_map(|node| self.take_kept(node, !is_named, request)))
    }
}

impl<P: Platform> Heap<P> {
    /// Allocates an object of `cache`, on `node` if that has memory to spare.
    #[inline(always)]
    pub fn alloc(
        &self,
        cache: &Cache<P>,
        node: Option<Node>,
        request: P::Request,
        caller: Address,
    ) -> Option<Address> {
        cache
            .alloc_cached(node, caller)
            .or_else(|| self.alloc_uncached(cache, node, request, caller))
    }

    /// Fills `objects` as far as memory allows, and says how far.
    #[inline]
    pub fn alloc_bulk(
        &self,
        cache: &Cache<P>,
        objects: &mut [Address],
        request: P::Request,
        caller: Address,
    ) -> usize {
        self.fill(cache, objects, |object| object, request, caller)
    }

    /// [`Heap::alloc_bulk`] for an array that has not been initialised.
    #[inline]
    pub fn alloc_bulk_uninit(
        &self,
        cache: &Cache<P>,
        objects: &mut [MaybeUninit<Address>],
        request: P::Request,
        caller: Address,
    ) -> usize {
        self.fill(cache, objects, MaybeUninit::new, request, caller)
    }

    #[inline(always)]
    fn fill<T>(
        &self,
        cache: &Cache<P>,
        objects: &mut [T],
        wrap: impl Fn(Address) -> T + Copy,
        request: P::Request,
        caller: Address,
    ) -> usize {
        let wanted = objects.len();
        let mut rest = objects;
        loop {
            let filled = match cache.is_guarded() || cache.is_bounded() {
                true => (rest.iter_mut())
                    .map_while(|to| cache.alloc_cached(None, caller).map(|it| *to = wrap(it)))
                    .count(),
                false => cache.alloc_cached_bulk(rest, wrap),
            };
            let Some((next, others)) = rest.get_mut(filled..).and_then(<[_]>::split_first_mut)
            else {
                return wanted;
            };
            match self.alloc_uncached(cache, None, request, caller) {
                Some(object) => *next = wrap(object),
                None => return wanted - others.len() - 1,
            }
            rest = others;
        }
    }

    /// The slow path of [`Heap::alloc`].
    #[inline(never)]
    pub fn alloc_uncached(
        &self,
        cache: &Cache<P>,
        wanted: Option<Node>,
        request: P::Request,
        caller: Address,
    ) -> Option<Address> {
        if cache.is_bounded() {
            let whole = Asked {
                caller,
                size: cache.object_size as u32,
                wants_zeros: false,
            };
            return self.alloc_bounded(cache, wanted, request, whole);
        }
        let slot = self.take_uncached(cache, wanted, request)?;
        if cache.is_debugged {
            guard::check_and_renew(cache, &slot, request, caller);
            return Some(slot.hand_out_debugged());
        }
        Some(match cache.is_guarded() {
            true => guard::hand_out(cache, slot, caller),
            false => slot.hand_out(),
        })
    }

    /// [`Heap::alloc`] for a caller that says what size it needs, from a cache that keeps that.
    #[inline(never)]
    pub fn alloc_bounded(
        &self,
        cache: &Cache<P>,
        wanted: Option<Node>,
        request: P::Request,
        asked: Asked,
    ) -> Option<Address> {
        let slot = (cache.pop_at_random(wanted, false))
            .or_else(|| self.take_uncached(cache, wanted, request))?;
        Some(match cache.is_debugged {
            true => bounds::hand_out_debugged(cache, slot, asked, request),
            false => bounds::hand_out(cache, slot, asked),
        })
    }

    /// Takes a slot from wherever one can be had.
    #[inline(always)]
    fn take_uncached(
        &self,
        cache: &Cache<P>,
        wanted: Option<Node>,
        request: P::Request,
    ) -> Option<Slot<P>> {
        if cache.is_guarded() {
            P::pace(cache.refill_bytes(wanted), request);
        }
        let wanted = wanted.filter(|node| usize::from(node.0) < P::nodes());
        let local = P::local_node();
        let nearest = wanted.unwrap_or(local);
        // A caller that names another node must not fill the sheaf with remote objects.
        let refill = nearest == local;
        let take = |node| self.take_from_node(cache, node, refill, request);
        take(nearest).or_else(|| {
            if P::nodes() > 1 {
                let preferred = wanted.unwrap_or_else(P::policy_node);
                // No remainder: objtool does not know that its panic never returns.
                let others =
                    (usize::from(preferred.0) + 1..P::nodes()).chain(0..preferred.0.into());
                let slot = (preferred != nearest).then(|| take(preferred)).flatten();
                let slot = slot
                    .or_else(|| {
                        self.grow(cache, Placement::Only(preferred), Effort::Modest, request)
                    })
                    // Or a node that is out of memory would get a new slab for every object.
                    .or_else(|| {
                        others
                            .map(|node| Node(node as u16))
                            .filter(|&node| P::may_fall_back_to(node, request))
                            .find_map(|node| {
                                self.take_from_node(cache, node, wanted.is_none(), request)
                            })
                    });
                if slot.is_some() {
                    return slot;
                }
            }
            let placement = wanted.map_or(Placement::Anywhere, Placement::Prefer);
            // This CPU's own slots come first, as the search takes every shard's lock.
            let take_kept = || {
                (cache.take_leftover(wanted))
                    .or_else(|| cache.take_any_kept(nearest, wanted.is_some(), request))
            };
            self.grow(cache, placement, Effort::Modest, request)
                // Before a slab's pages cause reclaim, a kill or a warning.
                .or_else(take_kept)
                // The OOM killer would not know that a scan can give this cache slots.
                .or_else(|| {
                    (cache.is_guarded() && P::may_await_scan(request)).then_some(())?;
                    self.grow(cache, placement, Effort::Patient, request)
                        .or_else(|| P::await_scan().then(take_kept)?)
                })
                .or_else(|| self.grow(cache, placement, Effort::Full, request))
                // Reclaim that found no pages may still have freed objects.
                .or_else(|| take(nearest))
                .or_else(take_kept)
        })
    }

    /// Takes a slot of `node`, and with `refill` a batch more if this CPU's sheaf is empty.
    #[inline(never)]
    fn take_from_node(
        &self,
        cache: &Cache<P>,
        node: Node,
        refill: bool,
        request: P::Request,
    ) -> Option<Slot<P>> {
        let pin = P::pin();
        if refill {
            self.make_way_for(node, cache, &pin);
        }
        let mut sheaf = refill
            .then(|| self.open_or_make_sheaf(cache, &pin))
            .flatten();
        let own = (cache.own_shard(node, &pin)).or_else(|| {
            sheaf
                .as_ref()
                .and_then(|_| self.make_shard_if_due(cache, node, &pin))
        });
        let first = own.map_or_else(|| cache.node_shard(node), |own| &own.shard);
        let slot = cache.take_from_shard(&first.lock(), node, &mut sheaf, false, request);
        if slot.is_some() && sheaf.is_some() {
            return slot;
        }
        let slot = slot.or_else(|| cache.take_offered(first, own, node, &mut sheaf, request));
        let sheaf_missing = refill && cache.local_sheaf(&pin).is_none();
        drop(sheaf);
        drop(pin);
        if sheaf_missing {
            self.arena(P::local_node()).make_up_reserve(request);
        }
        slot
    }
}
