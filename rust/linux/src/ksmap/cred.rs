// SPDX-License-Identifier: GPL-2.0

//! The life of a `struct cred`. Any pointer to one may have been overwritten, so each is checked
//! before the gate writes by it.

use super::boot::{protected_heap, root};
use super::caches::{self, in_live_object, ProtectedCache};
use super::gate::{self, Gate};
use super::groups;
use super::tasks::Task;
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

/// `struct cred` is its count, the fields that are copied, and a [`Tail`].
struct Layout {
    cache: [&'static ProtectedCache; 1],
    /// The offset of `group_info`.
    groups: usize,
    tail: usize,
}

/// In place of the RCU union. After the last reference, it begins with the link in the graveyard.
#[repr(C)]
struct Tail {
    skips_rcu: Cell<u32, Gate>,
    /// The serial number of the one task that may change and commit the credentials.
    author: Cell<usize, Gate>,
}

/// Set in the author of credentials that another task is to finish.
const HANDED_OVER: usize = 1 << 63;

/// A part of the credentials that `count` is of.
///
/// # Safety
///
/// A `T` lies at `offset`.
#[inline(always)]
unsafe fn part<T>(count: &Count<Gate>, offset: usize) -> &T {
    // SAFETY: The caller vouches for it, and every count here is at the start of its credentials.
    unsafe { &*(Address(ptr::from_ref(count) as usize).plus(offset).0 as *const T) }
}

#[inline(always)]
fn tail_of(count: &Count<Gate>) -> &Tail {
    // SAFETY: C gave the offset.
    unsafe { part(count, LAYOUT.get().tail) }
}

fn groups_of(count: &Count<Gate>) -> Address {
    // SAFETY: C gave the offset.
    Address(unsafe { part::<Cell<usize, Gate>>(count, LAYOUT.get().groups) }.get())
}

/// Whether `task` prepared the credentials. Other drafts, root's among them, are not for it.
pub(super) fn is_author(task: &Task<'_>, count: &Count<Gate>) -> bool {
    task.serial() == Some(tail_of(count).author.get() & !HANDED_OVER)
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
/// the protected cache of `struct cred`, whose `group_info` and RCU union are at these offsets.
#[no_mangle]
unsafe extern "C" fn ironheap_cred_adopt(jar: Owner, groups: usize, tail: usize) {
    let cache = [caches::protected(jar)];
    // SAFETY: The caller vouches for it.
    unsafe {
        LAYOUT.set(Layout {
            cache,
            groups,
            tail,
        })
    }
}

/// With `shared`, other tasks may read the credentials under RCU from now on.
#[inline(always)]
fn get(count: &Count<Gate>, references: u32, shared: bool) -> Result<(), Miscount> {
    count.get(references)?;
    let skips_rcu = &tail_of(count).skips_rcu;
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

/// Says whether a [`with_count`] did its work. If not, it reports that, and the caller must oops.
fn must(done: Option<Option<()>>, mistake: Mistake, cred: Address, caller: c_ulong) -> bool {
    let done = done.flatten().is_some();
    if !done {
        report_fatal_at(mistake, cred, caller);
    }
    done
}

/// Gives new credentials one reference, `task` for their author and, unless `from` is null, its
/// fields.
///
/// # Safety
///
/// `from` is null or a `struct cred`.
#[no_mangle]
unsafe extern "C" fn ironheap_cred_start(
    task: &Task<'_>,
    cred: Address,
    from: Address,
    caller: c_ulong,
) -> bool {
    let started = with_count(cred, |count| {
        count.start().ok()?;
        tail_of(count).author.set(task.serial()?);
        if from.0 != 0 {
            let (from, bytes) = (from.plus(FIELDS).0 as *const u8, LAYOUT.get().tail - FIELDS);
            // SAFETY: The fields are the new object's, and the caller vouches for `from`.
            unsafe { gate::write(cred.plus(FIELDS), from, bytes) };
        }
        groups::hold(groups_of(count)).then_some(())
    });
    must(started, NOT_LIVE, cred, caller)
}

/// Writes a field of credentials that are dead, or that `task` prepared and no task has had.
///
/// # Safety
///
/// `offset` and `bytes` are a field's, and `value` is one of its type.
#[no_mangle]
unsafe extern "C" fn ironheap_cred_write(
    task: &Task<'_>,
    cred: Address,
    offset: usize,
    value: *const u8,
    bytes: usize,
    caller: c_ulong,
) -> bool {
    let layout = LAYOUT.get();
    let written = with_count(cred, |count| {
        let is_open = count.is_dead() || !count.is_sealed() && is_author(task, count);
        (is_open && (FIELDS..=layout.tail).contains(&offset)).then_some(())?;
        if offset == layout.groups {
            // SAFETY: The caller vouches for the value, which is then a pointer.
            groups::hold(unsafe { value.cast::<Address>().read() }).then_some(())?;
            groups::release(groups_of(count), caller);
        }
        // SAFETY: The object is live, and the caller vouches for the rest.
        unsafe { gate::write(cred.plus(offset), value, bytes) };
        Some(())
    });
    must(written, Mistake::RefusedWrite, cred, caller)
}

/// Lets whichever task next calls [`ironheap_cred_take_over`] finish `task`'s draft.
#[no_mangle]
extern "C" fn ironheap_cred_hand_over(task: &Task<'_>, cred: Address, caller: c_ulong) -> bool {
    let marked = with_count(cred, |count| {
        let author = &tail_of(count).author;
        is_author(task, count).then(|| author.set(author.get() | HANDED_OVER))
    });
    must(marked, Mistake::RefusedWrite, cred, caller)
}

#[no_mangle]
extern "C" fn ironheap_cred_take_over(task: &Task<'_>, cred: Address, caller: c_ulong) -> bool {
    let taken = with_count(cred, |count| {
        let (author, old) = (&tail_of(count).author, tail_of(count).author.get());
        (old & HANDED_OVER != 0 && author.compare_and_swap(old, task.serial()?)).then_some(())
    });
    must(taken, Mistake::RefusedWrite, cred, caller)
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
    match with_count(cred, |count| count.is_dead().then(|| groups_of(count))).flatten() {
        Some(held) if protected_heap().free(cred, Some(cache)).is_ok() => {
            groups::release(held, caller)
        }
        _ => report_at(Mistake::BadCount, cred, caller),
    }
}
