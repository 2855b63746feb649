// SPDX-License-Identifier: GPL-2.0

//! The life of a cache.

use crate::glue::{self, gfp_t, ironheap_cache_info, ironheap_cache_spec};
use crate::heap::heap;
use crate::platform::{pointer, Cache, Owner};
use core::ffi::{c_int, c_uint, c_ulong, CStr};
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use ironheap_base::Name;
use ironheap_slab::{CacheSpec, CreateError, OwnedCache, Policy, Reuse, SlotState};
use kernel::error::code::{EINVAL, ENOMEM};

/// Enough to find the leak by, without flooding the log.
const LEFTOVERS_LOGGED: usize = 8;

/// Returns zero or a negative error number.
///
/// # Safety
///
/// `spec.name` is a string, and `spec.owner` meets the invariants of [`Owner`].
#[no_mangle]
unsafe extern "C" fn ironheap_cache_create(
    spec: &ironheap_cache_spec,
    gfp: gfp_t,
    cache: &mut Option<NonNull<Cache>>,
) -> c_int {
    // SAFETY: The caller vouches for both.
    let (name, owner) = unsafe {
        (
            CStr::from_ptr(spec.name),
            Owner::new(NonNull::new_unchecked(spec.owner)),
        )
    };
    let user_offset = spec.user_offset as usize;
    let spec = CacheSpec {
        name: Name::new(name.to_bytes()),
        size: spec.size as usize,
        align: spec.align as usize,
        user_window: user_offset..user_offset + spec.user_size as usize,
        policy: Policy {
            reuse: Reuse::Immediate,
            construct: spec.has_constructor,
            watch_frees: spec.watch_frees,
            defer_release: spec.typesafe_by_rcu,
        },
        owner,
    };
    match heap().create_cache(spec, gfp) {
        Ok(created) => {
            *cache = Some(created.into_raw());
            0
        }
        Err(CreateError::BadSize | CreateError::BadUserWindow) => EINVAL.to_errno(),
        Err(CreateError::OutOfMemory) => ENOMEM.to_errno(),
    }
}

/// Fails, and leaks the cache, if it still has a slab.
///
/// # Safety
///
/// `cache` came from [`ironheap_cache_create`], and C does not use it again.
#[no_mangle]
unsafe extern "C" fn ironheap_cache_destroy(cache: NonNull<Cache>) -> bool {
    // SAFETY: The caller vouches for it.
    heap()
        .destroy_cache(unsafe { OwnedCache::from_raw(cache) })
        .is_ok()
}

#[no_mangle]
extern "C" fn ironheap_cache_describe(cache: &Cache, info: &mut MaybeUninit<ironheap_cache_info>) {
    let (usage, geometry) = (cache.usage(), cache.geometry());
    info.write(ironheap_cache_info {
        slabs: usage.slabs as c_ulong,
        slots: usage.slots as c_ulong,
        in_use: usage.in_use as c_ulong,
        stride: geometry.stride() as c_uint,
        slab_objects: geometry.preferred().objects.into(),
        slab_order: geometry.preferred().order.into(),
        sheaf_capacity: geometry.sheaf_capacity(),
    });
}

#[no_mangle]
extern "C" fn ironheap_cache_has_cached_on(cache: &Cache, cpu: c_uint) -> bool {
    cache.has_cached_on(cpu as usize)
}

/// Fails if it has interrupted a user of this CPU's sheaf.
#[no_mangle]
extern "C" fn ironheap_cache_drain(cache: &Cache) -> bool {
    heap().drain(cache)
}

/// # Safety
///
/// `cpu` is dead, and the caller holds the hot-plug lock for writing.
#[no_mangle]
unsafe extern "C" fn ironheap_cache_drain_dead_cpu(cache: &Cache, cpu: c_uint) {
    // SAFETY: A CPU dies from its idle loop, and the lock keeps it dead and other drains out.
    unsafe { heap().drain_stopped_cpu(cache, cpu as usize) }
}

/// Returns how many slabs are left.
#[no_mangle]
extern "C" fn ironheap_cache_shrink(cache: &Cache) -> c_ulong {
    heap().shrink(cache) as c_ulong
}

#[no_mangle]
extern "C" fn ironheap_cache_log_leftovers(cache: &Cache) {
    let mut logged = 0;
    heap().for_each_slot_of(cache, SlotState::Live, |object| {
        if let Some(owner) = object.owner().filter(|_| logged < LEFTOVERS_LOGGED) {
            logged += 1;
            // SAFETY: An owner is a valid cache, and the address is only printed.
            unsafe { glue::ironheap_log_leftover(owner.as_ptr(), pointer(object.address())) }
        }
    });
}
