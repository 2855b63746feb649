// SPDX-License-Identifier: GPL-2.0

//! Heaps whose metadata is protected, and the one of them that has the protected caches.
//!
//! Nothing in the `struct kmem_cache` of such a heap is believed: a registry is asked for its
//! address.

use crate::gate::Gate;
use crate::glue::{self, gfp_t};
use crate::platform::ProtectedObjects;
use crate::state::state;
use crate::window::Window;
use crate::{arch, map};
use ironheap_base::{Address, Cpus, Violation, PAGE_SIZE};
use ironheap_ksmap::{mistakes, Registry};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::export;
use ironheap_linux::glue::ironheap_machine;
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_linux::machine::heap_spec;
use ironheap_linux::report::report;
use ironheap_slab::{Cache, CacheSpec, CreateError, Heap, HeapSpec, Object, Platform, SlotState};
use kernel::bindings::ksmap_protects;

/// A heap for up to `N` caches, and which `struct kmem_cache` stands for each.
///
/// # Invariants
///
/// `caches` leads from a `struct kmem_cache` only to the cache of `heap` that was made for it.
pub struct RegisteredHeap<P: Platform, const N: usize> {
    heap: Heap<P>,
    caches: &'static Registry<Gate, N>,
}

impl<P: Platform<Request = gfp_t>, const N: usize> RegisteredHeap<P, N>
where
    P::Owner: Into<KmemCache>,
{
    /// Fails if there is no memory, or the layer has not started.
    ///
    /// # Safety
    ///
    /// As for [`Heap::new`].
    pub unsafe fn new(spec: HeapSpec, gfp: gfp_t) -> Option<Self> {
        Some(Self {
            // SAFETY: The conditions are the same.
            heap: unsafe { Heap::new(spec, gfp) }?,
            // SAFETY: The pages are protected and last for ever, and zeroes are an empty registry.
            caches: unsafe { state()?.metadata.take_zeroed(gfp)?.as_ref() },
        })
    }

    /// The heap.
    #[inline(always)]
    pub fn heap(&self) -> &Heap<P> {
        &self.heap
    }

    /// [`RegisteredHeap::cache`] for the many caches that take no search.
    #[inline(always)]
    pub fn cache_at_once(&self, kmem_cache: KmemCache) -> Option<&'static Cache<P>> {
        let place = self.caches.find_at_once(kmem_cache.address())?;
        // SAFETY: The registry leads only to this heap's caches, and this one is not destroyed
        // while its `struct kmem_cache` is in use.
        Some(unsafe { &*(place.0 as *const Cache<P>) })
    }

    /// The cache that `kmem_cache` stands for. If there is none, the task oopses.
    #[inline(never)]
    pub fn cache(&self, kmem_cache: KmemCache) -> &'static Cache<P> {
        let search = || {
            let place = self.caches.find(kmem_cache.address())?;
            // SAFETY: The registry leads only to this heap's caches, and this one is not destroyed
            // while its `struct kmem_cache` is in use.
            Some(unsafe { &*(place.0 as *const Cache<P>) })
        };
        (self.cache_at_once(kmem_cache).or_else(search)).unwrap_or_else(|| forged(kmem_cache))
    }

    /// Makes a cache, and returns its address.
    pub fn create_cache(
        &self,
        spec: CacheSpec<P::Owner>,
        gfp: gfp_t,
    ) -> Result<Address, CreateError> {
        let kmem_cache: KmemCache = spec.owner.into();
        let cache = self.heap.create_cache(spec, gfp)?;
        let place = Address(core::ptr::from_ref::<Cache<P>>(&cache) as usize);
        if self.caches.add(kmem_cache.address(), place) {
            return Ok(place);
        }
        let _ = self.heap.destroy_cache(cache);
        Err(CreateError::OutOfMemory)
    }

    /// Follows the destruction of a cache.
    pub fn forget_cache(&self, kmem_cache: KmemCache) {
        self.caches.remove(kmem_cache.address())
    }
}

#[cold]
fn forged(kmem_cache: KmemCache) -> ! {
    let violation = Violation {
        mistake: mistakes::FORGED_CACHE,
        address: kmem_cache.address(),
        cache: None,
    };
    // SAFETY: They only look at the stack and stop the task.
    unsafe {
        report(&violation, glue::ironheap_ksmap_outside_caller(), true);
        loop {
            glue::ironheap_ksmap_oops();
        }
    }
}

/// Its registry is at most half full.
pub(crate) type ProtectedHeap =
    RegisteredHeap<ProtectedObjects, { 2 * glue::IRONHEAP_KSMAP_CACHES as usize }>;
pub(crate) type ProtectedCache = Cache<ProtectedObjects>;
pub(crate) type ProtectedObject<'a> = Object<'a, ProtectedObjects>;

impl ProtectedHeap {
    /// Allocates an object of `cache`, zeroes it, and shows it to `fill`. If this CPU has one at
    /// hand, all of that is one window.
    #[inline(always)]
    pub(crate) fn alloc_and_fill<R>(
        &self,
        cache: &ProtectedCache,
        gfp: gfp_t,
        caller: Address,
        fill: impl FnOnce(Address) -> R,
    ) -> Option<R> {
        let bytes = cache.geometry().stride();
        let open = || (bytes <= PAGE_SIZE).then(Window::open);
        let mut window = open();
        let object = match cache.alloc_cached(None, caller) {
            Some(object) => object,
            None => {
                drop(window);
                let object = self.heap.alloc_uncached(cache, None, gfp, caller)?;
                window = open();
                object
            }
        };
        // SAFETY: The slot is new, and of that size.
        unsafe { arch::zero(object, bytes) };
        let result = fill(object);
        drop(window);
        Some(result)
    }
}

#[link_section = ".data..ro_after_init"]
static PROTECTED: SetAtBoot<Option<ProtectedHeap>> = SetAtBoot::new(None);

/// The heap of the protected caches, unless the layer is off.
#[inline(always)]
pub fn protected_heap() -> Option<&'static ProtectedHeap> {
    PROTECTED.get().as_ref()
}

/// The same, if `kmem_cache` is one of them.
#[inline(always)]
pub fn heap_protecting(kmem_cache: KmemCache) -> Option<&'static ProtectedHeap> {
    // SAFETY: It only compares the address.
    protected_heap().filter(|_| unsafe { ksmap_protects(kmem_cache.as_ptr()) })
}

/// Makes that heap. Fails if there is no memory.
///
/// # Safety
///
/// It is called once, while one CPU runs.
pub(crate) unsafe fn start(machine: &ironheap_machine, gfp: gfp_t) -> Option<()> {
    let spec = HeapSpec {
        frames: map::PAGE_LIMIT.0,
        alias_pages: 0,
        ..heap_spec(machine)
    };
    // SAFETY: No other heap has this platform, and nothing else runs that could look at the static.
    unsafe { PROTECTED.set(Some(RegisteredHeap::new(spec, gfp)?)) };
    Some(())
}

/// Runs `work` if `bytes` from `address` lie in a live object that `is_wanted`. It is
/// given the object's start and size, and the task is pinned meanwhile.
#[inline]
pub(crate) fn in_live_object<R>(
    protected: &ProtectedHeap,
    address: Address,
    bytes: usize,
    is_wanted: impl FnOnce(&ProtectedObject<'_>) -> bool,
    work: impl FnOnce(Address, usize) -> R,
) -> Option<R> {
    let pin = ProtectedObjects::pin();
    let object = protected.heap().locate(address, &pin)?;
    let rest = object.bytes() - address.offset_from(object.address());
    (is_wanted(&object) && object.state() == SlotState::Live && bytes <= rest)
        .then(|| work(object.address(), object.bytes()))
}

export!(
    /// # Safety
    ///
    /// It is called once after each grace period for `IRONHEAP_KSMAP_PROTECTED_SLABS`.
    unsafe fn ironheap_ksmap_release_protected_slabs() {
        if let Some(protected) = protected_heap() {
            // SAFETY: This is the heap that starts those grace periods.
            unsafe { protected.heap().grace_period_ended() }
        }
    }
);
