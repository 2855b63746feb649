// SPDX-License-Identifier: GPL-2.0

//! Which keys of a thread are out of date.

use super::process::{Change, Process};
use crate::glue::{self, ironheap_mpk_link};
use core::cell::UnsafeCell;
use core::mem::{offset_of, size_of};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, SeqCst};

/// `struct ironheap_mpk_stamp`: the saved PKRU has every change up to `generation`, except to the
/// keys in `stale`. The program can rewrite it, as it can that PKRU.
#[repr(C)]
pub(super) struct Stamp {
    generation: u64,
    stale: u64,
}

/// `struct ironheap_mpk_link`. Only C makes one.
///
/// # Invariants
///
/// `process` outlives it. Under that process's lock, `ring` leads through all its threads. While
/// `stale` is not zero, the thread's work is queued or running, or the thread is exiting.
#[repr(C)]
pub(super) struct Thread {
    ring: UnsafeCell<[*const Thread; 2]>,
    process: *const Process,
    stale: AtomicU32,
}

const _: () = assert!(size_of::<Thread>() == size_of::<ironheap_mpk_link>());
const _: () = assert!(offset_of!(Thread, ring) == 0 && offset_of!(ironheap_mpk_link, ring) == 0);
const _: () = assert!(offset_of!(Thread, process) == offset_of!(ironheap_mpk_link, process));
const _: () = assert!(offset_of!(Thread, stale) == offset_of!(ironheap_mpk_link, stale));

impl Thread {
    fn link(&self) -> *mut ironheap_mpk_link {
        (self as *const Self).cast_mut().cast()
    }

    pub(super) fn process(&self) -> &Process {
        // SAFETY: By the type's invariants.
        unsafe { &*self.process }
    }

    #[inline]
    pub(super) fn mark_stale(&self, keys: u32) {
        if keys != 0 && self.stale.fetch_or(keys, SeqCst) == 0 {
            // SAFETY: No key was stale, so the work is not queued.
            unsafe { glue::ironheap_mpk_queue_work(self.link()) };
        }
    }

    /// Once this returns, no thread of the process can use the key's former rights.
    ///
    /// # Safety
    ///
    /// This is the current thread, and it holds the process's lock.
    #[inline]
    pub(super) unsafe fn broadcast(&self, change: &Change) {
        // SAFETY: We hold the lock, under which the ring is whole and its threads live.
        let next = |thread: &Self| unsafe { &*(*thread.ring.get())[0] };
        let mut some_run = false;
        self.process().commit(change, || {
            let mut sibling = next(self);
            while !core::ptr::eq(sibling, self) {
                sibling.mark_stale(change.keys());
                // SAFETY: We hold the lock.
                some_run |= unsafe { glue::ironheap_mpk_mark_if_running(sibling.link()) };
                sibling = next(sibling);
            }
        });
        self.process().apply(change.keys());
        if some_run {
            // SAFETY: We hold the lock.
            unsafe { glue::ironheap_mpk_interrupt_marked(self.link()) };
        }
    }

    /// The keys stay stale: this may have interrupted the kernel between its own read and write of
    /// PKRU, or the program between the same.
    pub(super) fn refresh(&self) {
        let stale = self.stale.load(Acquire);
        if stale != 0 {
            self.process().apply(stale);
        }
    }

    pub(super) fn resume(&self, ip: u64) -> u64 {
        self.process().apply(self.stale.swap(0, SeqCst));
        self.process().restart(ip)
    }

    pub(super) fn stamp(&self) -> Stamp {
        // In this order: see `Process::commit`.
        let generation = self.process().generation();
        let stale = self.stale.load(Acquire).into();
        Stamp { generation, stale }
    }

    pub(super) fn catch_up(&self, stamp: &Stamp) {
        let process = self.process();
        let missed = process.changed_since(stamp.generation);
        self.mark_stale(missed | (stamp.stale as u32 & process.keys()));
    }
}
