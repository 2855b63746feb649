// SPDX-License-Identifier: GPL-2.0

//! Which credentials are a task's.
//!
//! Its own are named in protected memory, and its pointers are only copies of that. An override
//! must open no gate, so a seal beside the pointer vouches for that one.

use crate::secrets::{Secrets, Tag};
use core::sync::atomic::{compiler_fence, AtomicUsize, Ordering};
use ironheap_base::{Address, Cell, Store, WritesAnywhere};

/// The words of a task, which anyone can write.
#[derive(Clone, Copy)]
pub struct Pointers<'a> {
    /// The task.
    pub task: Address,
    /// What others' actions on it are judged by.
    pub real: &'a AtomicUsize,
    /// What it acts with.
    pub acting: &'a AtomicUsize,
    /// Says that `acting` is its own, is being changed, or is this very override.
    pub seal: &'a AtomicUsize,
    /// The tag that an override had as it began.
    pub tag: &'a AtomicUsize,
}

impl Pointers<'_> {
    /// The override that the seal vouches for, and the tag that it had.
    #[inline(always)]
    pub fn sealed_override(&self, secrets: &Secrets) -> Option<(Address, Tag)> {
        let seal = self.seal.load(Ordering::Acquire);
        let found = Address(self.acting.load(Ordering::Relaxed));
        (seal == secrets.seal(self.task, found.0))
            .then(|| (found, Tag(self.tag.load(Ordering::Relaxed))))
    }
}

/// What a look at a pointer to a task's own credentials found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checked {
    /// The task's credentials.
    pub trusted: Address,
    /// What its pointer held, if that was something else. It has been put right.
    pub forged: Option<Address>,
}

/// What a task acts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acting {
    /// Its own credentials.
    Own(Checked),
    /// An override, if that still has this tag.
    Override(Address, Tag),
    /// Nobody knows, as the seal does not fit this pointer.
    Unknown(Address),
}

/// One task's credentials. Only that task changes them, but anyone may read them, from any context.
#[repr(C)]
pub struct TaskCreds<S> {
    own: Cell<usize, S>,
    /// The task's address XOR its seal, while it acts with its own.
    at_rest: Cell<usize, S>,
    /// Odd while the task's pointers and `own` may differ.
    changes: Cell<usize, S>,
}

impl<S: WritesAnywhere> Default for TaskCreds<S> {
    fn default() -> Self {
        Self {
            own: Cell::new(0),
            at_rest: Cell::new(0),
            changes: Cell::new(0),
        }
    }
}

impl<S: Store> TaskCreds<S> {
    /// Gives a new task `cred`. `secret` is a random word.
    pub fn assign(&self, pointers: Pointers<'_>, cred: Address, secret: usize) {
        self.own.set(cred.0);
        self.at_rest.set(secret);
        pointers.real.store(cred.0, Ordering::Relaxed);
        self.rest(pointers);
    }

    /// The task's own credentials.
    #[inline(always)]
    pub fn own(&self) -> Address {
        Address(self.own.acquire())
    }

    #[inline(always)]
    fn seal_at_rest(&self, pointers: Pointers<'_>) -> usize {
        self.at_rest.get() ^ pointers.task.0
    }

    /// Gives the task `new` in both roles, and returns what it had. It has no override.
    pub fn replace(&self, pointers: Pointers<'_>, new: Address) -> Address {
        let (old, changes) = (self.own(), self.changes.get());
        self.changes.set(changes.wrapping_add(1));
        self.own.publish(new.0);
        pointers.real.store(new.0, Ordering::Release);
        pointers.acting.store(new.0, Ordering::Release);
        self.changes.publish(changes.wrapping_add(2));
        old
    }

    /// An interrupt between these stores takes the task's own credentials.
    #[inline(always)]
    fn set_acting(&self, pointers: Pointers<'_>, cred: Address, tag: Tag, seal: usize) {
        (pointers.seal).store(!self.seal_at_rest(pointers), Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        pointers.acting.store(cred.0, Ordering::Release);
        pointers.tag.store(tag.0, Ordering::Relaxed);
        pointers.seal.store(seal, Ordering::Release);
    }

    /// Has the task act with its own credentials. It writes nothing in the store.
    #[inline(always)]
    pub fn rest(&self, pointers: Pointers<'_>) {
        self.set_acting(pointers, self.own(), Tag(0), self.seal_at_rest(pointers))
    }

    /// Has the task act with `cred`, which has `tag`. It writes nothing in the store.
    #[inline(always)]
    pub fn act_with(&self, secrets: &Secrets, pointers: Pointers<'_>, cred: Address, tag: Tag) {
        match cred == self.own() {
            true => self.rest(pointers),
            false => self.set_acting(pointers, cred, tag, secrets.seal(pointers.task, cred.0)),
        }
    }

    /// What the task acts with. Only the task and its interrupts ask, until it has ended.
    #[inline(always)]
    pub fn acting(&self, secrets: &Secrets, pointers: Pointers<'_>) -> Acting {
        let seal = pointers.seal.load(Ordering::Acquire);
        if let Some((cred, tag)) = pointers.sealed_override(secrets) {
            Acting::Override(cred, tag)
        } else if seal == self.seal_at_rest(pointers) {
            Acting::Own(self.check(pointers.acting))
        } else if seal == !self.seal_at_rest(pointers) {
            let (trusted, forged) = (self.own(), None);
            Acting::Own(Checked { trusted, forged })
        } else {
            Acting::Unknown(Address(pointers.acting.load(Ordering::Relaxed)))
        }
    }

    /// Compares `pointer` with the task's own credentials. It never waits, as it may have
    /// interrupted [`TaskCreds::replace`].
    pub fn check(&self, pointer: &AtomicUsize) -> Checked {
        let changes = self.changes.acquire();
        let found = pointer.load(Ordering::Acquire);
        let trusted = self.own();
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
