// SPDX-License-Identifier: GPL-2.0

//! New slabs, large objects, and extensions of slabs.

use crate::cache::Cache;
use crate::debug;
use crate::geometry::Shape;
use crate::heap::Heap;
use crate::meta::Meta;
use crate::platform::Platform;
use crate::policy::Reuse;
use crate::slab::{Slab, Slot};
use core::ptr::NonNull;
use ironheap_base::{Address, Block, Effort, Node, Placement};

impl<P: Platform> Heap<P> {
    /// Allocates a block of its own for an object of `bytes`.
    pub fn alloc_large(
        &self,
        bytes: usize,
        node: Option<Node>,
        request: P::Request,
    ) -> Option<Address> {
        let order = Block::order_for(bytes)?;
        let node = node.filter(|node| usize::from(node.0) < P::nodes());
        let placement = node.map_or(Placement::Anywhere, Placement::Prefer);
        let shape = Shape { order, objects: 1 };
        let block = get_block(&self.large, shape, placement, Effort::Full, request)?;
        let slab = self.describe(&self.large, block, 1, None, request)?;
        let mut object = None;
        // It is on no node's list, so no lock is needed.
        slab.take_free(1, |slot| object = Some(slot.hand_out()));
        self.table.insert(slab);
        object
    }

    /// Gives the slab around `object` a zeroed array with `words` for each slot, unless it has one,
    /// and returns the array. It goes when the slab does. From now on the platform sees each free.
    ///
    /// # Safety
    ///
    /// `object` is in an object of this heap that stays live during the call.
    pub unsafe fn extend_slab(
        &self,
        object: Address,
        words: usize,
        request: P::Request,
    ) -> Option<NonNull<u8>> {
        // The live object keeps the slab beyond the pin.
        let slab = self.table.slab_at(P::frame_of(object), &P::pin())?;
        slab.watch_frees();
        if slab.extension.acquire().is_none() {
            let (node, words) = (slab.route().node(), words.checked_mul(slab.objects.into())?);
            let place = P::alloc_extension(self, node, words, request)?;
            // SAFETY: `place` is initialised. If another CPU was first, nobody has seen it.
            unsafe {
                if !slab.extension.install(Meta::from_raw(place)) {
                    P::free_extension(self, node, place);
                }
            }
        }
        slab.extension.acquire().map(Meta::place)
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
        let geometry = cache.geometry();
        let get = |shape: Shape, effort| {
            let block = get_block(cache, shape, placement, effort, request)?;
            Some((block, shape.objects))
        };
        let (preferred, smallest) = (geometry.preferred(), geometry.smallest());
        let larger = (preferred != smallest).then(|| get(preferred, Effort::Opportunistic));
        let (block, objects) = larger.flatten().or_else(|| get(smallest, effort))?;
        let slab = self.describe(cache, block, objects, P::shuffle_seed(), request)?;
        if cache.is_debugged() {
            // SAFETY: `describe` has made the room, and the slab is not in the table yet.
            unsafe { debug::prepare(slab) };
        }

        // Before the constructors, which may ask about their objects.
        self.table.insert(slab);
        if let Some(owner) = cache.owner().filter(|_| cache.policy.construct) {
            for index in 0..usize::from(objects) {
                // SAFETY: The slab is on no list yet, so none of its slots can be handed out.
                unsafe { P::construct(owner, slab.base.plus(index * geometry.stride())) };
            }
        }
        cache.node(slab.route().node()).lock().add(slab)
    }

    /// Makes a descriptor for a new block and room for it in the table, or releases the block.
    fn describe(
        &self,
        cache: &Cache<P>,
        block: Block,
        objects: u16,
        seed: Option<u64>,
        request: P::Request,
    ) -> Option<Meta<Slab<P>>> {
        let arena = self.arena(block.node);
        let prepared =
            self.table
                .prepare(block.frame, 1 << block.order, self.table_arena(), request);
        let Some(place) =
            prepared.and_then(|()| arena.alloc(debug::metadata_bytes(cache, objects), request))
        else {
            if cache.policy.reuse == Reuse::Scanned {
                // SAFETY: The block has only just got its alias, and no descriptor has it.
                unsafe { P::unalias(&block) };
            }
            // SAFETY: The block was got for this purpose, and nothing refers to it.
            unsafe { P::release(cache.purpose(objects), block) };
            return None;
        };
        cache.descriptors.update(|count| count + 1);
        // SAFETY: `place` is new and large enough, and `objects` is that of a `Shape`, or one.
        Some(unsafe { Slab::new(place, cache.as_meta(), block, objects, seed) })
    }
}

#[inline(always)]
fn get_block<P: Platform>(
    cache: &Cache<P>,
    shape: Shape,
    placement: Placement,
    effort: Effort,
    request: P::Request,
) -> Option<Block> {
    let purpose = cache.purpose(shape.objects);
    if cache.policy.reuse == Reuse::Scanned {
        P::alloc_aliased(purpose, shape.order, placement, effort, request)
    } else {
        P::alloc(purpose, shape.order, placement, effort, request)
    }
}
