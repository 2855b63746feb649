// SPDX-License-Identifier: GPL-2.0

//! The protected copies of group lists. Callers fill a draft in ordinary memory, and credentials
//! only ever point to its copy.

use super::boot::protected_heap;
use super::caches::{self, in_live_object, ProtectedCache};
use super::gate::{self, Gate};
use crate::glue;
use crate::heap::SetAtBoot;
use crate::platform::Owner;
use crate::report::{report_at, report_fatal_at};
use core::ffi::c_ulong;
use core::mem::{size_of, size_of_val};
use core::{ptr, slice};
use ironheap_base::{Address, Cell, Mistake};

const SIZES: usize = glue::IRONHEAP_GROUP_SIZES as usize;

const NOT_LIVE: Mistake = Mistake::ForgedCredentials {
    reason: "the groups are not live",
};

/// `struct group_info`, whose layout `groups.c` asserts. The IDs follow.
#[repr(C)]
struct Groups {
    references: Cell<u32, Gate>,
    count: Cell<u32, Gate>,
    /// Its own address, once it has been filled.
    sealed: Cell<usize, Gate>,
}

#[link_section = ".data..ro_after_init"]
static CACHES: SetAtBoot<[&ProtectedCache; SIZES]> = SetAtBoot::unset();

pub(super) fn owns(cache: &ProtectedCache) -> bool {
    CACHES.get().iter().any(|&ours| ptr::eq(cache, ours))
}

/// Runs `work` on the copy at `address` and its size, if it is a live one.
fn with_groups<R>(address: Address, work: impl FnOnce(&Groups, usize) -> Option<R>) -> Option<R> {
    in_live_object(CACHES.get(), address, 0, |start, bytes| {
        // SAFETY: Each object of these caches begins so.
        (start == address).then(|| work(unsafe { &*(address.0 as *const Groups) }, bytes))?
    })?
}

/// Changes the count as `change` says, and returns the new one.
fn recount(address: Address, change: impl Fn(u32) -> Option<u32>, caller: c_ulong) -> Option<u32> {
    let counted = with_groups(address, |groups, _| loop {
        let old = groups.references.get();
        let new = change(old)?;
        if groups.references.compare_and_swap(old, new) {
            return Some(new);
        }
    });
    if counted.is_none() {
        report_at(Mistake::BadCount, address, caller);
    }
    counted
}

/// # Safety
///
/// It is called once, while one CPU runs and before any later protected cache is made.
#[no_mangle]
unsafe extern "C" fn ironheap_groups_adopt(owners: &[Owner; SIZES]) {
    // SAFETY: The caller vouches for it.
    unsafe { CACHES.set(owners.map(caches::protected)) }
}

#[no_mangle]
extern "C" fn ironheap_groups_start(address: Address, caller: c_ulong) {
    recount(address, |old| (old == 0).then_some(1), caller);
}

#[no_mangle]
extern "C" fn ironheap_groups_get(address: Address, caller: c_ulong) {
    recount(
        address,
        |old| old.checked_add(1).filter(|_| old != 0),
        caller,
    );
}

#[no_mangle]
extern "C" fn ironheap_groups_put(address: Address, caller: c_ulong) {
    if recount(address, |old| old.checked_sub(1), caller) == Some(0) {
        // It cannot be refused: this call alone took the count to zero.
        let _ = protected_heap().free(address, None);
    }
}

/// Fills the copy with `count` IDs, or checks that it has them. If that fails, the caller must oops.
///
/// # Safety
///
/// `ids` holds that many, in memory that can be read without the gate.
#[no_mangle]
unsafe extern "C" fn ironheap_groups_seal(
    address: Address,
    ids: *const u32,
    count: u32,
    caller: c_ulong,
) -> bool {
    let first = address.plus(size_of::<Groups>());
    let sealed = with_groups(address, |groups, bytes| {
        (count as usize <= (bytes - size_of::<Groups>()) / size_of::<u32>()).then_some(())?;
        // SAFETY: The caller vouches for `ids`, and the copy has room for them. Tasks that share a
        // draft may fill its copy at once, but with the same bytes.
        unsafe {
            let ids = slice::from_raw_parts(ids, count as usize);
            if groups.sealed.acquire() != address.0 {
                gate::write(first, ids.as_ptr().cast(), size_of_val(ids));
                groups.count.set(count);
                groups.sealed.publish(address.0);
            }
            let kept = slice::from_raw_parts(first.0 as *const u32, ids.len());
            (groups.count.get() == count && kept == ids).then_some(())
        }
    });
    if sealed.is_none() {
        report_fatal_at(NOT_LIVE, address, caller);
    }
    sealed.is_some()
}
