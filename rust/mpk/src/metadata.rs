// SPDX-License-Identifier: MIT OR Apache-2.0

//! The state that decides who may touch what, kept where a stray write faults.
//!
//! [`ROOT`] is read-only once the library has started, and leads to the rest. That is read-only
//! too and written by the kernel's helper, or else lies under a key of its own, which is open for
//! writing only during a store.

mod store;
mod table;
mod tag;

pub(crate) use store::{Array, Field, Guard, Locked, Plain};
pub(crate) use table::{Entry, Table};
pub(crate) use tag::{Id, Tag};

use crate::heap::Heaps;
use crate::pkru::{self, Change, Key, KEYS};
use crate::protection::Rights;
use crate::sys::{Pages, PAGE};
use crate::{thread, Backend};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicU8, AtomicUsize};

/// What never changes after initialisation. It has a page to itself.
#[repr(align(4096))]
pub(crate) struct Root {
    /// Stored last.
    backend: AtomicU8,
    /// 0 unless the backend is [`Backend::Signals`].
    metadata_key: AtomicU8,
    live: AtomicPtr<Live>,
    /// Odd. It keys the check of each thread's nesting.
    pub(crate) secret: AtomicU64,
    pub(crate) max_keys: AtomicU32,
    /// The `pthread_key_t` whose destructor runs when a thread exits.
    pub(crate) exit_key: AtomicU32,
    /// Where XSAVE puts PKRU.
    pub(crate) pkru_offset: AtomicUsize,
    /// The address and size of that function, or zeros.
    pub(crate) glibcs_pkey_set: [AtomicUsize; 2],
}

pub(crate) static ROOT: Root = Root {
    backend: AtomicU8::new(0),
    metadata_key: AtomicU8::new(0),
    live: AtomicPtr::new(std::ptr::null_mut()),
    secret: AtomicU64::new(0),
    max_keys: AtomicU32::new(0),
    exit_key: AtomicU32::new(0),
    pkru_offset: AtomicUsize::new(0),
    glibcs_pkey_set: [const { AtomicUsize::new(0) }; 2],
};

/// What changes. All zeros is its first state.
#[repr(C)]
pub(crate) struct Live {
    /// First, as the helper wants. The atomics alone are read without the lock.
    tags: [AtomicU64; KEYS],
    /// Without the helper: how often a key's rights were set, and that count at each key's last.
    changes: AtomicU64,
    changed_at: [AtomicU64; KEYS],
    pub(crate) groups: Table,
    pub(crate) heaps: Heaps,
    pub(crate) execute_only_groups: Field<usize>,
    /// Of the misses of `protect` that find no free key, so many in so many evict.
    pub(crate) eviction_rate: Field<[u32; 2]>,
    /// For C and for Rust.
    pub(crate) next_ids: [Field<u32>; 2],
    /// 1 once no thread can write the metadata.
    pub(crate) sealed: Field<u32>,
    /// 1 once the process is known to have had a second thread.
    pub(crate) threaded: Field<u32>,
    /// glibc's handler of the signal that we share with it; 0 until ours is installed.
    pub(crate) chained_handler: Field<usize>,
}

const _: () = assert!(size_of::<Live>() <= PAGE && size_of::<Root>() == PAGE);

impl Root {
    #[inline]
    pub(crate) fn backend(&self) -> Option<Backend> {
        match self.backend.load(Acquire) {
            1 => Some(Backend::Helper),
            2 => Some(Backend::Signals),
            3 => Some(Backend::Mprotect),
            _ => None,
        }
    }

    pub(crate) fn set_backend(&self, backend: Backend) {
        self.backend.store(backend as u8, Release);
    }

    #[inline]
    pub(crate) fn metadata_key(&self) -> Key {
        Key::decode(self.metadata_key.load(Relaxed).into())
    }

    /// # Safety
    ///
    /// `live` is a zeroed page that stays mapped.
    pub(crate) unsafe fn set_metadata(&self, live: Pages, key: Key) {
        self.metadata_key.store(key.index() as u8, Relaxed);
        self.live.store(live.start as *mut Live, Release);
    }

    /// # Safety
    ///
    /// Only after `set_metadata`.
    #[inline]
    pub(crate) unsafe fn live(&self) -> &'static Live {
        // SAFETY: By the contracts of both functions.
        unsafe { &*self.live.load(Relaxed) }
    }

    pub(crate) fn page(&self) -> Pages {
        let start = self as *const Self as usize;
        Pages { start, len: PAGE }
    }

    #[inline(always)]
    fn live_if_keyed(&self) -> Option<&'static Live> {
        let keyed = matches!(self.backend()?, Backend::Helper | Backend::Signals);
        // SAFETY: The backend is set after the metadata.
        keyed.then(|| unsafe { self.live() })
    }

    /// The metadata, if the library runs on keys and this thread can read it already.
    #[inline(always)]
    pub(crate) fn readable(&self) -> Option<&'static Live> {
        let live = self.live_if_keyed()?;
        if self.metadata_key().rights_in(pkru::read()) == Rights::None {
            // A branch, so that reading the metadata need not wait for PKRU.
            std::hint::cold_path();
            return None;
        }
        Some(live)
    }

    /// The metadata, made readable, and this thread's PKRU, if the library runs on keys.
    #[inline]
    pub(crate) fn keyed(&self) -> Option<(&'static Live, u32)> {
        let (live, pkru) = (self.live_if_keyed()?, pkru::read());
        match self.metadata_key().rights_in(pkru) {
            Rights::None => Some((live, live.adopt())),
            _ => Some((live, pkru)),
        }
    }
}

impl Live {
    #[inline]
    pub(crate) fn tag(&self, key: Key) -> Tag {
        Tag(self.tags[key.index()].load(Acquire))
    }

    /// Gives this thread `rights` to `key`, unless its tag is no longer `tag`.
    #[inline]
    pub(crate) fn switch(&self, key: Key, tag: Tag, rights: Rights) -> bool {
        Change::new(key, rights).apply_if(&self.tags[key.index()], tag.0)
    }

    /// The keys that serve groups, now or later.
    pub(crate) fn keys(&self) -> impl Iterator<Item = (Key, Tag)> + '_ {
        let all = Key::all().map(|key| (key, self.tag(key)));
        all.filter(|(_, tag)| tag.is_ours())
    }

    /// The key that execute-only groups share, while there are any.
    pub(crate) fn execute_only_key(&self) -> Option<Key> {
        (self.keys()).find_map(|(key, tag)| tag.is_reserved().then_some(key))
    }

    /// The rights of a thread that has opened nothing.
    pub(crate) fn common_rights(&self) -> Change {
        let changes = self.keys().map(|(key, tag)| Change::new(key, tag.rights()));
        changes.fold(Change::default(), Change::and)
    }

    pub(crate) fn changes(&self) -> u64 {
        self.changes.load(Acquire)
    }

    /// What a PKRU that has the first `changes` changes lacks.
    pub(crate) fn changed_since(&self, changes: u64) -> Change {
        let rights = |key| match key == ROOT.metadata_key() {
            true => Rights::Read,
            false => self.tag(key).rights(),
        };
        (Key::all().filter(|key| self.changed_at[key.index()].load(Acquire) > changes))
            .map(|key| Change::new(key, rights(key)))
            .fold(Change::default(), Change::and)
    }

    /// For code that has Linux's default PKRU: a signal handler, what it jumped out to, or a
    /// thread older than the library. Returns the new PKRU.
    #[cold]
    fn adopt(&self) -> u32 {
        // From now on PKRU no longer shows that this may be a handler.
        thread::local().maybe_in_handler.store(true, Relaxed);
        Change::new(ROOT.metadata_key(), Rights::Read).apply();
        for (key, mut tag) in self.keys() {
            while !self.switch(key, tag, tag.rights()) {
                tag = self.tag(key);
            }
        }
        pkru::read()
    }
}
