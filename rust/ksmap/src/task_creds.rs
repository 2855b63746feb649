// SPDX-License-Identifier: GPL-2.0

//! Which credentials are a task's. The task's own pointers are only copies of this.

use core::sync::atomic::{AtomicUsize, Ordering};
use ironheap_base::{Address, Cell, Store, WritesAnywhere};

/// Which of a task's two pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Role {
    /// What it acts with.
    Subjective,
    /// What others' actions on it are judged by.
    Objective,
}

/// What a look at a task's pointer found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checked {
    /// The task's credentials.
    pub trusted: Address,
    /// What its pointer held, if that was something else. It has been put right.
    pub forged: Option<Address>,
}

/// One task's credentials. Only that task changes them, but anyone may read them, from any context.
#[repr(C)]
pub struct TaskCreds<S> {
    task: Cell<usize, S>,
    creds: [Cell<usize, S>; 2],
    /// Odd while the task's pointers and `creds` may differ.
    changes: Cell<usize, S>,
}

impl<S: WritesAnywhere> Default for TaskCreds<S> {
    fn default() -> Self {
        Self {
            task: Cell::new(0),
            creds: [Cell::new(0), Cell::new(0)],
            changes: Cell::new(0),
        }
    }
}

impl<S: Store> TaskCreds<S> {
    /// Makes it `task`'s, with `cred` in both roles. It was no task's.
    pub fn assign(&self, task: Address, cred: Address) {
        self.creds.iter().for_each(|role| role.set(cred.0));
        self.changes.set(0);
        self.task.publish(task.0);
    }

    /// Whether it is `task`'s.
    #[inline(always)]
    pub fn is_of(&self, task: Address) -> bool {
        self.task.get() == task.0
    }

    /// The task's credentials.
    #[inline(always)]
    pub fn get(&self, role: Role) -> Address {
        Address(self.creds[role as usize].acquire())
    }

    /// Makes it no task's.
    pub fn clear(&self) {
        self.task.set(0);
        self.creds.iter().for_each(|cred| cred.set(0));
    }

    /// Gives the task `new`, here and in its `pointer`, and returns what it had.
    pub fn replace(&self, role: Role, pointer: &AtomicUsize, new: Address) -> Address {
        let (old, changes) = (self.get(role), self.changes.get());
        self.changes.set(changes.wrapping_add(1));
        self.creds[role as usize].publish(new.0);
        pointer.store(new.0, Ordering::Release);
        self.changes.publish(changes.wrapping_add(2));
        old
    }

    /// Compares the task's `pointer` with this. It never waits, as it may have interrupted
    /// [`TaskCreds::replace`].
    pub fn check(&self, role: Role, pointer: &AtomicUsize) -> Checked {
        let changes = self.changes.acquire();
        let found = pointer.load(Ordering::Acquire);
        let trusted = self.get(role);
        let is_forged = found != trusted.0 && changes % 2 == 0 && changes == self.changes.get();
        // Of those who find it at once, one reports it. It also fails if the task has moved on.
        let repair =
            || pointer.compare_exchange(found, trusted.0, Ordering::AcqRel, Ordering::Relaxed);
        Checked {
            trusted,
            forged: (is_forged && repair().is_ok()).then_some(Address(found)),
        }
    }
}
