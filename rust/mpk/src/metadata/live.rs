// SPDX-License-Identifier: MIT OR Apache-2.0

//! The metadata that changes: what each key is for, the groups, and their heaps.

use super::heaps::Heaps;
use super::lock::Guard;
use super::root::ROOT;
use super::store::{with_metadata_open, Field, Store};
use super::table::Table;
use super::tag::Tag;
use crate::backend::Backend;
use crate::error::Result;
use crate::local::local;
use crate::pkru::{self, Change, Key, KEYS};
use crate::protection::Rights;
use crate::sys::{helper, PAGE};
use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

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

const _: () = assert!(size_of::<Live>() <= PAGE);

impl Live {
    /// # Safety
    ///
    /// Only after `Root::set_metadata`.
    #[inline]
    pub(crate) unsafe fn get() -> &'static Self {
        // SAFETY: `set_metadata` was given a zeroed page that stays mapped, and zeros are valid.
        unsafe { &*ROOT.live().cast() }
    }

    #[inline(always)]
    fn if_keyed() -> Option<&'static Self> {
        let keyed = matches!(ROOT.backend()?, Backend::Helper | Backend::Signals);
        // SAFETY: The backend is set after the metadata.
        keyed.then(|| unsafe { Self::get() })
    }

    /// The metadata, made readable, and this thread's PKRU, if the library runs on keys.
    #[inline]
    pub(crate) fn keyed() -> Option<(&'static Self, u32)> {
        let (live, pkru) = (Self::if_keyed()?, pkru::read());
        match ROOT.metadata_key().rights_in(pkru) {
            Rights::None => Some((live, live.adopt())),
            _ => Some((live, pkru)),
        }
    }

    /// For the helper, which writes them.
    pub(crate) fn tags(&self) -> &[AtomicU64; KEYS] {
        &self.tags
    }

    #[inline]
    pub(crate) fn tag(&self, key: Key) -> Tag {
        Tag(self.tags[key.index()].load(Acquire))
    }

    /// Gives this thread `rights` to `key`, unless its tag is no longer `tag`, or the thread cannot
    /// read the metadata yet.
    #[inline(always)]
    pub(crate) fn switch(&self, key: Key, tag: Tag, rights: Rights) -> bool {
        let guard = &self.tags[key.index()];
        Change::new(key, rights).apply_if(guard, tag.0, ROOT.metadata_closed())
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
        local().maybe_in_handler.store(true, Relaxed);
        Change::new(ROOT.metadata_key(), Rights::Read).apply();
        for (key, mut tag) in self.keys() {
            while !self.switch(key, tag, tag.rights()) {
                tag = self.tag(key);
            }
        }
        pkru::read()
    }
}

/// The lock, and metadata that this thread can read.
pub(crate) struct Locked {
    pub(crate) live: &'static Live,
    store: Store,
}

impl Deref for Locked {
    type Target = Store;

    #[inline(always)]
    fn deref(&self) -> &Store {
        &self.store
    }
}

impl Locked {
    #[inline]
    pub(crate) fn acquire() -> Result<Self> {
        Self::under(Guard::acquire()?)
    }

    #[inline]
    pub(crate) fn under(guard: Guard) -> Result<Self> {
        let store = Store::under(guard)?;
        Live::keyed();
        // SAFETY: There is a backend, which is set after the metadata.
        let live = unsafe { Live::get() };
        Ok(Self { live, store })
    }

    /// Stores a tag, and gives its rights to this thread alone.
    #[inline(always)]
    pub(crate) fn set_own_tag(&self, key: Key, tag: Tag) {
        let word = &self.live.tags[key.index()];
        let change = Change::new(key, tag.rights());
        if self.backend == Backend::Helper {
            // SAFETY: It is metadata. A reader that sees half of it fails to switch, or is reset
            // before the key has pages again.
            unsafe { helper::write(word.as_ptr(), &[tag.0]) };
            change.apply();
        } else {
            let store = || {
                word.store(tag.0, Release);
                count_change(self.live, key);
            };
            with_metadata_open(store, change);
        }
    }

    /// For the metadata's own key, which has no tag.
    pub(crate) fn count_change(&self, key: Key) {
        with_metadata_open(|| count_change(self.live, key), Change::default());
    }
}

#[inline(always)]
fn count_change(live: &Live, key: Key) {
    let changes = live.changes.load(Relaxed) + 1;
    live.changed_at[key.index()].store(changes, Release);
    live.changes.store(changes, Release);
}
