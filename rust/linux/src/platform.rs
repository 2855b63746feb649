// SPDX-License-Identifier: GPL-2.0

//! Linux as the allocator's [`Platform`], with metadata in ordinary memory.

use crate::abi::pointer;
use crate::aliasing::Aliasing;
use crate::bounding::{Bounding, NoBounds};
use crate::cpu::Cpu;
use crate::glue::{self, gfp_t};
use crate::kmem_cache::KmemCache;
use crate::lock::Lock;
use crate::machine::{machine, random};
use crate::{debug, pages};
use core::marker::PhantomData;
use core::ptr;
use ironheap_base::{
    Address, Block, Cpus, Effort, Frame, Node, PageSource, Placement, PlainStore, Purpose,
    Violation,
};
use ironheap_slab::{Caller, Freed, History, Platform, Track};

/// The platform. `A` gives scanned slabs their addresses, and `B` the others.
pub struct Linux<A, B = NoBounds>(PhantomData<(A, B)>);

crate::impl_cpus!(Linux<A, B> where A: Aliasing, B: Bounding);

impl<A: Aliasing, B: Bounding> Linux<A, B> {
    #[inline(always)]
    fn is_alias(address: Address) -> bool {
        A::contains(address) || B::contains(address)
    }
}

// SAFETY: The shims return naturally aligned blocks of the page allocator, in the direct map or
// where `B` has mapped them. The numbers of nodes are below `nr_node_ids`, which is final before the allocator starts.
unsafe impl<A: Aliasing, B: Bounding> PageSource for Linux<A, B> {
    type Request = gfp_t;
    type Owner = KmemCache;

    #[inline(always)]
    fn nodes() -> usize {
        machine().nodes
    }

    #[inline(always)]
    fn frame_of(address: Address) -> Frame {
        match A::contains(address) {
            true => A::frame_of(address).unwrap_or(Frame(usize::MAX)),
            false => machine().direct_frame(address),
        }
    }

    #[inline(always)]
    fn alloc(
        purpose: Purpose<KmemCache>,
        order: u8,
        placement: Placement,
        effort: Effort,
        gfp: gfp_t,
    ) -> Option<Block> {
        let block = pages::alloc(purpose, order, placement, effort, gfp)?;
        if let Purpose::Metadata = purpose {
            return Some(block);
        }
        // SAFETY: The block is new, and goes back if it cannot be used.
        unsafe {
            let Some(base) = B::map(&block, pages::flags_for(effort, gfp)) else {
                pages::release(purpose, block);
                return None;
            };
            Some(Block { base, ..block })
        }
    }

    #[inline(always)]
    unsafe fn release(purpose: Purpose<KmemCache>, block: Block) {
        // SAFETY: Every block of this platform comes from that module, and only `B::map` gives such
        // an address. Neither is used again.
        unsafe {
            if B::contains(block.base) {
                B::unmap(&block);
            }
            pages::release(purpose, block)
        }
    }

    fn may_use_reserves(gfp: gfp_t) -> bool {
        // SAFETY: It only looks at the flags and the current task.
        unsafe { glue::ironheap_may_use_reserves(gfp) }
    }

    fn policy_node() -> Node {
        // SAFETY: It only looks at the current task.
        let node = unsafe { glue::ironheap_policy_node() };
        pages::usable_node(node).unwrap_or_else(Cpu::local_node)
    }

    fn may_fall_back_to(node: Node, gfp: gfp_t) -> bool {
        let node = node.0.into();
        // SAFETY: A node that has memory has its data.
        gfp & glue::IRONHEAP_GFP_THISNODE == 0
            && pages::usable_node(node).is_some()
            && unsafe { glue::ironheap_cpuset_allows(node, gfp) }
    }

    unsafe fn start_grace_period() {
        // SAFETY: The last one has ended, so the shim's one `rcu_head` is free.
        unsafe { glue::ironheap_start_grace_period() }
    }

    fn wait_for_grace_period() {
        A::drain_quarantine();
        // SAFETY: Only the destruction of a cache waits, and that may sleep and holds no lock.
        unsafe { glue::ironheap_wait_for_grace_period() }
    }
}

// SAFETY: `Aliasing` promises the aliased blocks, and `spare_blocks.c` maps all but the first and
// last page of a spare one. Objects are written at their own addresses, and `cache.c` has the
// slabs of a guarded cache zeroed.
unsafe impl<A: Aliasing, B: Bounding> Platform for Linux<A, B> {
    type Store = PlainStore;
    type Lock = Lock;

    const SCANS: bool = A::IS_POSSIBLE;
    const BOUNDS: bool = B::IS_POSSIBLE;
    const REUSES_EXTENSIONS: bool = cfg!(CONFIG_SLAB_OBJ_EXT);

    #[cfg(CONFIG_SLAB_OBJ_EXT)]
    fn extension_reused(block: &Block, array: ptr::NonNull<u8>) {
        // SAFETY: The slab in that block is new, and the array is its own for as long as it lasts.
        unsafe { glue::ironheap_attach_extension(block.frame.0 as _, array.as_ptr().cast()) }
    }

    #[inline(always)]
    unsafe fn alloc_aliased(
        purpose: Purpose<KmemCache>,
        order: u8,
        placement: Placement,
        effort: Effort,
        gfp: gfp_t,
    ) -> Option<Block> {
        // SAFETY: It is for a slab or a large object, which the page allocator gives in the direct
        // map.
        unsafe { A::alloc::<Self>(purpose, order, placement, effort, gfp) }
    }

    unsafe fn unalias(block: &Block) {
        // SAFETY: `A` gave the block its address, of which no copy remains.
        unsafe { A::unmap_unused(block) }
    }

    #[inline(always)]
    unsafe fn realias(block: &Block, effort: Effort, gfp: gfp_t) -> Option<Address> {
        // SAFETY: The caller owns the block, which `alloc_aliased` had from `A`.
        unsafe { A::realias(block, effort, gfp) }
    }

    #[inline(always)]
    fn direct_address(block: &Block) -> Address {
        machine().direct_address(block.frame)
    }

    fn is_direct(address: Address) -> bool {
        (A::IS_POSSIBLE || B::IS_POSSIBLE) && !Self::is_alias(address)
    }

    #[inline(always)]
    fn pace(bytes: usize, gfp: gfp_t) {
        A::pace(bytes, gfp)
    }

    fn may_await_scan(gfp: gfp_t) -> bool {
        A::may_await_scan(gfp)
    }

    fn await_scan() -> bool {
        A::await_scan()
    }

    #[inline(always)]
    fn prefetch(object: Address) {
        crate::arch::prefetch(object.0)
    }

    #[inline(always)]
    fn plain_caller(address: Address) -> Option<Caller> {
        debug::plain_caller(address)
    }

    #[inline(always)]
    fn caller(address: Address) -> Caller {
        debug::caller(address)
    }

    #[inline(always)]
    unsafe fn wipe(start: Address, bytes: usize) {
        // SAFETY: The bytes are mapped, and nobody else may use them.
        unsafe { glue::ironheap_wipe(pointer(start), bytes) }
    }

    #[inline(always)]
    unsafe fn is_zero(start: Address, bytes: usize) -> bool {
        // SAFETY: The bytes are mapped, and their start is aligned.
        unsafe { glue::ironheap_is_zero(pointer(start), bytes) }
    }

    fn is_shared(block: &Block) -> bool {
        // SAFETY: The block is a large object's, and so a folio.
        unsafe { glue::ironheap_is_shared(block.frame.0 as _) }
    }

    #[inline(always)]
    unsafe fn extension_ended(owner: &KmemCache, array: ptr::NonNull<u8>, objects: u16) {
        // SAFETY: Only C extends slabs, with the array it expects, and no slot is live.
        unsafe {
            glue::ironheap_extension_ended(owner.as_ptr(), array.as_ptr().cast(), objects.into())
        }
    }

    #[inline(always)]
    fn count_dead(owner: &KmemCache, bytes: usize) {
        owner.dead_counter().add(bytes)
    }

    #[inline(always)]
    fn count_quarantined(bytes: usize) -> bool {
        A::count_quarantined(bytes)
    }

    fn track(gfp: Option<gfp_t>) -> Option<Track> {
        debug::track(gfp)
    }

    fn damaged(violation: &Violation, history: &History) {
        debug::damaged(violation, history)
    }

    #[inline]
    fn shuffle_seed() -> Option<u64> {
        cfg!(CONFIG_SLAB_FREELIST_RANDOM).then(random)
    }

    #[inline(always)]
    fn alias_page(address: Address) -> Option<usize> {
        B::page_number(address)
    }

    #[inline(always)]
    fn dice() -> u32 {
        B::dice()
    }

    #[inline(always)]
    fn canary(object: Address) -> u64 {
        B::canary(object)
    }

    fn alloc_spare_metadata(order: u8, placement: Placement, gfp: gfp_t) -> Option<Block> {
        pages::alloc_spare_metadata(order, placement, gfp)
    }

    #[inline]
    unsafe fn construct(owner: &KmemCache, object: Address) {
        // SAFETY: Only a cache with a constructor asks for this, and the object is unused.
        unsafe { glue::ironheap_construct(owner.as_ptr(), pointer(object)) }
    }

    #[inline(always)]
    unsafe fn freed(object: Freed<'_, Self>) {
        let address = pointer(object.address);
        let extension = object
            .extension
            .map_or(ptr::null_mut(), |array| array.as_ptr().cast());
        // SAFETY: The caller holds the slot, and only C extends slabs, with the array it expects.
        unsafe {
            match object.owner {
                Some(owner) => glue::ironheap_object_freed(
                    owner.as_ptr(),
                    object.node.0.into(),
                    extension,
                    object.index,
                    address,
                ),
                None => glue::ironheap_large_freed(address, Self::is_alias(object.address)),
            }
        }
    }
}
