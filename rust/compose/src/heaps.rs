// SPDX-License-Identifier: GPL-2.0

//! The kernel's heaps, and which of them has an address or a cache.
//!
//! | Heap | Serves | Its metadata lies in |
//! |---|---|---|
//! | [`Heaps::ordinary`] | Ordinary caches | Ordinary memory |
//! | [`Heaps::protected_metadata`] | Those, in its place, under `ironheap.ksmap=all` | Protected memory |
//! | [`Heaps::protected_objects`] | Caches with `SLAB_KSMAP` | Protected memory, as do its objects |
//!
//! Their types differ, so macros choose among them.

use core::ptr::NonNull;
use ironheap_base::{Address, Frame, Name, Node};
use ironheap_linux::aliasing::Aliasing;
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::glue::{self, gfp_t, ironheap_cache_spec, ironheap_machine};
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_linux::platform::Linux;
use ironheap_linux::services::{self, Services};
use ironheap_linux::{export, machine};
use ironheap_slab::{Cache, CacheSpec, CreateError, Heap, Platform};

#[cfg(CONFIG_IRONHEAP_TEMPORAL)]
pub(crate) use crate::temporal::state::Aliases;
#[cfg(not(CONFIG_IRONHEAP_TEMPORAL))]
pub(crate) use ironheap_linux::aliasing::NoAliases as Aliases;

#[cfg(not(CONFIG_IRONHEAP_SPATIAL))]
use ironheap_linux::bounding::NoBounds as Bounds;
#[cfg(CONFIG_IRONHEAP_SPATIAL)]
use ironheap_spatial_linux::Spatial as Bounds;

#[cfg(CONFIG_IRONHEAP_KSMAP)]
use ironheap_ksmap_linux::{self as ksmap, ProtectedObjects, RegisteredHeap};

pub(crate) type Ordinary = Linux<Aliases, Bounds>;
#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub(crate) type ProtectedMetadata = ksmap::ProtectedMetadata<Aliases, Bounds>;
#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub(crate) type ProtectedMetadataHeap = RegisteredHeap<ProtectedMetadata, 4096>;

#[link_section = ".data..ro_after_init"]
static ORDINARY: SetAtBoot<Option<Heap<Ordinary>>> = SetAtBoot::new(None);

/// Set under `ironheap.ksmap=all`, before the first cache is made.
#[cfg(CONFIG_IRONHEAP_KSMAP)]
#[link_section = ".data..ro_after_init"]
pub(crate) static PROTECTED_METADATA: SetAtBoot<Option<ProtectedMetadataHeap>> =
    SetAtBoot::new(None);

/// Leads to the heaps. It has no size, and spares the fast paths a test.
///
/// # Invariants
///
/// [`ironheap_start`] has succeeded by the time that it is used.
#[derive(Clone, Copy)]
pub(crate) struct Heaps(());

impl Heaps {
    /// # Safety
    ///
    /// The result is used only after [`ironheap_start`] has succeeded.
    pub(crate) const unsafe fn assume_started() -> Self {
        Self(())
    }

    #[inline(always)]
    pub(crate) fn ordinary(self) -> &'static Heap<Ordinary> {
        // SAFETY: `ironheap_start` has set it, by the type's invariants.
        unsafe { ORDINARY.get().as_ref().unwrap_unchecked() }
    }
}

#[cfg(CONFIG_IRONHEAP_KSMAP)]
impl Heaps {
    #[inline(always)]
    pub(crate) fn protected_metadata(self) -> Option<&'static Heap<ProtectedMetadata>> {
        PROTECTED_METADATA.get().as_ref().map(RegisteredHeap::heap)
    }

    #[inline(always)]
    pub(crate) fn protected_objects(self) -> Option<&'static Heap<ProtectedObjects>> {
        ksmap::protected_heap().map(RegisteredHeap::heap)
    }

    /// The same, if `address` would be in it.
    #[inline(always)]
    pub(crate) fn protected_objects_at(
        self,
        address: Address,
    ) -> Option<&'static Heap<ProtectedObjects>> {
        ksmap::contains(address).then(|| self.protected_objects())?
    }
}

/// Evaluates `$body` with the heap that serves `kmalloc`.
macro_rules! with_heap {
    ($heaps:expr, |$heap:ident| $body:expr) => {
        'found: {
            let heaps = $heaps;
            #[cfg(CONFIG_IRONHEAP_KSMAP)]
            if let Some($heap) = heaps.protected_metadata() {
                break 'found $body;
            }
            let $heap = heaps.ordinary();
            break 'found $body;
        }
    };
}

/// Evaluates `$body` with the heap that `$address` would be in.
macro_rules! with_heap_at {
    ($heaps:expr, $address:expr, |$heap:ident| $body:expr) => {
        'found: {
            let heaps = $heaps;
            #[cfg(CONFIG_IRONHEAP_KSMAP)]
            if let Some($heap) = heaps.protected_objects_at($address) {
                break 'found $body;
            }
            break 'found $crate::heaps::with_heap!(heaps, |$heap| $body);
        }
    };
}

/// Evaluates `$body` with the cache that the `KmemCache` stands for, and its heap.
macro_rules! with_cache {
    ($heaps:expr, $kmem_cache:expr, |$heap:pat_param, $cache:ident| $body:expr) => {
        match $heaps.resolve($kmem_cache) {
            $crate::heaps::Resolved::Ordinary($heap, $cache) => $body,
            #[cfg(CONFIG_IRONHEAP_KSMAP)]
            $crate::heaps::Resolved::ProtectedMetadata($heap, $cache) => $body,
            #[cfg(CONFIG_IRONHEAP_KSMAP)]
            $crate::heaps::Resolved::ProtectedObjects($heap, $cache) => $body,
        }
    };
}

pub(crate) use {with_cache, with_heap, with_heap_at};

/// A cache and its heap.
pub(crate) enum Resolved {
    Ordinary(&'static Heap<Ordinary>, &'static Cache<Ordinary>),
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    ProtectedMetadata(
        &'static Heap<ProtectedMetadata>,
        &'static Cache<ProtectedMetadata>,
    ),
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    ProtectedObjects(
        &'static Heap<ProtectedObjects>,
        &'static Cache<ProtectedObjects>,
    ),
}

impl Heaps {
    #[inline(always)]
    pub(crate) fn resolve(self, kmem_cache: KmemCache) -> Resolved {
        #[cfg(CONFIG_IRONHEAP_KSMAP)]
        if let Some(it) = ksmap::heap_protecting(kmem_cache) {
            return Resolved::ProtectedObjects(it.heap(), it.cache(kmem_cache));
        } else if let Some(it) = PROTECTED_METADATA.get() {
            return Resolved::ProtectedMetadata(it.heap(), it.cache(kmem_cache));
        }
        // SAFETY: No other heap has claimed it, so the ordinary one made its cache, which the
        // `KmemCache` outlives.
        Resolved::Ordinary(self.ordinary(), unsafe { kmem_cache.cache() })
    }

    /// Makes a cache in the heap that is for it, and returns its address.
    #[cfg_attr(not(CONFIG_IRONHEAP_KSMAP), allow(unused_variables))]
    pub(crate) fn create_cache(
        self,
        asked: &ironheap_cache_spec,
        spec: CacheSpec<KmemCache>,
        gfp: gfp_t,
    ) -> Result<Address, CreateError> {
        #[cfg(CONFIG_IRONHEAP_KSMAP)]
        if let Some(it) = ksmap::heap_protecting(spec.owner) {
            return ksmap::create_protected_cache(it, asked, spec, gfp);
        } else if let Some(it) = PROTECTED_METADATA.get() {
            return it.create_cache(spec, gfp);
        }
        let cache = self.ordinary().create_cache(spec, gfp)?;
        Ok(Address(cache.into_raw().as_ptr() as usize))
    }

    /// Follows the destruction of a cache.
    #[cfg_attr(not(CONFIG_IRONHEAP_KSMAP), allow(unused_variables))]
    pub(crate) fn forget_cache(self, kmem_cache: KmemCache) {
        #[cfg(CONFIG_IRONHEAP_KSMAP)]
        if let Some(it) = ksmap::heap_protecting(kmem_cache) {
            it.forget_cache(kmem_cache)
        } else if let Some(it) = PROTECTED_METADATA.get() {
            it.forget_cache(kmem_cache)
        }
    }

    /// The size of the metadata of the caches that hold ordinary objects.
    pub(crate) fn metadata_bytes(self) -> usize {
        let ordinary = self.ordinary().metadata_bytes();
        #[cfg(CONFIG_IRONHEAP_KSMAP)]
        if let Some(heap) = self.protected_metadata() {
            return ordinary + heap.metadata_bytes();
        }
        ordinary
    }
}

impl Services for Heaps {
    fn cache_name_at(&self, address: Address) -> Option<Name> {
        with_heap_at!(*self, address, |heap| heap.cache_name_at(address))
    }

    fn frame_limit(&self) -> Frame {
        self.ordinary().frame_limit()
    }

    fn alloc_extension(&self, node: Node, words: usize, gfp: gfp_t) -> Option<NonNull<u8>> {
        Ordinary::alloc_extension(self.ordinary(), node, words, gfp)
    }

    unsafe fn free_extension(&self, node: Node, array: NonNull<u8>) {
        // SAFETY: `alloc_extension` took it from this heap, and it is not used again.
        unsafe { Ordinary::free_extension(self.ordinary(), node, array) }
    }

    fn pace(&self, bytes: usize, gfp: gfp_t) {
        Aliases::pace(bytes, gfp)
    }

    fn may_await_scan(&self, gfp: gfp_t) -> bool {
        Aliases::may_await_scan(gfp)
    }

    fn await_scan(&self) -> bool {
        Aliases::await_scan()
    }
}

export!(
    /// Makes the ordinary heap, and says whether there was memory for it.
    ///
    /// # Safety
    ///
    /// It is called once, while one CPU runs with interrupts off, and `found` is true.
    unsafe fn ironheap_start(found: &ironheap_machine, gfp: gfp_t) -> bool {
        // SAFETY: Nothing else runs, or has used the allocator. No other heap has this platform,
        // so every cache that this one is given is its own.
        unsafe {
            machine::describe(found);
            let Some(heap) = Heap::new(machine::heap_spec(found), gfp) else {
                return false;
            };
            ORDINARY.set(Some(heap));
            services::offer(&Heaps(()));
        }
        true
    }
);
