// SPDX-License-Identifier: GPL-2.0

//! Caches whose metadata is in the domain, and the checked ways to reach protected objects.
//!
//! Nothing in such a cache's `struct kmem_cache` is believed: a registry is asked for its address.

use super::boot::{
    self, all_guarded, guarded_heap, protected_heap, Registered, GUARDED, PROTECTED,
};
use super::platform::{Gated, GatedOwner, Guarded, Protected};
use super::{cred, gate, groups, TO_ALIAS, VIEW, MAP_SHIFT};
use crate::entry::free::free;
use crate::glue::{self, gfp_t, ironheap_cache_spec};
use crate::heap::heap;
use crate::pages::usable_node;
use crate::platform::{Cache, Linux, Owner};
use crate::report::{report, report_at};
use core::ffi::{c_int, c_ulong};
use ironheap_base::{Address, Cpus, Mistake, Violation};
use ironheap_slab::{CacheSpec, CreateError, Heap, Reuse, SlotState};

type GatedCache<const OBJECTS: bool> = ironheap_slab::Cache<Gated<OBJECTS>>;
pub(super) type ProtectedCache = GatedCache<true>;

const NULL: Address = Address(0);

pub(crate) enum Resolved {
    Plain(&'static Heap<Linux>, &'static Cache),
    Guarded(
        &'static Heap<Guarded>,
        &'static ironheap_slab::Cache<Guarded>,
    ),
    Protected(&'static Heap<Protected>, &'static ProtectedCache),
}

impl<const OBJECTS: bool, const N: usize> Registered<Heap<Gated<OBJECTS>>, N> {
    #[inline(always)]
    fn cache_at(place: Address) -> &'static GatedCache<OBJECTS> {
        // SAFETY: Only this heap's caches are entered, and each is removed when it is destroyed.
        unsafe { &*(place.0 as *const _) }
    }

    #[inline(always)]
    fn find_at_once(&self, owner: Owner) -> Option<&'static GatedCache<OBJECTS>> {
        (self.caches.find_at_once(owner.address())).map(Self::cache_at)
    }

    /// There is nothing to go on with if `owner` is no cache.
    #[inline(never)]
    fn expect(&self, owner: Owner) -> &'static GatedCache<OBJECTS> {
        let search = || self.caches.find(owner.address()).map(Self::cache_at);
        (self.find_at_once(owner).or_else(search)).unwrap_or_else(|| forged(owner))
    }

    fn create(&self, spec: CacheSpec<GatedOwner>, gfp: gfp_t) -> Result<Address, CreateError> {
        let handle = spec.owner.owner.address();
        let cache = self.heap.create_cache(spec, gfp)?;
        let place = Address(core::ptr::from_ref(&*cache) as usize);
        if self.caches.add(handle, place) {
            return Ok(place);
        }
        let _ = self.heap.destroy_cache(cache);
        Err(CreateError::OutOfMemory)
    }
}

#[cold]
fn forged(owner: Owner) -> ! {
    let violation = Violation {
        mistake: Mistake::ForgedCache,
        address: owner.address(),
        cache: None,
    };
    // SAFETY: They only look at the stack and stop the task.
    unsafe {
        report(&violation, glue::ironheap_outside_caller(), true);
        loop {
            glue::ironheap_oops();
        }
    }
}

fn is_protected(owner: Owner) -> bool {
    // SAFETY: It only compares the address.
    unsafe { glue::ksmap_protects(owner.as_ptr()) }
}

/// The cache that `owner` stands for.
#[inline(always)]
pub(crate) fn resolve(owner: Owner) -> Resolved {
    if is_protected(owner) {
        Resolved::Protected(protected_heap(), protected(owner))
    } else if all_guarded() {
        Resolved::Guarded(guarded_heap(), GUARDED.get().expect(owner))
    } else {
        Resolved::Plain(heap(), owner.plain_cache())
    }
}

/// Makes the cache and returns its address, unless it is one for the plain heap.
pub(crate) fn create(
    asked: &ironheap_cache_spec,
    spec: &CacheSpec<Owner>,
    gfp: gfp_t,
) -> Option<Result<Address, CreateError>> {
    let owner = spec.owner;
    let mut spec = spec.clone().with_owner(GatedOwner {
        owner,
        hidden: asked.hidden,
    });
    if !is_protected(owner) {
        return all_guarded().then(|| GUARDED.get().create(spec, gfp));
    }
    if asked.hidden && !boot::root().hidden.top_up(gfp) {
        return Some(Err(CreateError::OutOfMemory));
    }
    // An object that a pinned task has checked then stays one of this cache's while it writes.
    spec.policy.defer_release = true;
    // The domain has no alias windows.
    if spec.policy.reuse == Reuse::Scanned {
        spec.policy.reuse = Reuse::Delayed;
    }
    Some(PROTECTED.get().create(spec, gfp))
}

/// Follows the destruction of `owner`'s cache.
pub(crate) fn forget(owner: Owner) {
    if is_protected(owner) {
        PROTECTED.get().caches.remove(owner.address());
    } else if all_guarded() {
        GUARDED.get().caches.remove(owner.address());
    }
}

/// The cache of `owner`, which must be a protected one.
pub(super) fn protected(owner: Owner) -> &'static ProtectedCache {
    PROTECTED.get().expect(owner)
}

/// Runs `work` if `bytes` from `address` lie in a live object of one of `caches`. It is given the
/// object's start and size, and the task is pinned meanwhile.
#[inline]
pub(super) fn in_live_object<R>(
    caches: &[&ProtectedCache],
    address: Address,
    bytes: usize,
    work: impl FnOnce(Address, usize) -> R,
) -> Option<R> {
    let pin = Protected::pin();
    let object = protected_heap().locate(address, &pin)?;
    let room = object.bytes() - address.offset_from(object.address());
    let is_named = caches.iter().any(|cache| object.is_in(cache));
    (is_named && object.state() == SlotState::Live && bytes <= room)
        .then(|| work(object.address(), object.bytes()))
}

/// The cache of `owner`, unless only this layer may write to its objects and free them.
fn public(owner: Owner) -> Option<&'static ProtectedCache> {
    let cache = protected(owner);
    (!cred::owns(cache) && !groups::owns(cache)).then_some(cache)
}

/// Whether the other side of a copy is memory that setting AC does nothing for.
fn needs_no_gate(address: Address, bytes: usize) -> bool {
    let in_alias = address.offset_from(VIEW.plus(TO_ALIAS)) >> MAP_SHIFT == 0;
    (address.0 as isize) < 0 && !in_alias && address.0.checked_add(bytes).is_some()
}

/// Copies between `inside`, in an object of `owner`'s, and `outside`. A refusal is reported.
///
/// # Safety
///
/// The caller may use the `bytes` at both in that direction, and they do not overlap.
#[no_mangle]
unsafe extern "C" fn ironheap_protected_copy(
    owner: Owner,
    inside: Address,
    outside: Address,
    bytes: usize,
    inwards: bool,
    caller: c_ulong,
) -> bool {
    // SAFETY: The bytes are a live object's, and the caller vouches for the rest.
    let copy = |_, _| unsafe {
        if inwards {
            gate::write(inside, outside.0 as *const u8, bytes)
        } else {
            gate::read(outside.0 as *mut u8, inside, bytes)
        }
    };
    let cache = public(owner).filter(|_| needs_no_gate(outside, bytes));
    let copied = cache.and_then(|cache| in_live_object(&[cache], inside, bytes, copy));
    if copied.is_none() {
        let violation = Violation {
            mistake: Mistake::RefusedWrite,
            address: inside,
            cache: Some(protected(owner).name()),
        };
        report(&violation, caller, false);
    }
    copied.is_some()
}

/// A zeroed object, or null.
#[no_mangle]
extern "C" fn ironheap_protected_alloc(owner: Owner, gfp: gfp_t) -> Address {
    let cache = protected(owner);
    let Some(object) = protected_heap().alloc(cache, None, gfp) else {
        return NULL;
    };
    // SAFETY: The slot is new.
    unsafe { gate::zero(object, cache.geometry().stride()) };
    object
}

/// With `unused`, the object has only just been allocated, and may be of any protected cache.
#[no_mangle]
extern "C" fn ironheap_protected_free(
    owner: Owner,
    object: Address,
    unused: bool,
    caller: c_ulong,
) {
    let heap = protected_heap();
    match public(owner).or_else(|| unused.then(|| protected(owner))) {
        None => report_at(Mistake::ForeignFree, object, caller),
        Some(cache) if heap.free(object, Some(cache)).is_err() => {
            report(&heap.explain_refusal(object, Some(cache)), caller, false)
        }
        Some(_) => {}
    }
}

// The fast paths under `ironheap.ksmap=all`, which C picks by a static key. Each leaves for its
// slow path by a tail call, and so saves few registers.

#[no_mangle]
extern "C" fn ironheap_guarded_alloc(owner: Owner, gfp: gfp_t, node: c_int) -> Address {
    let cache = GUARDED.get().find_at_once(owner).filter(|_| node < 0);
    let cached = cache.and_then(|cache| cache.alloc_cached(None));
    cached.unwrap_or_else(|| guarded_alloc_slowly(owner, gfp, node))
}

#[inline(never)]
extern "C" fn guarded_alloc_slowly(owner: Owner, gfp: gfp_t, node: c_int) -> Address {
    let cache = GUARDED.get().expect(owner);
    (guarded_heap().alloc(cache, usable_node(node), gfp)).unwrap_or(NULL)
}

#[no_mangle]
extern "C" fn ironheap_guarded_free(object: Address, caller: c_ulong) {
    free(guarded_heap(), object, None, caller)
}

#[no_mangle]
extern "C" fn ironheap_guarded_free_to(owner: Owner, object: Address, caller: c_ulong) {
    match GUARDED.get().find_at_once(owner) {
        Some(cache) => free(guarded_heap(), object, Some(cache), caller),
        None => guarded_free_slowly(owner, object, caller),
    }
}

#[inline(never)]
extern "C" fn guarded_free_slowly(owner: Owner, object: Address, caller: c_ulong) {
    free(
        guarded_heap(),
        object,
        Some(GUARDED.get().expect(owner)),
        caller,
    )
}

/// Reports a fault, or a user copy, at `address`, whose place in the view is `view`.
#[no_mangle]
extern "C" fn ironheap_report_blocked(
    address: Address,
    view: Address,
    access: glue::ironheap_access,
    caller: c_ulong,
    fatal: bool,
) {
    let reason = match access {
        glue::IRONHEAP_READ => "a read",
        glue::IRONHEAP_WRITE => "a write",
        _ => "a user copy",
    };
    let violation = Violation {
        mistake: Mistake::BlockedAccess { reason },
        address,
        cache: protected_heap().cache_name_at(view),
    };
    report(&violation, caller, fatal)
}
