// SPDX-License-Identifier: GPL-2.0

//! The locks, allocations and lists with which threads get and lose their records.

use crate::glue::{self, ironheap_mpk_link, ironheap_mpk_spares, ironheap_mpk_state};
use crate::record::{Link, UserThread};
use core::mem::ManuallyDrop;
use core::ptr;
use ironheap_mpk::registry::{Attach, Detach, Enrolment, Fork, Spares, Unused};
use ironheap_mpk::{Error, Process, Request};
use kernel::bindings::{self, task_struct};

/// # Invariants
///
/// It owns the records on its stack, and is used by a task that may sleep.
pub(crate) struct SpareRecords(ironheap_mpk_spares);

impl SpareRecords {
    fn new() -> Self {
        Self(ironheap_mpk_spares {
            top: ptr::null_mut(),
        })
    }
}

impl Spares for SpareRecords {
    fn try_add(&mut self) -> bool {
        // SAFETY: The stack is ours.
        unsafe { glue::ironheap_mpk_add_spare(&mut self.0, true) }
    }

    fn add(&mut self) {
        // SAFETY: The stack is ours.
        unsafe { glue::ironheap_mpk_add_spare(&mut self.0, false) };
    }
}

impl Drop for SpareRecords {
    fn drop(&mut self) {
        // SAFETY: A record leaves the stack before anything else can refer to it.
        unsafe { glue::ironheap_mpk_free_spares(&mut self.0) }
    }
}

/// # Invariants
///
/// It owns the state, which holds a [`Process`] and has no records.
pub(crate) struct NewProcess(*mut ironheap_mpk_state);

impl NewProcess {
    /// Checks the request. If it is refused, the state is freed.
    ///
    /// # Safety
    ///
    /// C has just allocated `state`, and gives it up.
    pub(crate) unsafe fn new(
        current: &UserThread,
        state: *mut ironheap_mpk_state,
        request: Request,
        random: u64,
    ) -> Result<Self, Error> {
        let new = Self(state);
        let process = Process::new(current, request, random)?;
        // SAFETY: The state is ours, and begins with space for a `Process`.
        unsafe { state.cast::<Process>().write(process) };
        Ok(new)
    }
}

impl Drop for NewProcess {
    fn drop(&mut self) {
        // SAFETY: No record has ever pointed to it.
        unsafe { glue::ironheap_mpk_discard_process(self.0) }
    }
}

/// Holds `attach_mutex`.
pub(crate) struct AttachGuard(());

impl Drop for AttachGuard {
    fn drop(&mut self) {
        // SAFETY: Only `lock_attach` makes a guard.
        unsafe { glue::ironheap_mpk_unlock_attach() }
    }
}

/// Holds `tasklist_lock` for reading.
pub(crate) struct TaskListGuard(());

impl Drop for TaskListGuard {
    fn drop(&mut self) {
        // SAFETY: Only `lock_task_list` makes a guard.
        unsafe { glue::ironheap_mpk_unlock_task_list() }
    }
}

impl Attach for UserThread {
    type NewProcess = NewProcess;
    type Spares = SpareRecords;
    type AttachGuard = AttachGuard;
    type TaskListGuard = TaskListGuard;

    fn enable_hooks(&self) {
        // SAFETY: The hooks do nothing for a task that has no record.
        unsafe { glue::ironheap_mpk_enable_hooks() }
    }

    fn spares(&self) -> SpareRecords {
        SpareRecords::new()
    }

    fn thread_count(&self) -> usize {
        // SAFETY: It only reads a count of the current task's.
        unsafe { glue::ironheap_mpk_thread_count() as usize }
    }

    fn lock_attach(&self) -> AttachGuard {
        // SAFETY: The mutex is static, and `prctl` may sleep.
        unsafe { glue::ironheap_mpk_lock_attach() };
        AttachGuard(())
    }

    fn mm_has_record(&self, _: &AttachGuard) -> bool {
        // SAFETY: It only reads the table, under RCU.
        unsafe { glue::ironheap_mpk_mm_has_record() }
    }

    fn lock_task_list(&self, _: &AttachGuard) -> TaskListGuard {
        // SAFETY: The lock is static, and the guard releases it.
        unsafe { glue::ironheap_mpk_lock_task_list() };
        TaskListGuard(())
    }

    fn enrol_threads(
        &self,
        process: NewProcess,
        enrolment: Enrolment<'_, TaskListGuard, SpareRecords>,
    ) {
        let (_, spares) = enrolment.into_parts();
        // SAFETY: The enrolment proves that the task list is locked, that no thread has a record,
        // and that there is a spare for each. The records take over the process.
        unsafe { glue::ironheap_mpk_enrol_threads(ManuallyDrop::new(process).0, &mut spares.0) }
    }
}

/// Holds the lock of the record's process.
pub(crate) struct ProcessGuard<'a>(&'a Link);

impl Drop for ProcessGuard<'_> {
    fn drop(&mut self) {
        // SAFETY: Only `lock_process` makes a guard, and the record keeps its process alive.
        unsafe { glue::ironheap_mpk_unlock_process(self.0.state()) }
    }
}

/// # Invariants
///
/// The current task has created this one, which is listed. It cannot run, nor so be released,
/// while this value lives.
pub(crate) struct Child(*mut task_struct);

impl Child {
    /// # Safety
    ///
    /// The value is dropped before `copy_process` returns `task`.
    pub(crate) unsafe fn new(task: *mut task_struct) -> Self {
        Self(task)
    }
}

impl Fork for Child {
    type Record = Link;
    type Spares = SpareRecords;
    type Guard<'a> = ProcessGuard<'a>;

    fn creator(&self) -> Option<&Link> {
        // SAFETY: A task is not released, and does not call `execve`, while it is forking.
        unsafe {
            let link = glue::ironheap_mpk_find(bindings::get_current());
            link.cast::<Link>().as_ref()
        }
    }

    fn child_is_thread(&self) -> bool {
        // SAFETY: The child is not released before it has run.
        unsafe { glue::ironheap_mpk_is_sibling(self.0) }
    }

    fn spares(&self) -> SpareRecords {
        SpareRecords::new()
    }

    fn lock_process<'a>(&'a self, creator: &'a Link) -> ProcessGuard<'a> {
        // SAFETY: The record keeps its process alive.
        unsafe { glue::ironheap_mpk_lock_process(creator.state()) };
        ProcessGuard(creator)
    }

    fn child(&self, _: &ProcessGuard<'_>) -> Option<&Link> {
        // SAFETY: The child keeps its record until it has run.
        unsafe { glue::ironheap_mpk_find(self.0).cast::<Link>().as_ref() }
    }

    fn enrol_child(&self, enrolment: Enrolment<'_, ProcessGuard<'_>, SpareRecords>) -> &Link {
        let (ProcessGuard(creator), spares) = enrolment.into_parts();
        // SAFETY: The enrolment proves that the process is locked, that the child has no record,
        // and that there is a spare. The child keeps the record until it has run.
        unsafe { &*glue::ironheap_mpk_enrol_child(self.0, creator.as_ptr(), &mut spares.0).cast() }
    }
}

/// # Invariants
///
/// It points to a record that is in its ring, and which nothing else will remove. The record's task
/// has exited or is the current one, and is not freed before the record is.
pub(crate) struct Leaving(*mut ironheap_mpk_link);

/// A [`Leaving`] that holds its process's lock.
pub(crate) struct Locked(*mut ironheap_mpk_link);

/// A [`Leaving`] that is out of its ring and of the table. Its process may be gone.
pub(crate) struct Removed(*mut ironheap_mpk_link);

impl Leaving {
    /// # Safety
    ///
    /// The caller is releasing `task`, or is `task` in `execve`, until the value is used up.
    pub(crate) unsafe fn find(task: *mut task_struct) -> Option<Self> {
        // SAFETY: Only the caller can remove this task's record.
        let link = unsafe { glue::ironheap_mpk_find(task) };
        (!link.is_null()).then_some(Self(link))
    }
}

impl Detach for Leaving {
    type Locked = Locked;
    type Removed = Removed;

    fn lock_process(self) -> Locked {
        // SAFETY: The record is in its ring, and so keeps its process alive.
        unsafe { glue::ironheap_mpk_lock_process((*self.0).process) };
        Locked(self.0)
    }

    fn is_only_record(locked: &Locked) -> bool {
        // SAFETY: The record is in its ring, whose lock we hold.
        let next = unsafe { (*locked.0.cast::<Link>()).next() };
        next.as_ptr() == locked.0
    }

    fn remove(Locked(link): Locked) -> Removed {
        // SAFETY: The record is in its ring, whose lock we hold. No other record can leave, and so
        // free the process, before we unlock.
        unsafe {
            glue::ironheap_mpk_remove(link);
            glue::ironheap_mpk_unlock_process((*link).process);
        }
        Removed(link)
    }

    fn has_exited(removed: &Removed) -> bool {
        // SAFETY: Neither the record nor its task has been freed.
        unsafe { glue::ironheap_mpk_has_exited(removed.0) }
    }

    fn cancel_work(removed: &Removed) {
        // SAFETY: Neither the record nor its task has been freed.
        unsafe { glue::ironheap_mpk_cancel_work(removed.0) }
    }

    fn free(unused: Unused<Removed>) {
        let (Removed(link), last) = unused.into_parts();
        // SAFETY: `Unused` proves that the work is not queued, and that no record is left in a
        // process that goes. Both are freed only after the table's RCU readers have finished.
        unsafe {
            let process = (*link).process;
            glue::ironheap_mpk_free_record(link);
            if last {
                glue::ironheap_mpk_free_process(process);
            }
        }
    }
}
