// SPDX-License-Identifier: GPL-2.0

//! The reference count of credentials.
//!
//! Each open file and each override changes it, so it lies in ordinary memory, in a code that a
//! stray write cannot hit. Beside it, protected memory says how many of the references tasks
//! *hold*: one each, as nfsd drops the other while it has an override. Those change only at a fork, a
//! commit or an exit, and the count may never fall below them.

use crate::secrets::{Secrets, Tag};
use core::sync::atomic::{fence, AtomicUsize, Ordering};
use ironheap_base::{Cell, Store, WritesAnywhere};

/// A change that no correct caller makes, which has been undone. Or a count that was overwritten,
/// which is now too high ever to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Miscount;

/// Each reference is a pointer in memory. A chance word decodes to less once in 2^28 times.
const LIMIT: usize = 1 << 36;

/// The word in ordinary memory: the tag, plus a secret step for each reference.
#[derive(Default)]
#[repr(transparent)]
pub struct CodedCount(pub AtomicUsize);

/// Tasks are fewer than 2^22.
const HELD: usize = (1 << 24) - 1;
const SEALED: usize = HELD + 1;
/// The rest of the word counts its changes.
const CHANGE: usize = SEALED << 1;

/// The word in protected memory. Zero is that of a draft.
#[repr(transparent)]
pub struct Holders<S>(Cell<usize, S>);

impl<S: WritesAnywhere> Default for Holders<S> {
    fn default() -> Self {
        Self(Cell::new(0))
    }
}

impl<S: Store> Holders<S> {
    /// Whether a task has acted with the credentials, which must not change from then on.
    #[inline(always)]
    pub fn is_sealed(&self) -> bool {
        self.0.get() & SEALED != 0
    }

    /// Makes them so.
    pub fn seal(&self) {
        self.0.update(|word| word | SEALED)
    }

    fn change(&self, held: impl Fn(usize) -> Option<usize>) -> Result<(), Miscount> {
        loop {
            let old = self.0.get();
            let held = held(old).filter(|&it| it <= HELD).ok_or(Miscount)?;
            let new = (old & !HELD).wrapping_add(CHANGE) | SEALED | held;
            if self.0.compare_and_swap(old, new) {
                return Ok(());
            }
        }
    }

    /// Marks a reference, which has been taken, as a new task's.
    pub fn hold(&self) -> Result<(), Miscount> {
        self.change(|word| Some((word & HELD) + 1))
    }

    /// The same for credentials that no task has had: another's cannot be passed for new.
    pub fn hold_unsealed(&self) -> Result<(), Miscount> {
        self.change(|word| (word & SEALED == 0).then_some(1))
    }

    /// Makes a task's reference an ordinary one, before it is dropped.
    pub fn unhold(&self) -> Result<(), Miscount> {
        self.change(|word| (word & HELD).checked_sub(1))
    }
}

/// All that the count of one `struct cred` is made of.
pub struct CredCount<'a, S> {
    /// The boot's.
    pub secrets: &'a Secrets,
    /// The credentials'.
    pub tag: Tag,
    /// Their word in ordinary memory.
    pub coded: &'a CodedCount,
    /// Their word in protected memory.
    pub holders: &'a Holders<S>,
}

impl<S: Store> CredCount<'_, S> {
    #[inline(always)]
    fn steps(&self, references: u32) -> usize {
        self.secrets.step.wrapping_mul(references as usize)
    }

    #[inline(always)]
    fn decode(&self, word: usize) -> usize {
        (word.wrapping_sub(self.tag.0)).wrapping_mul(self.secrets.inverse)
    }

    #[inline(always)]
    fn is_alive(&self, word: usize) -> bool {
        self.decode(word).wrapping_sub(1) < LIMIT
    }

    /// Follows a refused change of `by`, to a word that was `found`. Other holders of overwritten
    /// credentials can go on, as those are never freed.
    #[cold]
    fn refuse(&self, found: usize, by: usize) -> Miscount {
        if self.decode(found) < LIMIT {
            self.coded.0.fetch_sub(by, Ordering::Relaxed);
        } else {
            let saturated = self.secrets.step.wrapping_mul(LIMIT / 2);
            (self.coded.0).store(self.tag.0.wrapping_add(saturated), Ordering::Relaxed);
        }
        Miscount
    }

    /// Takes the first reference.
    pub fn start(&self) {
        let word = self.tag.0.wrapping_add(self.steps(1));
        self.coded.0.store(word, Ordering::Relaxed)
    }

    /// Whether the last reference has gone.
    pub fn is_dead(&self) -> bool {
        self.decode(self.coded.0.load(Ordering::Acquire)) == 0 && self.holders.0.get() & HELD == 0
    }

    /// Takes more references, for a caller that has one. It is one locked instruction.
    #[inline(always)]
    pub fn get(&self, references: u32) -> Result<(), Miscount> {
        let steps = self.steps(references);
        let before = self.coded.0.fetch_add(steps, Ordering::Relaxed);
        match self.is_alive(before) {
            true => Ok(()),
            false => Err(self.refuse(before, steps)),
        }
    }

    /// Takes one, and says so, unless the last has gone.
    pub fn get_unless_dead(&self) -> Result<bool, Miscount> {
        let more = |word| (self.is_alive(word)).then(|| word.wrapping_add(self.steps(1)));
        match (self.coded.0).fetch_update(Ordering::AcqRel, Ordering::Relaxed, more) {
            Ok(_) => Ok(true),
            Err(_) if self.is_dead() => Ok(false),
            Err(found) => Err(self.refuse(found, 0)),
        }
    }

    /// Drops references that are not held, and says whether they were the last. It is one locked
    /// instruction. It reads on after that, so the caller keeps the memory from being freed.
    #[inline(always)]
    pub fn put(&self, references: u32) -> Result<bool, Miscount> {
        let steps = self.steps(references);
        let before = self.coded.0.fetch_sub(steps, Ordering::AcqRel);
        let left = self.decode(before.wrapping_sub(steps));
        let held = self.holders.0.get() & HELD;
        if left < LIMIT && (left >= held || (left != 0 && !self.is_below_held())) {
            return Ok(left == 0);
        }
        Err(self.refuse(before, steps.wrapping_neg()))
    }

    /// Compares the two words as they were at one moment. Forks and exits change both meanwhile.
    #[cold]
    fn is_below_held(&self) -> bool {
        loop {
            let holders = self.holders.0.acquire();
            let references = self.decode(self.coded.0.load(Ordering::Relaxed));
            fence(Ordering::Acquire);
            if self.holders.0.get() == holders {
                return references < holders & HELD;
            }
        }
    }
}
