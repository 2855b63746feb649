// SPDX-License-Identifier: GPL-2.0

//! The fast path of a free, for any heap.

use crate::abi::pointer;
use crate::glue;
use crate::kmem_cache::KmemCache;
use core::ffi::c_ulong;
use ironheap_base::Address;
use ironheap_slab::{Cache, Heap, Platform};

/// Frees `object`, or leaves for [`refused`]. `caller` is the return address to blame.
#[inline(always)]
pub fn free<P: Platform>(
    heap: &Heap<P>,
    object: Address,
    expected: Option<&Cache<P>>,
    caller: c_ulong,
) where
    P::Owner: Into<KmemCache>,
{
    if heap
        .free(object, expected, Address(caller as usize))
        .is_err()
    {
        let owner = expected.and_then(|cache| cache.owner());
        // SAFETY: Only the entry points have a heap, and their callers give the object up.
        unsafe { refused(object, owner.map(|&owner| owner.into()), caller) };
    }
}

/// Hands a free that the fast path has refused to `kfree_refused()`.
///
/// # Safety
///
/// If `object` is live, its owner has given it up: that function frees what the fast path cannot.
#[inline(always)]
pub unsafe fn refused(object: Address, expected: Option<KmemCache>, caller: c_ulong) {
    // SAFETY: It takes any address, and a valid cache or none.
    unsafe { glue::kfree_refused(pointer(object), caller, KmemCache::or_null(expected)) }
}
