// SPDX-License-Identifier: GPL-2.0

//! Which keys of a thread are out of date, and how it catches up.

use crate::error::Error;
use crate::process::{Change, Current, Process, Tags};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, SeqCst};

/// The keys to which a thread may lack the process's rights. Zero is none.
///
/// # Invariants
///
/// The thread's task work is queued only when this stops being zero. Only that work, [`resume`],
/// makes it zero again.
#[derive(Default)]
#[repr(transparent)]
pub struct StaleKeys(AtomicU32);

/// What the helper has for each thread of an attached process.
pub trait Record: Sized {
    /// The thread's stale keys.
    fn stale(&self) -> &StaleKeys;

    /// The thread's process.
    fn process(&self) -> &Process;

    /// Has the thread call [`resume`] before it next runs in user mode, unless it is exiting.
    fn queue_work(record: NewlyStale<'_, Self>);
}

/// A record that has just got its first stale key.
///
/// # Invariants
///
/// Its task work is not queued, and nobody else will queue it.
pub struct NewlyStale<'a, R>(&'a R);

impl<'a, R> NewlyStale<'a, R> {
    /// The record.
    pub fn record(self) -> &'a R {
        self.0
    }
}

/// The current thread's process, while that thread holds the process's lock.
pub trait LockedProcess {
    /// The kernel's record of a thread.
    type Record: Record;

    /// The current thread.
    fn caller(&self) -> &Self::Record;

    /// Visits the other threads.
    fn for_each_sibling(&self, visit: impl FnMut(&Self::Record));

    /// Where a change stores its tag.
    fn tags(&self) -> &Tags;

    /// Notes the thread's CPU, if it has one. If not, the thread calls [`refresh`] when it gets
    /// one, and sees the keys that were stale before this call.
    fn mark_if_running(&self, sibling: &Self::Record) -> bool;

    /// Has each CPU that was noted call [`refresh`], and waits for them.
    fn interrupt_marked(&self);
}

/// What a signal frame remembers: its saved PKRU has every change up to `sequence`, except to the
/// keys in `stale`. The program can rewrite it, as it can that PKRU.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    /// The process's count of changes.
    pub sequence: u64,
    /// The thread's stale keys.
    pub stale: u32,
}

#[inline]
fn mark_stale<R: Record>(thread: &R, keys: u32) {
    if keys != 0 && thread.stale().0.fetch_or(keys, SeqCst) == 0 {
        // INVARIANT: No key was stale, and whoever marks one next finds ours.
        R::queue_work(NewlyStale(thread));
    }
}

/// `IRONHEAP_MPK_SET_KEY`. Once this returns, no thread can use the key's former rights.
#[inline]
pub fn set_key(
    current: &impl Current,
    locked: &impl LockedProcess,
    key: usize,
    rights: usize,
    tag: u64,
) -> Result<(), Error> {
    let change = Change::new(current, key, rights, tag)?;
    let process = locked.caller().process();
    let mut some_run = false;
    process.commit(&change, locked.tags(), || {
        locked.for_each_sibling(|sibling| {
            mark_stale(sibling, change.keys());
            some_run |= locked.mark_if_running(sibling);
        });
    });
    process.apply(current, change.keys());
    if some_run {
        locked.interrupt_marked();
    }
    Ok(())
}

/// Brings the current thread's PKRU up to date, in any context.
///
/// The keys stay stale: this may have interrupted the kernel between its own read and write of
/// PKRU, or the program between the same.
#[inline]
pub fn refresh(current: &impl Current, thread: &impl Record) {
    let stale = thread.stale().0.load(Acquire);
    if stale != 0 {
        thread.process().apply(current, stale);
    }
}

/// The task work, which nothing else may call. Returns where the current thread, stopped at `ip`,
/// goes on in user mode.
#[inline]
pub fn resume(current: &impl Current, thread: &impl Record, ip: u64) -> u64 {
    let process = thread.process();
    process.apply(current, thread.stale().0.swap(0, SeqCst));
    process.restart(ip)
}

/// Gives a new thread or a signal handler the process's rights and no others.
///
/// Call it under the process's lock: another thread may have marked a key, and not yet queued the
/// work.
#[inline]
pub fn reset(thread: &impl Record) {
    mark_stale(thread, thread.process().keys());
}

/// For the signal frame in which the current thread's PKRU was just saved.
#[inline]
pub fn stamp(thread: &impl Record) -> Stamp {
    // In this order: see `Process::commit`.
    let sequence = thread.process().sequence();
    let stale = thread.stale().0.load(Acquire);
    Stamp { sequence, stale }
}

/// Redoes what the PKRU in a signal frame has missed, once that is restored. Like [`reset`], it
/// needs the process's lock.
#[inline]
pub fn catch_up(thread: &impl Record, stamp: Stamp) {
    let process = thread.process();
    let missed = process.changed_since(stamp.sequence);
    mark_stale(thread, missed | (stamp.stale & process.keys()));
}
