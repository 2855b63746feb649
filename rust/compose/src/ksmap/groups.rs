// SPDX-License-Identifier: GPL-2.0

//! The protected copies of group lists. Callers fill a draft in ordinary memory, and credentials
//! only ever point to its copy. Each that does has a reference which no caller can drop.

use super::boot::protected_heap;
use super::caches::{self, in_live_object, ProtectedCache};
use super::gate::{self, Gate};
use crate::glue;
use crate::heap::SetAtBoot;
use crate::platform::Owner;
use crate::report::{report_and_oops_at, report_at, report_fatal_at};
use core::ffi::c_ulong;
use core::mem::{size_of, size_of_val};
use core::{ptr, slice};
use ironheap_base::{Address, Cell, Mistake};
use ironheap_ksmap::{GroupCount, Miscount};

const SIZES: usize = glue::IRONHEAP_GROUP_SIZES as usize;

const NOT_LIVE: Mistake = Mistake::ForgedCredentials {
    reason: "the groups are not live",
};

/// `struct group_info`, whose layout `groups.c` asserts. The IDs follow.
#[repr(C)]
struct Groups {
    /// In place of `usage`.
    is_filled: Cell<u32, Gate>,
    len: Cell<u32, Gate>,
    /// In place of `sealed`.
    count: GroupCount<Gate>,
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

/// Applies `change`, which says whether it dropped the last reference.
fn recount(
    address: Address,
    caller: c_ulong,
    change: impl FnOnce(&GroupCount<Gate>) -> Result<bool, Miscount>,
) {
    match with_groups(address, |groups, _| change(&groups.count).ok()) {
        // It cannot be refused: this call alone took the count to zero.
        Some(true) => drop(protected_heap().free(address, None)),
        Some(false) => {}
        None => report_at(Mistake::BadCount, address, caller),
    }
}

/// Takes the reference of credentials to a filled copy, or to none. Says whether it could.
pub(super) fn hold(address: Address) -> bool {
    let held = |groups: &Groups, _| {
        (groups.is_filled.acquire() != 0).then_some(())?;
        (groups.count.get(1).and_then(|()| groups.count.bind(1))).ok()
    };
    address.0 == 0 || with_groups(address, held).is_some()
}

/// Undoes [`hold`].
pub(super) fn release(address: Address, caller: c_ulong) {
    if address.0 != 0 {
        recount(address, caller, |count| {
            count.unbind().and_then(|()| count.put(1))
        });
    }
}

/// # Safety
///
/// It is called once, while one CPU runs and before any later protected cache is made.
#[no_mangle]
unsafe extern "C" fn ironheap_groups_adopt(owners: &[Owner; SIZES]) {
    // SAFETY: The caller vouches for it.
    unsafe { CACHES.set(owners.map(caches::protected)) }
}

/// For `init_cred`, which is not written through the gate.
#[no_mangle]
extern "C" fn ironheap_groups_hold(address: Address) -> bool {
    hold(address)
}

#[no_mangle]
extern "C" fn ironheap_groups_start(address: Address, caller: c_ulong) {
    recount(address, caller, |count| count.start().map(|()| false));
}

/// Its caller would use the list without a reference, and so does not outlive a refusal.
#[no_mangle]
extern "C" fn ironheap_groups_get(address: Address, caller: c_ulong) {
    if with_groups(address, |groups, _| groups.count.get(1).ok()).is_none() {
        report_and_oops_at(Mistake::BadCount, address, caller);
    }
}

#[no_mangle]
extern "C" fn ironheap_groups_put(address: Address, caller: c_ulong) {
    recount(address, caller, |count| count.put(1));
}

/// Fills the copy with `len` IDs, or checks that it has them. If that fails, the caller must oops.
///
/// # Safety
///
/// `ids` holds that many, in memory that can be read without the gate.
#[no_mangle]
unsafe extern "C" fn ironheap_groups_seal(
    address: Address,
    ids: *const u32,
    len: u32,
    caller: c_ulong,
) -> bool {
    let first = address.plus(size_of::<Groups>());
    let sealed = with_groups(address, |groups, bytes| {
        (len as usize <= (bytes - size_of::<Groups>()) / size_of::<u32>()).then_some(())?;
        // SAFETY: The caller vouches for `ids`, and the copy has room for them. Tasks that share a
        // draft may fill its copy at once, but with the same bytes.
        unsafe {
            let ids = slice::from_raw_parts(ids, len as usize);
            if groups.is_filled.acquire() == 0 {
                gate::write(first, ids.as_ptr().cast(), size_of_val(ids));
                groups.len.set(len);
                groups.is_filled.publish(1);
            }
            let kept = slice::from_raw_parts(first.0 as *const u32, ids.len());
            (groups.len.get() == len && kept == ids).then_some(())
        }
    });
    if sealed.is_none() {
        report_fatal_at(NOT_LIVE, address, caller);
    }
    sealed.is_some()
}
