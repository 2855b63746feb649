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
use crate::report::{report_and_oops_at, report_at, report_fatal_at};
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

/// A `struct cred`. Group lists have a [`Count`] too, so that alone cannot lead to the rest.
///
/// # Invariants
///
/// It is the start of an object of the credentials' cache, which is as [`LAYOUT`] says.
#[repr(transparent)]
pub(super) struct Cred {
    pub(super) count: Count<Gate>,
}

impl Cred {
    #[inline(always)]
    fn address(&self) -> Address {
        Address(ptr::from_ref(self) as usize)
    }

    #[inline(always)]
    fn tail(&self) -> &Tail {
        // SAFETY: By the type's invariants.
        unsafe { &*(self.address().plus(LAYOUT.get().tail).0 as *const Tail) }
    }

    fn groups(&self) -> Address {
        let field = self.address().plus(LAYOUT.get().groups).0 as *const Cell<usize, Gate>;
        // SAFETY: By the type's invariants.
        Address(unsafe { &*field }.get())
    }

    /// Whether `task` prepared them. Other drafts, root's among them, are not for it.
    pub(super) fn has_author(&self, task: &Task<'_>) -> bool {
        task.serial() == Some(self.tail().author.get() & !HANDED_OVER)
    }

    /// With `shared`, other tasks may read them under RCU from now on.
    #[inline(always)]
    fn get(&self, references: u32, shared: bool) -> Result<(), Miscount> {
        self.count.get(references)?;
        let skips_rcu = &self.tail().skips_rcu;
        if skips_rcu.get() != 0 && shared {
            skips_rcu.set(0);
        }
        Ok(())
    }
}

const FIELDS: usize = size_of::<Count<Gate>>();

#[link_section = ".data..ro_after_init"]
static LAYOUT: SetAtBoot<Layout> = SetAtBoot::unset();

pub(super) fn owns(cache: &ProtectedCache) -> bool {
    ptr::eq(cache, LAYOUT.get().cache[0])
}

/// Runs `work` on `cred`, if that is a live object of the credentials' cache.
#[inline]
pub(super) fn with_live<R>(cred: Address, work: impl FnOnce(&Cred) -> R) -> Option<R> {
    in_live_object(&LAYOUT.get().cache, cred, 0, |start, _| {
        // SAFETY: It is the start of such an object, which the pin keeps in the cache.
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

/// Says whether it took the references. Only a caller whose credentials `may_be_dead` looks at
/// that, so no other outlives a refusal.
#[no_mangle]
extern "C" fn ironheap_cred_get(
    cred: Address,
    references: u32,
    shared: bool,
    may_be_dead: bool,
    caller: c_ulong,
) -> bool {
    match with_live(cred, |live| live.get(references, shared)) {
        Some(Ok(())) => return true,
        Some(Err(Miscount)) if may_be_dead => {}
        None if may_be_dead => report_at(NOT_LIVE, cred, caller),
        Some(Err(Miscount)) => report_and_oops_at(Mistake::BadCount, cred, caller),
        None => report_and_oops_at(NOT_LIVE, cred, caller),
    }
    false
}

/// Says whether those were the last references.
#[no_mangle]
extern "C" fn ironheap_cred_put(cred: Address, references: u32, caller: c_ulong) -> bool {
    match with_live(cred, |live| live.count.put(references)) {
        Some(Ok(was_last)) => return was_last,
        Some(Err(Miscount)) => report_at(Mistake::BadCount, cred, caller),
        None => report_at(NOT_LIVE, cred, caller),
    }
    false
}

// The same for what the current task's record names, which is live without a look at the heap.

#[no_mangle]
extern "C" fn ironheap_own_cred_get(
    own: &Cred,
    references: u32,
    shared: bool,
    caller: c_ulong,
) -> bool {
    own.get(references, shared).is_ok() || refused_get(own, caller)
}

#[no_mangle]
extern "C" fn ironheap_own_cred_put(own: &Cred, references: u32, caller: c_ulong) -> bool {
    (own.count.put(references)).unwrap_or_else(|Miscount| refused_put(own, caller))
}

// These two return false, so that their callers can leave by a tail call.

#[cold]
#[inline(never)]
extern "C" fn refused_get(own: &Cred, caller: c_ulong) -> bool {
    report_and_oops_at(Mistake::BadCount, own.address(), caller);
    core::hint::black_box(false)
}

#[cold]
#[inline(never)]
extern "C" fn refused_put(own: &Cred, caller: c_ulong) -> bool {
    report_at(Mistake::BadCount, own.address(), caller);
    core::hint::black_box(false)
}

/// Says whether a [`with_live`] did its work. If not, it reports that, and the caller must oops.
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
    let started = with_live(cred, |live| {
        live.count.start().ok()?;
        live.tail().author.set(task.serial()?);
        if from.0 != 0 {
            let (from, bytes) = (from.plus(FIELDS).0 as *const u8, LAYOUT.get().tail - FIELDS);
            // SAFETY: The fields are the new object's, and the caller vouches for `from`.
            unsafe { gate::write(cred.plus(FIELDS), from, bytes) };
        }
        groups::hold(live.groups()).then_some(())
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
    let written = with_live(cred, |live| {
        let is_open = live.count.is_dead() || !live.count.is_sealed() && live.has_author(task);
        (is_open && (FIELDS..=layout.tail).contains(&offset)).then_some(())?;
        if offset == layout.groups {
            // SAFETY: The caller vouches for the value, which is then a pointer.
            groups::hold(unsafe { value.cast::<Address>().read() }).then_some(())?;
            groups::release(live.groups(), caller);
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
    let marked = with_live(cred, |live| {
        let author = &live.tail().author;
        live.has_author(task)
            .then(|| author.set(author.get() | HANDED_OVER))
    });
    must(marked, Mistake::RefusedWrite, cred, caller)
}

#[no_mangle]
extern "C" fn ironheap_cred_take_over(task: &Task<'_>, cred: Address, caller: c_ulong) -> bool {
    let taken = with_live(cred, |live| {
        let (author, old) = (&live.tail().author, live.tail().author.get());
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
    let _ = with_live(cred, |_| {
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
    match with_live(cred, |live| live.count.is_dead().then(|| live.groups())).flatten() {
        Some(held) if protected_heap().free(cred, Some(cache)).is_ok() => {
            groups::release(held, caller)
        }
        _ => report_at(Mistake::BadCount, cred, caller),
    }
}
