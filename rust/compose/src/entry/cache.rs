// SPDX-License-Identifier: GPL-2.0

//! The life of a cache.

use crate::glue::{self, gfp_t, ironheap_cache_info, ironheap_cache_spec, ironheap_node_info};
use crate::heap::{heap, with_cache};
use crate::platform::{pointer, Owner};
use core::ffi::{c_int, c_uint, c_ulong, CStr};
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use ironheap_base::{Address, Name, Node};
use ironheap_slab::{CacheSpec, CreateError, OwnedCache, Policy, Reuse, SlotState};
use kernel::error::code::{EINVAL, ENOMEM};

/// Enough to find the leak by, without flooding the log.
const LEFTOVERS_LOGGED: usize = 8;

/// Makes the cache in the heap that is for it, and returns its address.
#[cfg_attr(not(CONFIG_IRONHEAP_KSMAP), allow(unused_variables))]
fn create(
    asked: &ironheap_cache_spec,
    spec: CacheSpec<Owner>,
    gfp: gfp_t,
) -> Result<Address, CreateError> {
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    if let Some(created) = crate::ksmap::create(asked, &spec, gfp) {
        return created;
    }
    Ok(Address(
        heap().create_cache(spec, gfp)?.into_raw().as_ptr() as usize
    ))
}

/// Returns zero or a negative error number.
///
/// # Safety
///
/// `asked.name` is a string, and `asked.owner` meets the invariants of [`Owner`].
#[no_mangle]
unsafe extern "C" fn ironheap_cache_create(
    asked: &ironheap_cache_spec,
    gfp: gfp_t,
    cache: &mut Address,
) -> c_int {
    // SAFETY: The caller vouches for both.
    let (name, owner) = unsafe {
        (
            CStr::from_ptr(asked.name),
            Owner::new(NonNull::new_unchecked(asked.owner)),
        )
    };
    let user_offset = asked.user_offset as usize;
    let spec = CacheSpec {
        name: Name::new(name.to_bytes()),
        size: asked.size as usize,
        align: asked.align as usize,
        user_window: user_offset..user_offset + asked.user_size as usize,
        policy: Policy {
            reuse: if asked.scanned {
                Reuse::Scanned
            } else if cfg!(CONFIG_KASAN) {
                Reuse::Withheld
            } else {
                Reuse::Immediate
            },
            construct: asked.has_constructor,
            watch_frees: asked.watch_frees,
            defer_release: asked.typesafe_by_rcu,
            debugging: asked.debugging.into(),
        },
        owner,
    };
    match create(asked, spec, gfp) {
        Ok(created) => {
            *cache = created;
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
/// `owner` was given to [`ironheap_cache_create`], and C does not use it again.
#[no_mangle]
unsafe extern "C" fn ironheap_cache_destroy(owner: Owner) -> bool {
    let destroyed = with_cache!(owner, |heap, cache| {
        // SAFETY: The caller vouches for it.
        let cache = unsafe { OwnedCache::from_raw(cache.as_raw()) };
        heap.destroy_cache(cache).is_ok()
    });
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    crate::ksmap::forget(owner);
    destroyed
}

#[no_mangle]
extern "C" fn ironheap_cache_describe(owner: Owner, info: &mut MaybeUninit<ironheap_cache_info>) {
    let (usage, geometry) = with_cache!(owner, |_, cache| (cache.usage(), cache.geometry()));
    let (usable_size, debugging) =
        with_cache!(owner, |_, cache| (cache.usable_size(), cache.debugging()));
    info.write(ironheap_cache_info {
        slabs: usage.slabs as c_ulong,
        slots: usage.slots as c_ulong,
        in_use: usage.in_use as c_ulong,
        stride: geometry.stride() as c_uint,
        usable_size: usable_size as c_uint,
        debugging: debugging.into(),
        slab_objects: geometry.preferred().objects.into(),
        slab_order: geometry.preferred().order.into(),
        sheaf_capacity: geometry.sheaf_capacity(),
    });
}

#[no_mangle]
extern "C" fn ironheap_cache_describe_node(
    owner: Owner,
    node: c_uint,
    info: &mut MaybeUninit<ironheap_node_info>,
) {
    let usage = with_cache!(owner, |_, cache| cache.usage_on(Node(node as u16)));
    info.write(ironheap_node_info {
        slabs: usage.slabs as c_ulong,
        partial_slabs: usage.partial_slabs as c_ulong,
        taken_in_partial: usage.taken_in_partial as c_ulong,
    });
}

/// It walks every slab of the heap.
#[no_mangle]
extern "C" fn ironheap_cache_count_live(owner: Owner) -> c_ulong {
    let mut count = 0;
    with_cache!(owner, |heap, cache| {
        heap.for_each_slot_of(cache, SlotState::Live, |_| count += 1)
    });
    count
}

#[no_mangle]
extern "C" fn ironheap_cache_has_cached_on(owner: Owner, cpu: c_uint) -> bool {
    with_cache!(owner, |_, cache| cache.has_cached_on(cpu as usize))
}

/// Fails if it has interrupted a user of this CPU's sheaf.
#[no_mangle]
extern "C" fn ironheap_cache_drain(owner: Owner) -> bool {
    with_cache!(owner, |heap, cache| heap.drain(cache))
}

/// # Safety
///
/// `cpu` is dead, and the caller holds the hot-plug lock for writing.
#[no_mangle]
unsafe extern "C" fn ironheap_cache_drain_dead_cpu(owner: Owner, cpu: c_uint) {
    // SAFETY: A CPU dies from its idle loop, and the lock keeps it dead and other drains out.
    unsafe {
        with_cache!(owner, |heap, cache| heap
            .drain_stopped_cpu(cache, cpu as usize))
    }
}

/// Frees the dead slots of a protected cache that is being destroyed. No scan is under way.
#[no_mangle]
extern "C" fn ironheap_cache_revive(owner: Owner) {
    with_cache!(owner, |heap, cache| heap
        .revive(|object| object.is_in(cache)));
}

/// Returns how many slabs are left.
#[no_mangle]
extern "C" fn ironheap_cache_shrink(owner: Owner) -> c_ulong {
    with_cache!(owner, |heap, cache| heap.shrink(cache)) as c_ulong
}

#[no_mangle]
extern "C" fn ironheap_cache_log_leftovers(owner: Owner) {
    let mut logged = 0;
    let mut log = |object| {
        if logged < LEFTOVERS_LOGGED {
            logged += 1;
            // SAFETY: An owner is a valid cache, and the address is only printed.
            unsafe { glue::ironheap_log_leftover(owner.as_ptr(), pointer(object)) }
        }
    };
    with_cache!(owner, |heap, cache| {
        heap.for_each_slot_of(cache, SlotState::Live, |object| log(object.address()))
    })
}
