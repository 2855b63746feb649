// SPDX-License-Identifier: MIT OR Apache-2.0

//! What the library knows of each thread. All of it is hints: if it is overwritten, a thread can
//! lose access or time, but gains nothing.

use crate::error::{Error, Result};
use crate::hold::Hold;
use crate::local::{self, local};
use crate::metadata::{Id, Live, Locked, Tag, ROOT};
use crate::pkru::{Key, KEYS};
use crate::sys::{Pages, PAGE};
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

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
    // SAFETY: A link is null or was set by `add`, and records are never freed.
    let follow = |link: &AtomicPtr<Record>| unsafe { link.load(SeqCst).as_ref() };
    std::iter::successors(follow(&RECORDS), move |record| follow(&record.next))
}

pub(crate) fn is_pinned(key: Key) -> bool {
    records().any(|record| Hold(record.holds[key.index()].load(SeqCst)).depth() != 0)
}

impl Record {
    #[inline]
    pub(crate) fn current() -> Option<&'static Self> {
        // SAFETY: It is null or was set by `current_or_new`, and records are never freed.
        unsafe { local::record().cast::<Self>().as_ref() }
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
        local().record.store(pointer.cast(), Relaxed);
        Ok(record)
    }

    /// One at a time, as each eviction looks at them all.
    fn add(_: &Locked) -> Result<&'static Self> {
        let newest = RECORDS.load(Relaxed);
        let place = match newest.is_null() || newest.addr() % PAGE + 2 * size_of::<Self>() > PAGE {
            true => Pages::allocate(PAGE)?.start,
            false => newest.addr() + size_of::<Self>(),
        } as *mut Self;
        // SAFETY: It is unused space in a page that is never unmapped, and zeros are valid.
        let record = unsafe { &*place };
        record.next.store(newest, Relaxed);
        RECORDS.store(place, SeqCst);
        Ok(record)
    }

    #[inline]
    pub(crate) fn live(&self) -> &'static Live {
        // SAFETY: A record is made under `Locked`, and so after the metadata.
        unsafe { Live::get() }
    }

    #[inline]
    pub(crate) fn hold(&self, key: Key) -> Hold {
        Hold(self.holds[key.index()].load(Relaxed))
    }

    #[inline]
    pub(crate) fn tag(&self, key: Key) -> Tag {
        Tag(self.tags[key.index()].load(Relaxed))
    }

    pub(crate) fn unpin_all(&self) {
        self.holds.iter().for_each(|hold| hold.store(0, Release));
    }

    /// Lets a new thread take the record.
    pub(crate) fn set_unused(&self, _: &Locked) {
        self.taken.store(false, Relaxed);
    }

    /// Leaves this thread without a record.
    pub(crate) fn forget_current() {
        local().record.store(null_mut(), Relaxed);
    }

    pub(crate) fn of_other_threads() -> impl Iterator<Item = &'static Self> {
        let own = local().record.load(Relaxed).cast::<Self>();
        records().filter(move |&record| record.taken.load(Relaxed) && !ptr::eq(record, own))
    }
}

/// Drops this thread's pins for a group that is gone, and so has no key.
pub(crate) fn unpin_group(id: Id) {
    let Some(record) = Record::current() else {
        return;
    };
    for key in Key::all().filter(|&key| record.tag(key).belongs_to(id)) {
        record.holds[key.index()].store(0, Release);
    }
}
