// SPDX-License-Identifier: MIT OR Apache-2.0

//! What the library knows of each thread. All of it is hints: if it is overwritten, a thread can
//! lose access or time, but gains nothing.

use crate::hold::Hold;
use crate::metadata::{Guard, Locked, Tag, ROOT};
use crate::pkru::{Key, KEYS};
use crate::sync::helper;
use crate::sys::{Pages, PAGE};
use crate::{cache, fallback, Backend, Error, Result};
use std::arch::{asm, global_asm};
use std::ffi::{c_char, c_void};
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

/// Thread-local, and shared with the thread's signal handlers. It starts as zeros.
pub(crate) struct Local {
    record: AtomicPtr<Record>,
    pub(crate) last_error: AtomicPtr<c_char>,
    /// It holds or waits for the library's lock.
    pub(crate) locking: AtomicBool,
    /// It holds that lock for the sake of `fork`.
    forking: AtomicBool,
    /// It is exiting, and has left its groups open for one round of destructors.
    lingered: AtomicBool,
    /// The stack may have signal frames, which the next change must divert.
    pub(crate) maybe_in_handler: AtomicBool,
}

// `thread_local!` in a shared library calls `__tls_get_addr`, which is slower and can allocate.
global_asm!(
    ".pushsection .tbss.ironheap_mpk_local, \"awT\", @nobits",
    ".globl ironheap_mpk_local",
    ".hidden ironheap_mpk_local",
    ".type ironheap_mpk_local, @tls_object",
    ".p2align 3",
    "ironheap_mpk_local: .zero {size}",
    ".size ironheap_mpk_local, {size}",
    ".popsection",
    size = const size_of::<Local>(),
);

/// Callers keep the reference on this thread.
#[inline]
pub(crate) fn local() -> &'static Local {
    let address: *const Local;
    // SAFETY: This is the ABI's initial-exec sequence, and zeros are a valid `Local`.
    unsafe {
        asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + ironheap_mpk_local@gottpoff]",
            out(reg) address,
            options(nostack, pure, readonly),
        );
        &*address
    }
}

/// The keys that one thread holds open. Records are reused and never freed.
#[repr(align(64))]
pub(crate) struct Record {
    /// A key with a depth here is pinned.
    pub(crate) holds: [AtomicU64; KEYS],
    /// Each key's tag when the thread last opened it.
    pub(crate) tags: [AtomicU64; KEYS],
    taken: AtomicBool,
    next: AtomicPtr<Record>,
}

static RECORDS: AtomicPtr<Record> = AtomicPtr::new(null_mut());

fn records() -> impl Iterator<Item = &'static Record> {
    // SAFETY: A link is null or leads to a record.
    let follow = |link: &AtomicPtr<Record>| unsafe { link.load(SeqCst).as_ref() };
    std::iter::successors(follow(&RECORDS), move |record| follow(&record.next))
}

pub(crate) fn is_pinned(key: Key) -> bool {
    records().any(|record| Hold(record.holds[key.index()].load(SeqCst)).depth() != 0)
}

impl Record {
    #[inline]
    pub(crate) fn current() -> Option<&'static Self> {
        // SAFETY: It is null or leads to a record.
        unsafe { local().record.load(Relaxed).as_ref() }
    }

    pub(crate) fn current_or_new(locked: &Locked) -> Result<&'static Self> {
        if let Some(record) = Self::current() {
            return Ok(record);
        }
        let unused = records().find(|record| !record.taken.load(Relaxed));
        let record = unused.map_or_else(|| Self::add(locked), Ok)?;
        let pointer = ptr::from_ref(record).cast_mut();
        // SAFETY: The key was created at initialisation.
        match unsafe { libc::pthread_setspecific(ROOT.exit_key.load(Relaxed), pointer.cast()) } {
            0 => record.taken.store(true, Relaxed),
            errno => return Err(Error::Os(errno)),
        }
        local().record.store(pointer, Relaxed);
        Ok(record)
    }

    /// One at a time, as each eviction looks at them all.
    fn add(_: &Locked) -> Result<&'static Self> {
        let newest = RECORDS.load(Relaxed);
        let place = match newest.is_null() || newest.addr() % PAGE + 2 * size_of::<Self>() > PAGE {
            true => Pages::allocate(PAGE)?.start,
            false => newest.addr() + size_of::<Self>(),
        } as *mut Self;
        // SAFETY: It is unused room in a page that is never unmapped, and zeros are valid.
        let record = unsafe { &*place };
        record.next.store(newest, Relaxed);
        RECORDS.store(place, SeqCst);
        Ok(record)
    }

    #[inline]
    pub(crate) fn hold(&self, key: Key) -> Hold {
        Hold(self.holds[key.index()].load(Relaxed))
    }

    pub(crate) fn tag(&self, key: Key) -> Tag {
        Tag(self.tags[key.index()].load(Relaxed))
    }

    fn give_up(&self, locked: &Locked) {
        self.holds.iter().for_each(|hold| hold.store(0, Release));
        if locked.backend == Backend::Mprotect {
            fallback::forget_thread(locked, self);
        }
        self.taken.store(false, Relaxed);
    }
}

/// Asks glibc to tell us of exits and forks.
pub(crate) fn install_hooks() -> Result<()> {
    let check = |errno| (errno == 0).then_some(()).ok_or(Error::Os(errno));
    let mut key = 0;
    // SAFETY: The functions stay loaded, and do nothing while the library has not started.
    unsafe {
        check(libc::pthread_key_create(&mut key, Some(on_exit)))?;
        ROOT.exit_key.store(key, Relaxed);
        check(libc::pthread_atfork(
            Some(before_fork),
            Some(in_parent),
            Some(in_child),
        ))
    }
}

/// Ends whatever the thread left open.
extern "C" fn on_exit(value: *mut c_void) {
    // A destructor that runs after this one may own a guard, or be about to call `end`.
    if !local().lingered.swap(true, Relaxed) {
        // SAFETY: The key was created at initialisation.
        if unsafe { libc::pthread_setspecific(ROOT.exit_key.load(Relaxed), value) } == 0 {
            return;
        }
    }
    let (Ok(locked), Some(record)) = (Locked::acquire(), Record::current()) else {
        return;
    };
    if locked.backend != Backend::Mprotect {
        locked.live.common_rights().apply();
    }
    local().record.store(null_mut(), Relaxed);
    record.give_up(&locked);
    cache::give_back_borrowed(&locked);
}

extern "C" fn before_fork() {
    if let Ok(guard) = Guard::acquire() {
        local().forking.store(true, Relaxed);
        std::mem::forget(guard);
    }
}

fn guard_of_fork() -> Option<Guard> {
    // SAFETY: `before_fork` set the flag when it forgot its guard.
    (local().forking.swap(false, Relaxed)).then(|| unsafe { Guard::recover() })
}

extern "C" fn in_parent() {
    drop(guard_of_fork());
}

/// The child has only the thread that forked, so the others' keys are free again.
extern "C" fn in_child() {
    let Some(Ok(locked)) = guard_of_fork().map(Locked::under) else {
        return;
    };
    let own = local().record.load(Relaxed);
    let others = records().filter(|&record| record.taken.load(Relaxed) && !ptr::eq(record, own));
    others.for_each(|record| record.give_up(&locked));
    cache::give_back_borrowed(&locked);
    if locked.backend == Backend::Helper {
        // If this fails, the next change of a key tries again.
        let _ = helper::attach(locked.live);
    }
}
