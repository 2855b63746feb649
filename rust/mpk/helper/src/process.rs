// SPDX-License-Identifier: GPL-2.0

//! The rights that a process has set, and when it set them.

use crate::error::Error;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// How many keys PKRU has.
pub const KEYS: usize = 16;

/// `PKEY_DISABLE_ACCESS | PKEY_DISABLE_WRITE`.
const KEY_BITS: u32 = 0b11;

/// A word for each key in the process's read-only memory. Only libmpk knows what they mean.
pub type Tags = [AtomicU64; KEYS];

/// The thread that runs this code.
pub trait Current {
    /// Whether `pkey_alloc` has given `key`, which is from 1 to 15, to its process.
    fn owns_key(&self, key: usize) -> bool;

    /// Replaces the bits `keys` of its PKRU with those of `rights`.
    fn update_pkru(&self, keys: u32, rights: u32);
}

#[inline]
const fn bits_of(key: usize) -> u32 {
    KEY_BITS << (2 * key)
}

/// Key 0 is everyone's.
#[inline]
fn is_callers(current: &impl Current, key: usize) -> bool {
    (1..KEYS).contains(&key) && current.owns_key(key)
}

/// New rights for one of the caller's own keys.
pub(crate) struct Change {
    key: usize,
    rights: u32,
    tag: u64,
}

impl Change {
    #[inline]
    pub(crate) fn new(
        current: &impl Current,
        key: usize,
        rights: usize,
        tag: u64,
    ) -> Result<Self, Error> {
        if rights > KEY_BITS as usize || !is_callers(current, key) {
            return Err(Error::Invalid);
        }
        let rights = (rights as u32) << (2 * key);
        Ok(Self { key, rights, tag })
    }

    #[inline]
    pub(crate) fn keys(&self) -> u32 {
        bits_of(self.key)
    }
}

/// What a process asks for when it attaches.
#[derive(Clone, Default)]
pub struct Request {
    /// The code that reads, changes and writes PKRU, and can start again from its first byte.
    pub restart: Range<u64>,
    /// The keys that were set before a `fork`.
    pub keys: u32,
    /// Their rights.
    pub rights: u32,
}

/// An attached process. It is changed under the process's lock, and read without it.
pub struct Process {
    /// Counts changes. It starts at random, so that the stamp of a signal frame from before
    /// attaching, which is whatever lay on the stack, is not taken for a recent one.
    sequence: AtomicU64,
    changed_at: [AtomicU64; KEYS],
    keys: AtomicU32,
    rights: AtomicU32,
    restart: Range<u64>,
}

impl Process {
    /// Checks a request to attach.
    pub fn new(current: &impl Current, request: Request, random: u64) -> Result<Self, Error> {
        let keys_are_callers = (0..KEYS).all(|key| match request.keys & bits_of(key) {
            0 => true,
            bits => bits == bits_of(key) && is_callers(current, key),
        });
        if !keys_are_callers || request.restart.start > request.restart.end {
            return Err(Error::Invalid);
        }
        // With the top bit clear, the count never wraps.
        let sequence = random >> 1;
        Ok(Self {
            sequence: AtomicU64::new(sequence),
            changed_at: core::array::from_fn(|_| AtomicU64::new(sequence)),
            keys: AtomicU32::new(request.keys),
            rights: AtomicU32::new(request.rights),
            restart: request.restart,
        })
    }

    /// The keys that have ever been set.
    #[inline]
    pub(crate) fn keys(&self) -> u32 {
        self.keys.load(Acquire)
    }

    #[inline]
    pub(crate) fn sequence(&self) -> u64 {
        self.sequence.load(Acquire)
    }

    /// Records `change`. It counts in `sequence` only once `tell_threads` has returned, so a
    /// thread that has seen a sequence number has been told of every change up to it.
    #[inline]
    pub(crate) fn commit(&self, change: &Change, tags: &Tags, tell_threads: impl FnOnce()) {
        let sequence = self.sequence.load(Relaxed).wrapping_add(1);
        let others = self.rights.load(Relaxed) & !change.keys();
        self.rights.store(others | change.rights, Release);
        self.keys.store(self.keys() | change.keys(), Release);
        self.changed_at[change.key].store(sequence, Release);
        tags[change.key].store(change.tag, Release);

        tell_threads();
        self.sequence.store(sequence, Release);
    }

    /// `sequence` comes from user memory; an impossible one has missed everything.
    #[inline]
    pub(crate) fn changed_since(&self, sequence: u64) -> u32 {
        if sequence > self.sequence() {
            return self.keys();
        }
        let changed = (0..KEYS).filter(|&key| self.changed_at[key].load(Acquire) > sequence);
        changed.fold(0, |keys, key| keys | bits_of(key)) & self.keys()
    }

    /// Gives the current thread the process's rights to `keys`.
    #[inline]
    pub(crate) fn apply(&self, current: &impl Current, keys: u32) {
        current.update_pkru(keys, self.rights.load(Acquire));
    }

    /// A thread that has read PKRU must read it again, or its write would undo our change.
    #[inline]
    pub(crate) fn restart(&self, ip: u64) -> u64 {
        if self.restart.contains(&ip) {
            self.restart.start
        } else {
            ip
        }
    }
}
