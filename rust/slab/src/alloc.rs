// SPDX-License-Identifier: GPL-2.0

//! Allocation: from the CPU's sheaf, else from a node's slabs, else from a new slab.

use crate::debug::check;
use crate::raw::types::{Cache, Heap, Platform, Slot};
use core::mem::MaybeUninit;
use ironheap_base::{Address, Effort, Node, Placement};

impl<P: Platform> Cache<P> {
    /// The fast path of [`Heap::alloc`]: an object from this CPU's sheaf, if it has one that will
    /// do.
    #[inline(always)]
    pub fn alloc_cached(&self, node: Option<Node>) -> Option<Address> {
        let pin = P::pin();
        let mut sheaf = self.open_sheaf(&pin)?;
        if node.is_some_and(|node| node != sheaf.node()) {
            return None;
        }
        let slot = sheaf.local().pop()?;
        Some(slot.hand_out())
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
}

impl<P: Platform> Heap<P> {
    /// Allocates an object of `cache`, on `node` if that has memory to spare.
    #[inline(always)]
    pub fn alloc(
        &self,
        cache: &Cache<P>,
        node: Option<Node>,
        request: P::Request,
    ) -> Option<Address> {
        cache
            .alloc_cached(node)
            .or_else(|| self.alloc_uncached(cache, node, request))
    }

    /// Fills `objects` as far as memory allows, and says how far.
    #[inline]
    pub fn alloc_bulk(
        &self,
        cache: &Cache<P>,
        objects: &mut [Address],
        request: P::Request,
    ) -> usize {
        self.fill(cache, objects, |object| object, request)
    }

    /// [`Heap::alloc_bulk`] for an array that has not been initialised.
    #[inline]
    pub fn alloc_bulk_uninit(
        &self,
        cache: &Cache<P>,
        objects: &mut [MaybeUninit<Address>],
        request: P::Request,
    ) -> usize {
        self.fill(cache, objects, MaybeUninit::new, request)
    }

    #[inline(always)]
    fn fill<T>(
        &self,
        cache: &Cache<P>,
        objects: &mut [T],
        wrap: impl Fn(Address) -> T + Copy,
        request: P::Request,
    ) -> usize {
        let wanted = objects.len();
        let mut rest = objects;
        loop {
            let filled = cache.alloc_cached_bulk(rest, wrap);
            let Some((next, others)) = rest.get_mut(filled..).and_then(<[_]>::split_first_mut)
            else {
                return wanted;
            };
            match self.alloc_uncached(cache, None, request) {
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
    ) -> Option<Address> {
        let wanted = wanted.filter(|node| usize::from(node.0) < P::nodes());
        let local = P::local_node();
        let nearest = wanted.unwrap_or(local);
        // A caller that names another node must not fill the sheaf with remote objects.
        let refill = nearest == local;
        let take = |node| self.take_from_node(cache, node, refill, request);
        let slot = take(nearest).or_else(|| {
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
            // Reclaim that found no pages may still have freed objects.
            self.grow(cache, placement, Effort::Full, request)
                .or_else(|| take(nearest))
        })?;
        if cache.is_debugged {
            return Some(check::hand_out(slot, request));
        }
        Some(slot.hand_out())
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
        let mut sheaf = refill
            .then(|| self.open_or_make_sheaf(cache, &pin))
            .flatten();
        let slabs = cache.node(node).lock();
        if let Some(sheaf) = &mut sheaf {
            let mut stack = sheaf.local();
            if stack.len() == 0 {
                let half = stack.capacity() as u32 / 2;
                slabs.refill(&mut stack, half);
                if let Some(slot) = stack.pop() {
                    drop(stack);
                    sheaf.set_node(node);
                    return Some(slot);
                }
            }
        }
        let slot = slabs.take_one(request);
        let sheaf_missing = refill && cache.local_sheaf(&pin).is_none();
        drop(slabs);
        drop(sheaf);
        drop(pin);
        if sheaf_missing {
            self.arena(P::local_node()).make_up_reserve(request);
        }
        slot
    }
}
