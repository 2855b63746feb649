// SPDX-License-Identifier: GPL-2.0

//! Threads and processes as C has them.

use crate::glue::{self, ironheap_mpk_link, ironheap_mpk_state};
use core::mem::{align_of, offset_of, size_of};
use core::ptr::{self, addr_of};
use ironheap_linux::abi::Mirrors;
use ironheap_mpk::thread::{LockedProcess, NewlyStale, Record, StaleKeys};
use ironheap_mpk::{Current, Process, Tags, KEYS};
use kernel::types::Opaque;

const _: () = {
    assert!(KEYS == glue::IRONHEAP_MPK_KEYS as usize);
    // `words` is as large as a `Process`, and aligned for one.
    assert!(offset_of!(ironheap_mpk_state, words) == 0);
    assert!(offset_of!(ironheap_mpk_state, tags) == size_of::<Process>());
    assert!(align_of::<ironheap_mpk_state>() == align_of::<Process>());
    // A node of the ring is the address of its link.
    assert!(offset_of!(ironheap_mpk_link, ring) == 0);
};

/// The current thread.
///
/// # Invariants
///
/// It is a thread of a user process, on a CPU with protection keys. It has an address space
/// whenever it is asked about a key, as only `prctl` does that.
pub(crate) struct UserThread(());

impl UserThread {
    /// # Safety
    ///
    /// The current thread has a record or is attaching, and the value does not outlive the call
    /// from C. Outside `prctl`, it is only used to update PKRU.
    #[inline]
    pub(crate) unsafe fn current() -> Self {
        Self(())
    }
}

impl Current for UserThread {
    #[inline]
    fn owns_key(&self, key: usize) -> bool {
        // SAFETY: It only reads the allocation map of the address space, which exists in `prctl`.
        unsafe { glue::ironheap_mpk_owns_key(key as u32) }
    }

    #[inline]
    fn update_pkru(&self, keys: u32, rights: u32) {
        // SAFETY: The CPU has PKRU, and a user thread could write any value to it by itself.
        unsafe { glue::ironheap_mpk_update_pkru(keys, rights) }
    }
}

/// A thread's record. Only C makes one.
///
/// # Invariants
///
/// It is in the ring of `process`, which holds a [`Process`], and so keeps that alive. `process`
/// never changes, `ring` only under that process's lock, and `stale` only as a [`StaleKeys`].
#[repr(transparent)]
pub(crate) struct Link(Opaque<ironheap_mpk_link>);

// SAFETY: `Link` and `Opaque` are transparent.
unsafe impl Mirrors<ironheap_mpk_link> for Link {}

impl Link {
    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut ironheap_mpk_link {
        self.0.get()
    }

    #[inline]
    pub(crate) fn state(&self) -> *mut ironheap_mpk_state {
        // SAFETY: C set the field before it published the record, and never writes it again.
        unsafe { (*self.as_ptr()).process }
    }

    /// The next thread of the process, which is this one if there is no other.
    ///
    /// # Safety
    ///
    /// The process's lock is held for as long as the result is used.
    #[inline]
    pub(crate) unsafe fn next(&self) -> &Self {
        // SAFETY: Under the lock the ring is whole, and no record leaves it.
        unsafe { &*(*self.as_ptr()).ring.next.cast() }
    }
}

impl Record for Link {
    #[inline]
    fn stale(&self) -> &StaleKeys {
        // SAFETY: A `StaleKeys` is an atomic `u32`, and C leaves the field alone once it is zeroed.
        unsafe { &*addr_of!((*self.as_ptr()).stale).cast() }
    }

    #[inline]
    fn process(&self) -> &Process {
        // SAFETY: The state begins with a `Process`, and is freed only after its last record.
        unsafe { &*self.state().cast() }
    }

    #[inline]
    fn queue_work(record: NewlyStale<'_, Self>) {
        // SAFETY: A `NewlyStale` proves that the work is not queued.
        unsafe { glue::ironheap_mpk_queue_work(record.record().as_ptr()) }
    }
}

/// The current thread's record.
///
/// # Invariants
///
/// That thread holds its process's lock.
pub(crate) struct Caller<'a>(&'a Link);

impl<'a> Caller<'a> {
    /// # Safety
    ///
    /// `link` is the current thread's, and that holds its process's lock for `'a`.
    #[inline]
    pub(crate) unsafe fn new(link: &'a Link) -> Self {
        Self(link)
    }
}

impl LockedProcess for Caller<'_> {
    type Record = Link;

    #[inline]
    fn caller(&self) -> &Link {
        self.0
    }

    #[inline]
    fn for_each_sibling(&self, mut visit: impl FnMut(&Link)) {
        let mut link = self.0;
        loop {
            // SAFETY: The lock is held while `self` is borrowed.
            link = unsafe { link.next() };
            if ptr::eq(link, self.0) {
                return;
            }
            visit(link);
        }
    }

    #[inline]
    fn tags(&self) -> &Tags {
        // SAFETY: The page is pinned until the process is freed. Any bytes in it are valid atomics.
        unsafe { &*(*self.0.state()).tags.cast() }
    }

    #[inline]
    fn mark_if_running(&self, sibling: &Link) -> bool {
        // SAFETY: We hold the lock of the only process whose records we can reach.
        unsafe { glue::ironheap_mpk_mark_if_running(sibling.as_ptr()) }
    }

    #[inline]
    fn interrupt_marked(&self) {
        // SAFETY: We hold the lock, which is taken with interrupts on.
        unsafe { glue::ironheap_mpk_interrupt_marked(self.0.as_ptr()) }
    }
}
