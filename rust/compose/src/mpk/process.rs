// SPDX-License-Identifier: GPL-2.0

//! The rights that a process has set, and when it set them.

use crate::glue;
use core::mem::{align_of, size_of};
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};
use kernel::error::code::EINVAL;
use kernel::error::Result;

pub(super) const KEYS: usize = glue::IRONHEAP_MPK_KEYS as usize;

/// `PKEY_DISABLE_ACCESS | PKEY_DISABLE_WRITE`.
const KEY_BITS: u32 = 0b11;

/// `struct ironheap_mpk_attach`.
#[repr(C)]
pub(super) struct Attach {
    tags: u64,
    restart_start: u64,
    restart_end: u64,
    keys: u32,
    rights: u32,
}

const fn bits_of(key: usize) -> u32 {
    KEY_BITS << (2 * key)
}

/// Whether `pkey_alloc` gave the key to the caller. Key 0 is everyone's.
fn is_callers(key: usize) -> bool {
    // SAFETY: It only reads the allocation map of the task that is in `prctl`.
    (1..KEYS).contains(&key) && unsafe { glue::ironheap_mpk_owns_key(key as u32) }
}

/// New rights for one of the caller's own keys.
pub(super) struct Change {
    key: usize,
    rights: u32,
    tag: u64,
}

impl Change {
    #[inline]
    pub(super) fn new(key: u64, rights: u64, tag: u64) -> Result<Self> {
        let key = key as usize;
        if rights > KEY_BITS.into() || !is_callers(key) {
            return Err(EINVAL);
        }
        let rights = (rights as u32) << (2 * key);
        Ok(Self { key, rights, tag })
    }

    pub(super) fn keys(&self) -> u32 {
        bits_of(self.key)
    }
}

/// Changed under the process's lock, and read without it.
///
/// # Invariants
///
/// `tags` is valid.
pub(super) struct Process {
    /// Counts changes. It starts at random, so that the stamp of a signal frame from before
    /// attaching, which is whatever lay on the stack, is not taken for a recent one.
    generation: AtomicU64,
    changed_at: [AtomicU64; KEYS],
    keys: AtomicU32,
    rights: AtomicU32,
    restart: Range<u64>,
    tags: *const [AtomicU64; KEYS],
}

const _: () = assert!(size_of::<Process>() == size_of::<glue::ironheap_mpk_state>());
const _: () = assert!(align_of::<Process>() == align_of::<glue::ironheap_mpk_state>());

impl Process {
    /// # Safety
    ///
    /// `tags` must outlive the result.
    pub(super) unsafe fn new(
        request: &Attach,
        tags: *const [AtomicU64; KEYS],
        random: u64,
    ) -> Result<Self> {
        let keys_are_callers = (0..KEYS).all(|key| match request.keys & bits_of(key) {
            0 => true,
            bits => bits == bits_of(key) && is_callers(key),
        });
        if !keys_are_callers || request.restart_start > request.restart_end {
            return Err(EINVAL);
        }
        // The top bit leaves room to count.
        let generation = random >> 1;
        Ok(Self {
            generation: AtomicU64::new(generation),
            changed_at: core::array::from_fn(|_| AtomicU64::new(generation)),
            keys: AtomicU32::new(request.keys),
            rights: AtomicU32::new(request.rights),
            restart: request.restart_start..request.restart_end,
            tags,
        })
    }

    /// The keys that have ever been set.
    pub(super) fn keys(&self) -> u32 {
        self.keys.load(Acquire)
    }

    pub(super) fn generation(&self) -> u64 {
        self.generation.load(Acquire)
    }

    /// Records `change`. It counts in `generation` only once `tell_threads` has returned, so a
    /// thread that has seen a generation has been told of every change up to it.
    #[inline]
    pub(super) fn commit(&self, change: &Change, tell_threads: impl FnOnce()) {
        let generation = self.generation.load(Relaxed).wrapping_add(1);
        let others = self.rights.load(Relaxed) & !change.keys();
        self.rights.store(others | change.rights, Release);
        self.keys.store(self.keys() | change.keys(), Release);
        self.changed_at[change.key].store(generation, Release);
        // SAFETY: By the type's invariants.
        let tags = unsafe { &*self.tags };
        tags[change.key].store(change.tag, Release);

        tell_threads();
        self.generation.store(generation, Release);
    }

    /// `generation` comes from user memory; an impossible one has missed everything.
    pub(super) fn changed_since(&self, generation: u64) -> u32 {
        if generation > self.generation() {
            return self.keys();
        }
        let changed = (0..KEYS).filter(|&key| self.changed_at[key].load(Acquire) > generation);
        changed.fold(0, |keys, key| keys | bits_of(key)) & self.keys()
    }

    /// Gives the current thread the process's rights to `keys`.
    #[inline]
    pub(super) fn apply(&self, keys: u32) {
        // SAFETY: Only keys that the process allocated are ever stale, and it could write those
        // bits itself.
        unsafe { glue::ironheap_mpk_update_pkru(keys, self.rights.load(Acquire)) };
    }

    /// A thread that has read PKRU must read it again, or its write would undo our change.
    pub(super) fn restart(&self, ip: u64) -> u64 {
        if self.restart.contains(&ip) {
            self.restart.start
        } else {
            ip
        }
    }
}
