// SPDX-License-Identifier: GPL-2.0

//! Which threads have records. One is made when its process attaches or its thread is created, and
//! goes when its task is released or calls `execve`. The records together own the process.
//!
//! Each of those events has a trait, with what the kernel does for it.

use crate::error::Error;
use crate::thread::{self, Record};

/// Records that belong to no thread yet. Those that are left over are freed on drop.
pub trait Spares {
    /// Allocates one more, and says whether it could. It may sleep.
    fn try_add(&mut self) -> bool;

    /// Allocates one more, however long that takes.
    fn add(&mut self);
}

/// Permission to give records to some tasks.
///
/// # Invariants
///
/// None of the tasks has a record, and there is a spare for each. The lock that `guard` stands for
/// has been held since both were found to be so.
pub struct Enrolment<'a, G, S> {
    guard: &'a G,
    spares: &'a mut S,
}

impl<'a, G, S> Enrolment<'a, G, S> {
    /// The lock's guard, and the spares.
    pub fn into_parts(self) -> (&'a G, &'a mut S) {
        (self.guard, self.spares)
    }
}

/// The current thread, which asks to attach its process.
pub trait Attach {
    /// A process that has no threads yet. It is freed on drop.
    type NewProcess;
    /// Records that belong to no thread yet.
    type Spares: Spares;
    /// Holds the attach lock, which admits one request of the whole system at a time.
    type AttachGuard;
    /// Holds the task list's lock: no thread is listed or unlisted.
    type TaskListGuard;

    /// Has the kernel call the helper at each fork, release, task switch and signal from now on.
    fn enable_hooks(&self);

    /// An empty set of spares.
    fn spares(&self) -> Self::Spares;

    /// How many threads the caller's process has listed.
    fn thread_count(&self) -> usize;

    /// Takes the attach lock. It may sleep.
    fn lock_attach(&self) -> Self::AttachGuard;

    /// Whether any task that uses the caller's address space has a record.
    fn mm_has_record(&self, attaching: &Self::AttachGuard) -> bool;

    /// Takes the task list's lock.
    fn lock_task_list(&self, attaching: &Self::AttachGuard) -> Self::TaskListGuard;

    /// Gives each listed thread of the caller's process a record, under the lock of `process`.
    fn enrol_threads(
        &self,
        process: Self::NewProcess,
        enrolment: Enrolment<'_, Self::TaskListGuard, Self::Spares>,
    );
}

/// `IRONHEAP_MPK_ATTACH`. On success the threads own `process`.
///
/// A thread that is listed later was made by one that is enrolled here, so [`forked`] takes it.
pub fn attach<K: Attach>(kernel: &K, process: K::NewProcess) -> Result<(), Error> {
    kernel.enable_hooks();
    let mut spares = kernel.spares();
    let mut count = 0usize;
    loop {
        if count >= kernel.thread_count() {
            let attaching = kernel.lock_attach();
            // It is the address space that counts. A task that shares it but is not a thread
            // would get a process of its own, whose changes reach nobody.
            if kernel.mm_has_record(&attaching) {
                return Err(Error::AlreadyAttached);
            }
            let guard = &kernel.lock_task_list(&attaching);
            // Nothing can be allocated under that lock, so with new threads we try again.
            if count >= kernel.thread_count() {
                let spares = &mut spares;
                // INVARIANT: The caller would have a record if any of its threads had one.
                kernel.enrol_threads(process, Enrolment { guard, spares });
                return Ok(());
            }
        }
        if !spares.try_add() {
            return Err(Error::OutOfMemory);
        }
        count += 1;
    }
}

/// The current thread, and a task that it has created. The child is listed but has not yet run,
/// and its creation cannot fail any more.
pub trait Fork {
    /// The kernel's record of a thread.
    type Record: Record;
    /// Records that belong to no thread yet.
    type Spares: Spares;
    /// Holds the lock of the creator's process.
    type Guard<'a>
    where
        Self: 'a;

    /// The current thread's record.
    fn creator(&self) -> Option<&Self::Record>;

    /// Whether the child is a thread of the same process.
    fn child_is_thread(&self) -> bool;

    /// An empty set of spares.
    fn spares(&self) -> Self::Spares;

    /// Takes the lock of the creator's process.
    fn lock_process<'a>(&'a self, creator: &'a Self::Record) -> Self::Guard<'a>;

    /// The child's record.
    fn child(&self, guard: &Self::Guard<'_>) -> Option<&Self::Record>;

    /// Gives the child a record in the creator's process.
    fn enrol_child(&self, enrolment: Enrolment<'_, Self::Guard<'_>, Self::Spares>)
        -> &Self::Record;
}

/// Gives a new thread of an attached process its record, and that process's rights in place of
/// its creator's. A new process starts out unattached.
pub fn forked<K: Fork>(kernel: &K) {
    let Some(creator) = kernel.creator().filter(|_| kernel.child_is_thread()) else {
        return;
    };
    let spares = &mut kernel.spares();
    spares.add();

    let guard = &kernel.lock_process(creator);
    // The process may have attached since the child was listed.
    let child = match kernel.child(guard) {
        Some(child) => child,
        // INVARIANT: `attach` enrols all its threads under this lock, and has enrolled the creator.
        None => kernel.enrol_child(Enrolment { guard, spares }),
    };
    thread::reset(child);
}

/// The record of a task that is being released, or of the only thread in `execve`.
pub trait Detach: Sized {
    /// The record, with its process's lock held.
    type Locked;
    /// The record, once no other thread can find it.
    type Removed;

    /// Takes the process's lock.
    fn lock_process(self) -> Self::Locked;

    /// Whether the process has no other record.
    fn is_only_record(locked: &Self::Locked) -> bool;

    /// Takes the record out of its process and out of the table, and unlocks.
    fn remove(locked: Self::Locked) -> Self::Removed;

    /// Whether the task has exited, rather than called `execve`.
    fn has_exited(removed: &Self::Removed) -> bool;

    /// Takes back the record's task work, if that is queued.
    fn cancel_work(removed: &Self::Removed);

    /// Frees the record, and its process too if it was the last.
    fn free(unused: Unused<Self::Removed>);
}

/// A record that can be freed.
///
/// # Invariants
///
/// Its task work is not queued. `last` holds for exactly one record of a process, the one that was
/// removed after all others.
pub struct Unused<R> {
    record: R,
    last: bool,
}

impl<R> Unused<R> {
    /// The record, and whether its process goes with it.
    pub fn into_parts(self) -> (R, bool) {
        (self.record, self.last)
    }
}

/// Frees a record. The last one of a process takes the process with it.
pub fn detach<K: Detach>(leaving: K) {
    let locked = leaving.lock_process();
    let last = K::is_only_record(&locked);
    let record = K::remove(locked);
    // A task that exits has run its work, and takes no more.
    if !K::has_exited(&record) {
        K::cancel_work(&record);
    }
    // INVARIANT: Only a thread with a record adds another, so none comes after the last.
    K::free(Unused { record, last });
}
