// SPDX-License-Identifier: GPL-2.0

//! The protected copies of group lists. Callers fill a draft in ordinary memory, and credentials
//! only ever point to its copy. Each that does has a reference which no caller can drop.

use crate::gate::Gate;
use crate::heap::{in_live_object, ProtectedCache, ProtectedObject};
use crate::started::Started;
use crate::window::Window;
use crate::{arch, glue};
use core::ffi::c_ulong;
use core::mem::{size_of, size_of_val};
use core::{ptr, slice};
use ironheap_base::{Address, Cell, PAGE_SIZE};
use ironheap_ksmap::mistakes::{BAD_COUNT, GROUPS_NOT_LIVE};
use ironheap_ksmap::{GroupCount, Miscount};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::export;
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_linux::report::{report_and_oops_at, report_at, report_fatal_at};
use kernel::bindings::kmem_cache;

const SIZES: usize = glue::IRONHEAP_KSMAP_GROUP_SIZES as usize;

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
static CACHES: SetAtBoot<Option<[&ProtectedCache; SIZES]>> = SetAtBoot::new(None);

#[inline(always)]
fn any_cache(test: impl Fn(&ProtectedCache) -> bool) -> bool {
    (CACHES.get().as_ref()).is_some_and(|all| all.iter().any(|cache| test(cache)))
}

pub(crate) fn owns(cache: &ProtectedCache) -> bool {
    any_cache(|ours| ptr::eq(cache, ours))
}

/// Runs `work` on the copy at `address` and its size, if it is a live one.
fn with_groups<R>(
    layer: Started,
    address: Address,
    work: impl FnOnce(&Groups, usize) -> Option<R>,
) -> Option<R> {
    let is_groups = |object: &ProtectedObject<'_>| any_cache(|cache| object.is_in(cache));
    in_live_object(layer.protected(), address, 0, is_groups, |start, bytes| {
        // SAFETY: Each object of these caches begins so.
        (start == address).then(|| work(unsafe { &*(address.0 as *const Groups) }, bytes))?
    })?
}

/// Applies `change`, which says whether it dropped the last reference.
fn recount(
    layer: Started,
    address: Address,
    caller: c_ulong,
    change: impl FnOnce(&GroupCount<Gate>) -> Result<bool, Miscount>,
) {
    let _window = Window::open();
    match with_groups(layer, address, |groups, _| change(&groups.count).ok()) {
        // It cannot be refused: this call alone took the count to zero.
        Some(true) => {
            _ = layer
                .protected()
                .heap()
                .free(address, None, Address(caller as usize))
        }
        Some(false) => {}
        None => report_at(BAD_COUNT, address, caller),
    }
}

/// Takes the reference of credentials to a filled copy, or to none, and so many `others`. Says
/// whether it could.
pub(crate) fn hold(layer: Started, address: Address, others: u8) -> bool {
    let held = |groups: &Groups, _| {
        (groups.is_filled.acquire() != 0).then_some(())?;
        groups.count.hold(others).ok()
    };
    address.0 == 0 || with_groups(layer, address, held).is_some()
}

/// Undoes [`hold`].
pub(crate) fn release(layer: Started, address: Address, others: u8, caller: c_ulong) {
    if address.0 != 0 {
        recount(layer, address, caller, |count| count.release(others));
    }
}

// SAFETY: Only the entry points below use it, and C calls them only while the layer is on.
const STARTED: Started = unsafe { Started::assume() };

export!(
    /// # Safety
    ///
    /// It is called once, while one CPU runs and before any later protected cache is made.
    /// `caches` leads to [`SIZES`] protected caches.
    unsafe fn ironheap_groups_adopt(caches: *const *mut kmem_cache) {
        // SAFETY: The array has that many valid caches, and `KmemCache` is transparent.
        let caches = unsafe { caches.cast::<[KmemCache; SIZES]>().read() };
        let caches = caches.map(|cache| STARTED.protected().cache(cache));
        // SAFETY: Nothing else runs, and there are no group lists to be working on yet.
        unsafe { CACHES.set(Some(caches)) }
    }

    /// For `init_cred`, which is not written through the gate.
    fn ironheap_groups_hold(address: Address) -> bool {
        hold(STARTED, address, 0)
    }

    fn ironheap_groups_start(address: Address, caller: c_ulong) {
        recount(STARTED, address, caller, |count| {
            count.start().map(|()| false)
        });
    }

    /// Its caller would use the list without a reference, and so does not outlive a refusal.
    fn ironheap_groups_get(address: Address, caller: c_ulong) {
        if with_groups(STARTED, address, |groups, _| groups.count.get().ok()).is_none() {
            report_and_oops_at(BAD_COUNT, address, caller);
        }
    }

    fn ironheap_groups_put(address: Address, caller: c_ulong) {
        recount(STARTED, address, caller, |count| count.put());
    }

    /// Fills the copy with `len` IDs, or checks that it has them. If that fails, the caller must
    /// oops.
    ///
    /// # Safety
    ///
    /// `ids` holds that many, in memory that can be read without the gate.
    unsafe fn ironheap_groups_seal(
        address: Address,
        ids: Address,
        len: u32,
        caller: c_ulong,
    ) -> bool {
        let first = address.plus(size_of::<Groups>());
        let sealed = with_groups(STARTED, address, |groups, bytes| {
            (len as usize <= (bytes - size_of::<Groups>()) / size_of::<u32>()).then_some(())?;
            // SAFETY: `ids` holds `len` of them, and that many fit in the copy. Tasks that share a
            // draft may fill its copy at once, but with the same bytes.
            unsafe {
                let ids = slice::from_raw_parts(ids.0 as *const u32, len as usize);
                if groups.is_filled.acquire() == 0 {
                    let _window = (size_of_val(ids) <= PAGE_SIZE).then(Window::open);
                    arch::write(first, ids.as_ptr().cast(), size_of_val(ids));
                    groups.len.set(len);
                    groups.is_filled.publish(1);
                }
                let stored = slice::from_raw_parts(first.0 as *const u32, ids.len());
                (groups.len.get() == len && stored == ids).then_some(())
            }
        });
        if sealed.is_none() {
            report_fatal_at(GROUPS_NOT_LIVE, address, caller);
        }
        sealed.is_some()
    }
);
