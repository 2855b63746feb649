// SPDX-License-Identifier: GPL-2.0

//! The two platforms whose metadata lies in protected memory.

use crate::gate::{Gate, LocalIrq};
use crate::glue::{self, gfp_t};
use crate::pool::Pool;
use crate::state::state;
use crate::window::outside_window;
use crate::{arch, map};
use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use ironheap_base::{
    Address, Block, Cpus, Effort, Frame, Node, PageSource, Placement, Purpose, Violation,
};
use ironheap_ksmap::SpinLock;
use ironheap_linux::abi::pointer;
use ironheap_linux::aliasing::{Aliasing, NoAliases};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::bounding::Bounding;
use ironheap_linux::cpu::{Cpu, Pin};
use ironheap_linux::kmem_cache::{DeadCounter, KmemCache};
use ironheap_linux::pages::flags_for;
use ironheap_linux::platform::Linux;
use ironheap_linux::services::services;
use ironheap_slab::{Caller, Freed, Heap, History, Platform, Track};

/// The methods of [`Cpus`] that both platforms share.
macro_rules! pin_with_bounded_cpu {
    () => {
        type Pin = Pin;

        #[inline(always)]
        fn pin() -> Pin {
            Cpu::pin()
        }

        #[inline(always)]
        fn current(pin: &Pin) -> usize {
            // The number is in ordinary memory, and picks the sheaf that the gate writes to.
            Cpu::current(pin).min(Cpu::possible().wrapping_sub(1))
        }

        #[inline]
        fn possible() -> usize {
            Cpu::possible()
        }
    };
}

/// The same for [`Platform`]. memcg writes a slab's extension itself, so that is not protected.
macro_rules! gate_with_ordinary_extensions {
    () => {
        type Store = Gate;
        type Lock = SpinLock<Gate, LocalIrq>;

        #[inline]
        fn shuffle_seed() -> Option<u64> {
            Linux::<NoAliases>::shuffle_seed()
        }

        #[inline(always)]
        fn plain_caller(address: Address) -> Option<Caller> {
            Linux::<NoAliases>::plain_caller(address)
        }

        #[inline(always)]
        fn caller(address: Address) -> Caller {
            Linux::<NoAliases>::caller(address)
        }

        fn damaged(violation: &Violation, history: &History) {
            outside_window(|| Linux::<NoAliases>::damaged(violation, history))
        }

        unsafe fn extension_ended(owner: &Self::Owner, array: NonNull<u8>, objects: u16) {
            // SAFETY: The conditions are the same.
            outside_window(|| unsafe {
                Linux::<NoAliases>::extension_ended(&Into::into(*owner), array, objects)
            })
        }

        fn alloc_extension(
            _: &Heap<Self>,
            node: Node,
            words: usize,
            gfp: gfp_t,
        ) -> Option<NonNull<u8>> {
            services()?.alloc_extension(node, words, gfp)
        }

        unsafe fn free_extension(_: &Heap<Self>, node: Node, array: NonNull<u8>) {
            if let Some(services) = services() {
                // SAFETY: `alloc_extension` got it there for this node, and it is not used again.
                outside_window(|| unsafe { services.free_extension(node, array) })
            }
        }
    };
}

/// Ordinary caches under `ironheap.ksmap=all`. It is [`Linux`] but for where metadata lies.
pub struct ProtectedMetadata<A, B>(PhantomData<(A, B)>);

// SAFETY: It is `Cpu`, whose numbers the bound does not change.
unsafe impl<A: Aliasing, B: Bounding> Cpus for ProtectedMetadata<A, B> {
    pin_with_bounded_cpu!();

    #[inline]
    fn local_node() -> Node {
        Cpu::local_node()
    }

    #[inline(always)]
    fn tick() -> u16 {
        Cpu::tick()
    }
}

// SAFETY: Metadata comes from the metadata's pool, whose blocks are aligned to their size and are
// written by the gate. All else is `Linux`'s.
unsafe impl<A: Aliasing, B: Bounding> PageSource for ProtectedMetadata<A, B> {
    type Request = gfp_t;
    type Owner = KmemCache;

    #[inline(always)]
    fn nodes() -> usize {
        Linux::<A, B>::nodes()
    }

    #[inline(always)]
    fn frame_of(address: Address) -> Frame {
        Linux::<A, B>::frame_of(address)
    }

    #[inline]
    fn alloc(
        purpose: Purpose<KmemCache>,
        order: u8,
        placement: Placement,
        effort: Effort,
        gfp: gfp_t,
    ) -> Option<Block> {
        match purpose {
            Purpose::Metadata => state()?.metadata.take(order, flags_for(effort, gfp)),
            _ => Linux::<A, B>::alloc(purpose, order, placement, effort, gfp),
        }
    }

    #[inline]
    unsafe fn release(purpose: Purpose<KmemCache>, block: Block) {
        // SAFETY: The block goes back to where `alloc` got it for this purpose.
        unsafe {
            match purpose {
                Purpose::Metadata => state().map_or((), |state| state.metadata.give_back(block)),
                _ => Linux::<A, B>::release(purpose, block),
            }
        }
    }

    fn may_use_reserves(gfp: gfp_t) -> bool {
        Linux::<A, B>::may_use_reserves(gfp)
    }

    fn policy_node() -> Node {
        Linux::<A, B>::policy_node()
    }

    fn may_fall_back_to(node: Node, gfp: gfp_t) -> bool {
        Linux::<A, B>::may_fall_back_to(node, gfp)
    }

    unsafe fn start_grace_period() {
        // SAFETY: The last one has ended, so this waiter's `rcu_head` is free.
        unsafe { glue::ironheap_ksmap_start_grace_period(glue::IRONHEAP_KSMAP_ORDINARY_SLABS) }
    }

    fn wait_for_grace_period() {
        Linux::<A, B>::wait_for_grace_period()
    }
}

// SAFETY: `Aliasing` promises the aliased blocks, and `Services` the extensions. Objects are
// written at their own addresses. There is no spare metadata, which would not be protected.
unsafe impl<A: Aliasing, B: Bounding> Platform for ProtectedMetadata<A, B> {
    gate_with_ordinary_extensions!();

    const SCANS: bool = Linux::<A, B>::SCANS;
    const BOUNDS: bool = Linux::<A, B>::BOUNDS;

    #[inline(always)]
    fn count_dead(owner: &KmemCache, bytes: usize) {
        owner.dead_counter().add(bytes)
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

    fn is_direct(address: Address) -> bool {
        Linux::<A, B>::is_direct(address)
    }

    #[inline(always)]
    unsafe fn realias(block: &Block, effort: Effort, gfp: gfp_t) -> Option<Address> {
        // SAFETY: The conditions are the same.
        unsafe { Linux::<A, B>::realias(block, effort, gfp) }
    }

    #[inline(always)]
    fn direct_address(block: &Block) -> Address {
        Linux::<A, B>::direct_address(block)
    }

    #[inline(always)]
    fn count_quarantined(bytes: usize) -> bool {
        A::count_quarantined(bytes)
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
    unsafe fn wipe(start: Address, bytes: usize) {
        // SAFETY: The conditions are the same.
        unsafe { Linux::<A, B>::wipe(start, bytes) }
    }

    #[inline(always)]
    unsafe fn is_zero(start: Address, bytes: usize) -> bool {
        // SAFETY: The conditions are the same.
        unsafe { Linux::<A, B>::is_zero(start, bytes) }
    }

    fn is_shared(block: &Block) -> bool {
        Linux::<A, B>::is_shared(block)
    }

    fn track(gfp: Option<gfp_t>) -> Option<Track> {
        Linux::<A, B>::track(gfp)
    }

    #[inline]
    unsafe fn construct(owner: &KmemCache, object: Address) {
        // SAFETY: The object is a slot of that cache, in ordinary memory, that nobody else has.
        unsafe { Linux::<A, B>::construct(owner, object) }
    }

    #[inline(always)]
    unsafe fn freed(object: Freed<'_, Self>) {
        // SAFETY: It describes the same slot, which the caller holds.
        unsafe {
            Linux::<A, B>::freed(Freed {
                owner: object.owner,
                address: object.address,
                bytes: object.bytes,
                index: object.index,
                node: object.node,
                extension: object.extension,
            })
        }
    }
}

/// Caches with `SLAB_KSMAP`, whose objects are protected too. They are all on node 0. A free, or
/// the fast path of an allocation, may come inside a window.
pub struct ProtectedObjects;

/// What a protected cache's metadata says of it.
#[derive(Clone, Copy)]
pub struct ProtectedOwner {
    pub(crate) kmem_cache: KmemCache,
    /// A copy, as it is written through inside a window, where a stray write must not aim it.
    pub(crate) dead_counter: DeadCounter,
    /// Its objects are not in the read-only mapping.
    pub(crate) is_hidden: bool,
}

impl From<ProtectedOwner> for KmemCache {
    #[inline]
    fn from(owner: ProtectedOwner) -> Self {
        owner.kmem_cache
    }
}

/// The `struct kmem_cache` whose slabs lie in the records' pool.
#[link_section = ".data..ro_after_init"]
static RECORDS_OWNER: SetAtBoot<Address> = SetAtBoot::new(Address(0));

/// # Safety
///
/// One CPU runs. `records` has no slab yet, and will hold only records.
pub(crate) unsafe fn give_record_pool_to(records: KmemCache) {
    // SAFETY: Nothing else runs.
    unsafe { RECORDS_OWNER.set(records.address()) }
}

impl ProtectedObjects {
    #[inline(always)]
    fn pool_for(purpose: Purpose<ProtectedOwner>) -> Option<&'static Pool> {
        Some(match purpose {
            Purpose::Slab { owner, .. } if owner.is_hidden => &state()?.hidden,
            Purpose::Slab { owner, .. } if owner.kmem_cache.address() == *RECORDS_OWNER.get() => {
                &state()?.records
            }
            Purpose::Metadata => &state()?.metadata,
            _ => &state()?.objects,
        })
    }
}

// SAFETY: It is `Cpu`, whose numbers the bound does not change. Node 0 is below `nodes()`.
unsafe impl Cpus for ProtectedObjects {
    pin_with_bounded_cpu!();

    #[inline]
    fn local_node() -> Node {
        Node(0)
    }
}

// SAFETY: A pool's blocks are aligned to their size, and are numbered as `frame_of` does. Metadata
// comes from the metadata's pool, and the gate writes it.
unsafe impl PageSource for ProtectedObjects {
    type Request = gfp_t;
    type Owner = ProtectedOwner;

    #[inline(always)]
    fn nodes() -> usize {
        1
    }

    #[inline(always)]
    fn frame_of(address: Address) -> Frame {
        map::page_number(address)
    }

    #[inline]
    fn alloc(
        purpose: Purpose<ProtectedOwner>,
        order: u8,
        _placement: Placement,
        effort: Effort,
        gfp: gfp_t,
    ) -> Option<Block> {
        Self::pool_for(purpose)?.take(order, flags_for(effort, gfp))
    }

    #[inline]
    unsafe fn release(purpose: Purpose<ProtectedOwner>, block: Block) {
        if let Some(pool) = Self::pool_for(purpose) {
            // SAFETY: `alloc` took the block from this pool, and it is not used again.
            unsafe { pool.give_back(block) }
        }
    }

    fn may_use_reserves(gfp: gfp_t) -> bool {
        Linux::<NoAliases>::may_use_reserves(gfp)
    }

    #[inline]
    fn policy_node() -> Node {
        Node(0)
    }

    fn may_fall_back_to(node: Node, gfp: gfp_t) -> bool {
        Linux::<NoAliases>::may_fall_back_to(node, gfp)
    }

    unsafe fn start_grace_period() {
        // SAFETY: The last one has ended, so this waiter's `rcu_head` is free.
        outside_window(|| unsafe {
            glue::ironheap_ksmap_start_grace_period(glue::IRONHEAP_KSMAP_PROTECTED_SLABS)
        })
    }

    fn wait_for_grace_period() {
        Linux::<NoAliases>::wait_for_grace_period()
    }
}

// SAFETY: `Services` promises the extensions, and no block is aliased or spare. Only a debugged
// cache asks for `object_bytes`, and `protected_policy` leaves no cache of this platform debugged.
unsafe impl Platform for ProtectedObjects {
    gate_with_ordinary_extensions!();

    const GUARDS: bool = true;
    const OBJECTS_ARE_WRITABLE: bool = false;

    #[inline(always)]
    fn count_dead(owner: &ProtectedOwner, bytes: usize) {
        owner.dead_counter.add(bytes)
    }

    fn pace(bytes: usize, gfp: gfp_t) {
        services().map_or((), |services| services.pace(bytes, gfp))
    }

    fn may_await_scan(gfp: gfp_t) -> bool {
        services().is_some_and(|services| services.may_await_scan(gfp))
    }

    fn await_scan() -> bool {
        services().is_some_and(|services| services.await_scan())
    }

    #[inline(always)]
    unsafe fn wipe(start: Address, bytes: usize) {
        // SAFETY: The bytes are a slot's, and so are protected memory that nobody else may use.
        unsafe { arch::zero(start, bytes) }
    }

    /// A protected cache with a constructor is refused.
    #[inline]
    unsafe fn construct(_owner: &ProtectedOwner, _object: Address) {}

    #[inline(always)]
    unsafe fn freed(object: Freed<'_, Self>) {
        // This heap has no large objects.
        let Some(owner) = object.owner else { return };
        let extension = (object.extension).map_or(ptr::null_mut(), |array| array.as_ptr().cast());
        // SAFETY: The caller holds the slot, and only C extends slabs, with the array it expects.
        unsafe {
            if glue::ironheap_ksmap_wipes_on_free(owner.kmem_cache.as_ptr()) {
                arch::zero(object.address, object.bytes);
            }
            glue::ironheap_protected_freed(
                owner.kmem_cache.as_ptr(),
                pointer(object.address),
                extension,
                object.index,
            )
        }
    }
}
