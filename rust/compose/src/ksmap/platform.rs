// SPDX-License-Identifier: GPL-2.0

//! The two platforms whose metadata lies in the domain.

use super::boot::{guarded_heap, protected_heap, root};
use super::domain::Pool;
use super::gate::Gate;
use super::view_page;
use crate::glue::{self, gfp_t};
use crate::heap::heap;
use crate::pages::flags_for;
use crate::platform::{pointer, Linux, Owner};
use core::ffi::c_ulong;
use core::ptr::NonNull;
use ironheap_base::{Address, Block, Cpus, Effort, Frame, Node, PageSource, Placement, Purpose};
use ironheap_ksmap::{Interrupts, SpinLock};
use ironheap_slab::{Freed, Heap, Platform};

/// Metadata is in the domain, and with `OBJECTS` the objects are too.
pub(crate) struct Gated<const OBJECTS: bool>;

/// Ordinary caches under `ironheap.ksmap=all`.
pub(crate) type Guarded = Gated<false>;

/// Caches with `SLAB_KSMAP`. The domain has no nodes, and its pages are numbered by address.
pub(crate) type Protected = Gated<true>;

pub(crate) type DomainLock = SpinLock<Gate, Linux>;

// SAFETY: With interrupts off only an NMI can come, and none allocates.
unsafe impl Interrupts for Linux {
    type Saved = c_ulong;

    #[inline(always)]
    fn disable() -> c_ulong {
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_interrupts_off() }
    }

    #[inline(always)]
    unsafe fn restore(flags: c_ulong) {
        // SAFETY: The caller vouches for it.
        unsafe { glue::ironheap_interrupts_restore(flags) }
    }
}

/// What a cache's protected metadata says of it.
#[derive(Clone, Copy)]
pub(crate) struct GatedOwner {
    pub(super) owner: Owner,
    /// Its objects are not mapped in the view.
    pub(super) hidden: bool,
}

impl From<GatedOwner> for Owner {
    fn from(gated: GatedOwner) -> Self {
        gated.owner
    }
}

// SAFETY: As for `Linux`. Node 0 is below `nodes()`.
unsafe impl<const OBJECTS: bool> Cpus for Gated<OBJECTS> {
    type Pin = <Linux as Cpus>::Pin;

    #[inline(always)]
    fn pin() -> Self::Pin {
        Linux::pin()
    }

    #[inline(always)]
    fn current(pin: &Self::Pin) -> usize {
        // The number is in ordinary memory, and picks the sheaf that the gate writes to.
        Linux::current(pin).min(Linux::possible().wrapping_sub(1))
    }

    #[inline]
    fn possible() -> usize {
        Linux::possible()
    }

    #[inline]
    fn local_node() -> Node {
        if OBJECTS {
            Node(0)
        } else {
            Linux::local_node()
        }
    }
}

impl<const OBJECTS: bool> Gated<OBJECTS> {
    /// Where a block comes from: one of the domain's pools, or else the page allocator.
    #[inline(always)]
    fn source(purpose: Purpose<GatedOwner>) -> Result<&'static Pool, Purpose<Owner>> {
        match purpose {
            Purpose::Slab { owner, objects } if !OBJECTS => Err(Purpose::Slab {
                owner: owner.owner,
                objects,
            }),
            Purpose::Large if !OBJECTS => Err(Purpose::Large),
            Purpose::Slab { owner, .. } if owner.hidden => Ok(&root().hidden),
            _ => Ok(&root().readable),
        }
    }
}

// SAFETY: Blocks come from `Linux`, or from a pool, whose base is aligned to its largest. Metadata
// comes from the readable pool, and the gate writes it.
unsafe impl<const OBJECTS: bool> PageSource for Gated<OBJECTS> {
    type Request = gfp_t;
    type Owner = GatedOwner;

    #[inline(always)]
    fn nodes() -> usize {
        if OBJECTS {
            1
        } else {
            Linux::nodes()
        }
    }

    #[inline(always)]
    fn frame_of(address: Address) -> Frame {
        if OBJECTS {
            Frame(view_page(address))
        } else {
            Linux::frame_of(address)
        }
    }

    #[inline]
    fn alloc(
        purpose: Purpose<GatedOwner>,
        order: u8,
        placement: Placement,
        effort: Effort,
        gfp: gfp_t,
    ) -> Option<Block> {
        #[cfg(CONFIG_IRONHEAP_TEMPORAL)]
        if OBJECTS && matches!(purpose, Purpose::Slab { .. }) {
            crate::temporal::keep_pace(order, gfp);
        }
        let base = match Self::source(purpose) {
            Ok(pool) => pool.take(order, flags_for(effort, gfp))?,
            Err(purpose) => return Linux::alloc(purpose, order, placement, effort, gfp),
        };
        Some(Block {
            base,
            frame: Frame(view_page(base)),
            order,
            node: Node(0),
            from_reserves: false,
        })
    }

    #[inline]
    unsafe fn release(purpose: Purpose<GatedOwner>, block: Block) {
        // SAFETY: The block goes back to where this purpose got it.
        unsafe {
            match Self::source(purpose) {
                Ok(pool) => pool.give_back(block.base, block.order),
                Err(purpose) => Linux::release(purpose, block),
            }
        }
    }

    fn may_use_reserves(gfp: gfp_t) -> bool {
        Linux::may_use_reserves(gfp)
    }

    fn policy_node() -> Node {
        if OBJECTS {
            Node(0)
        } else {
            Linux::policy_node()
        }
    }

    fn may_fall_back_to(node: Node, gfp: gfp_t) -> bool {
        Linux::may_fall_back_to(node, gfp)
    }

    fn start_grace_period() {
        let waiter = if OBJECTS {
            glue::IRONHEAP_PROTECTED_SLABS
        } else {
            glue::IRONHEAP_GUARDED_SLABS
        };
        // SAFETY: The last one has ended, so this waiter's `rcu_head` is free.
        unsafe { glue::ironheap_start_domain_grace_period(waiter) }
    }

    fn wait_for_grace_period() {
        Linux::wait_for_grace_period()
    }
}

impl<const OBJECTS: bool> Platform for Gated<OBJECTS> {
    type Store = Gate;
    type Lock = DomainLock;

    crate::debug::platform_hooks!();

    #[cfg(CONFIG_IRONHEAP_TEMPORAL)]
    crate::temporal::platform_hooks!();

    #[inline]
    fn shuffle_seed() -> Option<u64> {
        Linux::shuffle_seed()
    }

    #[inline]
    unsafe fn construct(owner: &GatedOwner, object: Address) {
        // SAFETY: The caller vouches for the object. No protected cache has a constructor.
        unsafe { Linux::construct(&owner.owner, object) }
    }

    #[inline(always)]
    unsafe fn freed(object: Freed<'_, Self>) {
        let owner = object.owner.map(|gated| &gated.owner);
        let plain = Freed::<Linux> {
            owner,
            address: object.address,
            bytes: object.bytes,
            index: object.index,
            node: object.node,
            extension: object.extension,
        };
        // SAFETY: The caller holds the slot, and only C extends slabs, with the array it expects.
        unsafe {
            match owner.filter(|_| OBJECTS) {
                None => Linux::freed(plain),
                Some(owner) => {
                    if glue::ironheap_wipes_on_free() {
                        super::gate::zero(object.address, object.bytes);
                    }
                    let array = object.extension.map_or(0, |array| array.as_ptr() as usize);
                    glue::ironheap_protected_freed(
                        owner.as_ptr(),
                        pointer(object.address),
                        pointer(Address(array)),
                        object.index,
                    )
                }
            }
        }
    }

    // memcg writes a slab's extension itself, so that stays outside the domain.

    fn alloc_extension(
        _: &Heap<Self>,
        node: Node,
        words: usize,
        gfp: gfp_t,
    ) -> Option<NonNull<u8>> {
        Linux::alloc_extension(heap(), node, words, gfp)
    }

    unsafe fn free_extension(_: &Heap<Self>, node: Node, array: NonNull<u8>) {
        // SAFETY: The caller vouches for it, and it came from this heap.
        unsafe { Linux::free_extension(heap(), node, array) }
    }
}

/// # Safety
///
/// It is called once for each grace period that `waiter` started, after that has ended.
#[no_mangle]
unsafe extern "C" fn ironheap_domain_grace_period_ended(waiter: glue::ironheap_waiter) {
    // SAFETY: The caller vouches for it.
    unsafe {
        match waiter {
            glue::IRONHEAP_GUARDED_SLABS => guarded_heap().grace_period_ended(),
            glue::IRONHEAP_PROTECTED_SLABS => protected_heap().grace_period_ended(),
            _ => super::cred::release_dead(),
        }
    }
}
