// SPDX-License-Identifier: GPL-2.0

//! The life of a `struct cred`. Any pointer to one may have been overwritten, so each is checked
//! before the gate writes by it.

use super::boot::{protected_heap, root};
use super::caches::{self, in_live_object, ProtectedCache};
use super::gate::{self, Gate};
use crate::glue;
use crate::heap::SetAtBoot;
use crate::platform::{pointer, Owner};
use crate::report::{report_at, report_fatal_at};
use core::ffi::c_ulong;
use core::mem::size_of;
use core::ptr::{self, NonNull};
use ironheap_base::{Address, Cell, Mistake};
use ironheap_ksmap::{Count, Miscount};

pub(super) const NOT_LIVE: Mistake = Mistake::ForgedCredentials {
    reason: "they are not live",
};

/// `struct cred` is its count, the fields that are copied, and a tail. The tail says whether RCU
/// can be skipped, and after the last reference is the link in the graveyard.
struct Layout {
    cache: [&'static ProtectedCache; 1],
    tail: usize,
}

const FIELDS: usize = size_of::<Count<Gate>>();

#[link_section = ".data..ro_after_init"]
static LAYOUT: SetAtBoot<Layout> = SetAtBoot::unset();

pub(super) fn owns(cache: &ProtectedCache) -> bool {
    ptr::eq(cache, LAYOUT.get().cache[0])
}

/// Runs `work` on the count of `cred`, if that is a live object of the credentials' cache.
#[inline]
pub(super) fn with_count<R>(cred: Address, work: impl FnOnce(&Count<Gate>) -> R) -> Option<R> {
    in_live_object(&LAYOUT.get().cache, cred, 0, |start, _| {
        // SAFETY: Each object of the cache begins with a count.
        (start == cred).then(|| work(unsafe { &*(cred.0 as *const _) }))
    })?
}

/// # Safety
///
/// It is called once, while one CPU runs and before any other protected cache is made. `jar` is
/// the protected cache of `struct cred`, whose RCU union is at `tail`.
#[no_mangle]
unsafe extern "C" fn ironheap_cred_adopt(jar: Owner, tail: usize) {
    let cache = [caches::protected(jar)];
    // SAFETY: The caller vouches for it.
    unsafe { LAYOUT.set(Layout { cache, tail }) }
}

/// With `shared`, other tasks may read the credentials under RCU from now on.
#[inline(always)]
fn get(count: &Count<Gate>, references: u32, shared: bool) -> Result<(), Miscount> {
    count.get(references)?;
    let tail = Address(ptr::from_ref(count) as usize).plus(LAYOUT.get().tail);
    // SAFETY: The credentials are live and have a reference, so the tail is this flag.
    let skips_rcu: &Cell<u32, Gate> = unsafe { &*(tail.0 as *const _) };
    if skips_rcu.get() != 0 && shared {
        skips_rcu.set(0);
    }
    Ok(())
}

/// Says whether it took the references.
#[no_mangle]
extern "C" fn ironheap_cred_get(
    cred: Address,
    references: u32,
    shared: bool,
    may_be_dead: bool,
    caller: c_ulong,
) -> bool {
    match with_count(cred, |count| get(count, references, shared)) {
        Some(Ok(())) => return true,
        Some(Err(Miscount)) if may_be_dead => {}
        Some(Err(Miscount)) => report_at(Mistake::BadCount, cred, caller),
        None => report_at(NOT_LIVE, cred, caller),
    }
    false
}

/// Says whether those were the last references.
#[no_mangle]
extern "C" fn ironheap_cred_put(cred: Address, references: u32, caller: c_ulong) -> bool {
    match with_count(cred, |count| count.put(references)) {
        Some(Ok(was_last)) => return was_last,
        Some(Err(Miscount)) => report_at(Mistake::BadCount, cred, caller),
        None => report_at(NOT_LIVE, cred, caller),
    }
    false
}

// The same for what the current task's record names, which is live without a look at the heap.

#[no_mangle]
extern "C" fn ironheap_own_cred_get(
    count: &Count<Gate>,
    references: u32,
    shared: bool,
    caller: c_ulong,
) -> bool {
    get(count, references, shared).is_ok() || miscounted(count, caller)
}

#[no_mangle]
extern "C" fn ironheap_own_cred_put(count: &Count<Gate>, references: u32, caller: c_ulong) -> bool {
    (count.put(references)).unwrap_or_else(|Miscount| miscounted(count, caller))
}

/// Returns false, so that its callers can leave by a tail call.
#[cold]
#[inline(never)]
extern "C" fn miscounted(count: &Count<Gate>, caller: c_ulong) -> bool {
    report_at(
        Mistake::BadCount,
        Address(ptr::from_ref(count) as usize),
        caller,
    );
    core::hint::black_box(false)
}

/// Passes on whether `done` is true, having reported `mistake` if not. The caller must then oops.
fn must(done: Option<bool>, mistake: Mistake, cred: Address, caller: c_ulong) -> bool {
    if done != Some(true) {
        report_fatal_at(mistake, cred, caller);
    }
    done == Some(true)
}

/// Gives new credentials one reference and, unless `from` is null, its fields.
///
/// # Safety
///
/// `from` is null or a `struct cred`.
#[no_mangle]
unsafe extern "C" fn ironheap_cred_start(cred: Address, from: Address, caller: c_ulong) -> bool {
    let started = with_count(cred, |count| {
        let is_new = count.start().is_ok();
        if is_new && from.0 != 0 {
            let (from, bytes) = (from.plus(FIELDS).0 as *const u8, LAYOUT.get().tail - FIELDS);
            // SAFETY: The fields are the new object's, and the caller vouches for `from`.
            unsafe { gate::write(cred.plus(FIELDS), from, bytes) };
        }
        is_new
    });
    must(started, NOT_LIVE, cred, caller)
}

/// Writes a field of credentials that no task has had.
///
/// # Safety
///
/// `offset` and `bytes` are a field's, and `value` holds that many bytes.
#[no_mangle]
unsafe extern "C" fn ironheap_cred_write(
    cred: Address,
    offset: usize,
    value: *const u8,
    bytes: usize,
    caller: c_ulong,
) -> bool {
    let written = with_count(cred, |count| {
        let allowed = !count.is_sealed() && (FIELDS..=LAYOUT.get().tail).contains(&offset);
        // SAFETY: The object is live, and the caller vouches for the rest.
        allowed.then(|| unsafe { gate::write(cred.plus(offset), value, bytes) })
    });
    must(
        written.map(|it| it.is_some()),
        Mistake::RefusedWrite,
        cred,
        caller,
    )
}

/// Has the credentials released after a grace period.
///
/// # Safety
///
/// [`ironheap_cred_put`] has just dropped the last reference to `cred`.
#[no_mangle]
unsafe extern "C" fn ironheap_cred_retire(cred: Address) {
    // Whoever waits for the grace period must not keep this task from starting it.
    let _ = with_count(cred, |_| {
        // SAFETY: Nobody else has the tail now. A grace period is started only if none is under way.
        unsafe {
            let plot = NonNull::new_unchecked(cred.plus(LAYOUT.get().tail).0 as *mut _);
            if root().dead_creds.bury(plot) {
                glue::ironheap_start_domain_grace_period(glue::IRONHEAP_DEAD_CREDS);
            }
        }
    });
}

/// # Safety
///
/// It is called once for each grace period that the graveyard asked for, after that has ended.
pub(super) unsafe fn release_dead() {
    // SAFETY: Each plot is the tail of dead credentials, which no reader can still have. The
    // grace period's `rcu_head` is free again.
    unsafe {
        let release = |plot: NonNull<_>| {
            glue::ironheap_release_cred(pointer(Address(plot.as_ptr() as usize)))
        };
        if root().dead_creds.exhume(release) {
            glue::ironheap_start_domain_grace_period(glue::IRONHEAP_DEAD_CREDS);
        }
    }
}

#[no_mangle]
extern "C" fn ironheap_cred_free(cred: Address, caller: c_ulong) {
    let [cache] = LAYOUT.get().cache;
    let is_dead = with_count(cred, Count::is_dead) == Some(true);
    if !is_dead || protected_heap().free(cred, Some(cache)).is_err() {
        report_at(Mistake::BadCount, cred, caller);
    }
}
