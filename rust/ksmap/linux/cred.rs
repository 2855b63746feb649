// SPDX-License-Identifier: GPL-2.0

//! The life of a `struct cred`. Any pointer to one may have been overwritten, so each is checked
//! before the gate writes by it.

use crate::gate::Gate;
use crate::heap::{in_live_object, ProtectedCache, ProtectedObject};
use crate::started::Started;
use crate::task::Task;
use crate::{arch, glue, groups};
use core::ffi::c_ulong;
use core::mem::size_of;
use core::ptr::{self, NonNull};
use ironheap_base::{Address, Cell, Mistake};
use ironheap_ksmap::mistakes::{BAD_COUNT, CREDS_NOT_LIVE, REFUSED_WRITE};
use ironheap_ksmap::{Author, Count, Miscount, Unlinked};
use ironheap_linux::abi::{pointer, Mirrors};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::export;
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_linux::report::{report_and_oops_at, report_at, report_fatal_at};

/// `struct cred` is its count, the fields that are copied, and a [`Tail`].
struct Layout {
    /// `None` until Linux has made it.
    cache: Option<&'static ProtectedCache>,
    /// The offset of `group_info`.
    groups: usize,
    tail: usize,
}

/// In place of the RCU union. After the last reference, it begins with the link in the RCU queue.
#[repr(C)]
struct Tail {
    skips_rcu: Cell<u32, Gate>,
    author: Author<Gate>,
}

/// A `struct cred`. Group lists have a [`Count`] too, so that alone cannot lead to the rest.
///
/// # Invariants
///
/// It is the start of an object of the credentials' cache, which is as [`LAYOUT`] says.
#[repr(transparent)]
pub(crate) struct Cred {
    pub(crate) count: Count<Gate>,
}

// SAFETY: `cred.c` asserts that the count comes first, and passes only protected credentials.
unsafe impl Mirrors<kernel::bindings::cred> for Cred {}

impl Cred {
    #[inline(always)]
    fn address(&self) -> Address {
        Address(ptr::from_ref(self) as usize)
    }

    #[inline(always)]
    fn tail(&self) -> &Tail {
        // SAFETY: `self` starts a protected `struct cred`, whose RCU union there fits a tail.
        unsafe { &*(self.address().plus(LAYOUT.get().tail).0 as *const Tail) }
    }

    fn groups(&self) -> Address {
        let field = self.address().plus(LAYOUT.get().groups).0 as *const Cell<usize, Gate>;
        // SAFETY: `self` starts a protected `struct cred`, which has a pointer there.
        Address(unsafe { &*field }.get())
    }

    /// Whether `task` prepared them. Other drafts, root's among them, are not for it.
    pub(crate) fn has_author(&self, layer: Started, task: &Task) -> bool {
        (task.serial(layer)).is_some_and(|serial| self.tail().author.is(serial))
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
static LAYOUT: SetAtBoot<Layout> = SetAtBoot::new(Layout {
    cache: None,
    groups: 0,
    tail: 0,
});

pub(crate) fn owns(cache: &ProtectedCache) -> bool {
    (LAYOUT.get().cache).is_some_and(|ours| ptr::eq(cache, ours))
}

/// Runs `work` on `cred`, if that is a live object of the credentials' cache.
#[inline]
pub(crate) fn with_live<R>(
    layer: Started,
    cred: Address,
    work: impl FnOnce(&Cred) -> R,
) -> Option<R> {
    let is_cred = |object: &ProtectedObject<'_>| {
        (LAYOUT.get().cache).is_some_and(|cache| object.is_in(cache))
    };
    in_live_object(layer.protected(), cred, 0, is_cred, |start, _| {
        // SAFETY: It is the start of such an object, which the pin keeps in the cache.
        (start == cred).then(|| work(unsafe { &*(cred.0 as *const _) }))
    })?
}

// These two return false, so that their callers can leave by a tail call.

#[cold]
#[inline(never)]
extern "C" fn refused_get(own: &Cred, caller: c_ulong) -> bool {
    report_and_oops_at(BAD_COUNT, own.address(), caller);
    core::hint::black_box(false)
}

#[cold]
#[inline(never)]
extern "C" fn refused_put(own: &Cred, caller: c_ulong) -> bool {
    report_at(BAD_COUNT, own.address(), caller);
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

// SAFETY: Only the entry points below use it, and C calls them only while the layer is on.
const STARTED: Started = unsafe { Started::assume() };

export!(
    /// # Safety
    ///
    /// It is called once, while one CPU runs and before any other protected cache is made. `jar` is
    /// the protected cache of `struct cred`, whose `group_info` and RCU union are at these offsets.
    unsafe fn ironheap_cred_adopt(jar: KmemCache, groups: usize, tail: usize) {
        let cache = Some(STARTED.protected().cache(jar));
        // SAFETY: Nothing else runs, and there are no credentials to be working on yet.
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
    fn ironheap_cred_get(
        cred: Address,
        references: u32,
        shared: bool,
        may_be_dead: bool,
        caller: c_ulong,
    ) -> bool {
        match with_live(STARTED, cred, |live| live.get(references, shared)) {
            Some(Ok(())) => return true,
            Some(Err(Miscount)) if may_be_dead => {}
            None if may_be_dead => report_at(CREDS_NOT_LIVE, cred, caller),
            Some(Err(Miscount)) => report_and_oops_at(BAD_COUNT, cred, caller),
            None => report_and_oops_at(CREDS_NOT_LIVE, cred, caller),
        }
        false
    }

    /// Says whether those were the last references.
    fn ironheap_cred_put(cred: Address, references: u32, caller: c_ulong) -> bool {
        match with_live(STARTED, cred, |live| live.count.put(references)) {
            Some(Ok(was_last)) => return was_last,
            Some(Err(Miscount)) => report_at(BAD_COUNT, cred, caller),
            None => report_at(CREDS_NOT_LIVE, cred, caller),
        }
        false
    }

    /// [`ironheap_cred_get`] for what the current task's record names, which is live without a look
    /// at the heap.
    fn ironheap_own_cred_get(own: &Cred, references: u32, shared: bool, caller: c_ulong) -> bool {
        own.get(references, shared).is_ok() || refused_get(own, caller)
    }

    /// The same for [`ironheap_cred_put`].
    fn ironheap_own_cred_put(own: &Cred, references: u32, caller: c_ulong) -> bool {
        (own.count.put(references)).unwrap_or_else(|Miscount| refused_put(own, caller))
    }

    /// Gives new credentials one reference, `task` for their author and, unless `from` is null, its
    /// fields.
    ///
    /// # Safety
    ///
    /// `from` is null or a `struct cred`.
    unsafe fn ironheap_cred_start(
        task: &Task,
        cred: Address,
        from: Address,
        caller: c_ulong,
    ) -> bool {
        let started = with_live(STARTED, cred, |live| {
            live.count.start().ok()?;
            live.tail().author.set(task.serial(STARTED)?);
            if from.0 != 0 {
                let (from, bytes) = (from.plus(FIELDS).0 as *const u8, LAYOUT.get().tail - FIELDS);
                // SAFETY: The fields are the new object's, and `from` has the same ones.
                unsafe { arch::write(cred.plus(FIELDS), from, bytes) };
            }
            groups::hold(STARTED, live.groups()).then_some(())
        });
        must(started, CREDS_NOT_LIVE, cred, caller)
    }

    /// Writes a field of credentials that are dead, or that `task` prepared and no task has had.
    ///
    /// # Safety
    ///
    /// `offset` and `bytes` are a field's, and `value` is one of its type.
    unsafe fn ironheap_cred_write(
        task: &Task,
        cred: Address,
        offset: usize,
        value: *const u8,
        bytes: usize,
        caller: c_ulong,
    ) -> bool {
        let layout = LAYOUT.get();
        let written = with_live(STARTED, cred, |live| {
            let is_open =
                live.count.is_dead() || !live.count.is_sealed() && live.has_author(STARTED, task);
            (is_open && (FIELDS..=layout.tail).contains(&offset)).then_some(())?;
            if offset == layout.groups {
                // SAFETY: The value has the type of that field, which is a pointer.
                groups::hold(STARTED, unsafe { value.cast::<Address>().read() }).then_some(())?;
                groups::release(STARTED, live.groups(), caller);
            }
            // SAFETY: The bytes are a field of this live object, and `value` has as many.
            unsafe { arch::write(cred.plus(offset), value, bytes) };
            Some(())
        });
        must(written, REFUSED_WRITE, cred, caller)
    }

    /// Lets whichever task next calls [`ironheap_cred_take_over`] finish `task`'s draft.
    fn ironheap_cred_hand_over(task: &Task, cred: Address, caller: c_ulong) -> bool {
        let marked = with_live(STARTED, cred, |live| {
            live.tail()
                .author
                .hand_over(task.serial(STARTED)?)
                .then_some(())
        });
        must(marked, REFUSED_WRITE, cred, caller)
    }

    fn ironheap_cred_take_over(task: &Task, cred: Address, caller: c_ulong) -> bool {
        let taken = with_live(STARTED, cred, |live| {
            live.tail()
                .author
                .take_over(task.serial(STARTED)?)
                .then_some(())
        });
        must(taken, REFUSED_WRITE, cred, caller)
    }

    /// Has the credentials released after a grace period.
    ///
    /// # Safety
    ///
    /// [`ironheap_cred_put`] has just dropped the last reference to `cred`.
    unsafe fn ironheap_cred_retire(cred: Address) {
        // Whoever waits for the grace period must not keep this task from starting it.
        let _ = with_live(STARTED, cred, |_| {
            let link = NonNull::new(cred.plus(LAYOUT.get().tail).0 as *mut _)?;
            // SAFETY: The tail is protected, and nobody else has that of dead credentials.
            let is_first = STARTED
                .state()
                .dead_creds
                .push(unsafe { Unlinked::new(link) });
            // SAFETY: No grace period is under way for the queue, so its `rcu_head` is free.
            is_first.then(|| unsafe {
                glue::ironheap_ksmap_start_grace_period(glue::IRONHEAP_KSMAP_DEAD_CREDS)
            })
        });
    }

    /// # Safety
    ///
    /// It is called once after each grace period for `IRONHEAP_KSMAP_DEAD_CREDS`.
    unsafe fn ironheap_ksmap_release_dead_creds() {
        // SAFETY: Each link is the tail of dead credentials, which no reader can still have.
        let release = |link: Unlinked<Gate>| unsafe {
            glue::ironheap_cred_release(pointer(link.into_address()))
        };
        if STARTED.state().dead_creds.grace_period_ended(release) {
            // SAFETY: The last grace period has ended, so the queue's `rcu_head` is free.
            unsafe { glue::ironheap_ksmap_start_grace_period(glue::IRONHEAP_KSMAP_DEAD_CREDS) }
        }
    }

    fn ironheap_cred_free(cred: Address, caller: c_ulong) {
        let held = with_live(STARTED, cred, |live| {
            live.count.is_dead().then(|| live.groups())
        });
        let heap = STARTED.protected().heap();
        match held.flatten() {
            Some(held)
                if heap
                    .free(cred, LAYOUT.get().cache, Address(caller as usize))
                    .is_ok() =>
            {
                groups::release(STARTED, held, caller)
            }
            _ => report_at(BAD_COUNT, cred, caller),
        }
    }
);
