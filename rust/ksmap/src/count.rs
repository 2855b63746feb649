// SPDX-License-Identifier: GPL-2.0

//! The reference count of credentials and of group lists.
//!
//! A reference is *held* if it is a task's to its credentials, or that of credentials to their
//! groups. Only this layer can drop such a one, so a reference that is dropped twice cannot free
//! what a task runs on. One word has the references, how many of them are held, and whether any
//! ever was.

use crate::buddy::{BLOCK_BYTES, MAX_BLOCKS};
use ironheap_base::{Cell, Store, WritesAnywhere};

/// Below the sign bit, as C takes the word for a positive number.
const SEALED: usize = 1 << 62;

/// A change that no correct caller makes. The count is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Miscount;

/// The count. It is zero before [`Count::start`] and after the last [`Count::put`].
///
/// The default leaves the most bits to references, of which each open file has one. Tasks, which
/// hold two each, are fewer than 2^22.
#[repr(transparent)]
pub struct Count<S, const HELD_BITS: u32 = 24>(Cell<usize, S>);

/// The count of a group list. Each `struct cred` that points to it holds a reference, so it
/// can count more of those than fit in protected memory.
pub type GroupCount<S> = Count<S, GROUP_HELD_BITS>;

const GROUP_HELD_BITS: u32 = 29;
/// `struct cred` is aligned to a cache line.
const _: () = assert!(MAX_BLOCKS * BLOCK_BYTES / 64 < 1 << GROUP_HELD_BITS);

impl<S: WritesAnywhere, const HELD_BITS: u32> Default for Count<S, HELD_BITS> {
    fn default() -> Self {
        Self(Cell::new(0))
    }
}

impl<S: Store, const HELD_BITS: u32> Count<S, HELD_BITS> {
    const ONE_HELD: usize = SEALED >> HELD_BITS;
    const REFERENCES: usize = Self::ONE_HELD - 1;

    #[inline(always)]
    const fn references(word: usize) -> usize {
        word & Self::REFERENCES
    }

    #[inline(always)]
    const fn held(word: usize) -> usize {
        (word & !SEALED) / Self::ONE_HELD
    }

    /// Returns the new word.
    #[inline(always)]
    fn change(&self, change: impl Fn(usize) -> Option<usize>) -> Result<usize, Miscount> {
        loop {
            let old = self.0.get();
            let new = change(old).ok_or(Miscount)?;
            if self.0.compare_and_swap(old, new) {
                return Ok(new);
            }
        }
    }

    /// Takes the first reference.
    pub fn start(&self) -> Result<(), Miscount> {
        self.change(|word| (word == 0).then_some(1)).map(drop)
    }

    /// Whether there is no reference.
    pub fn is_dead(&self) -> bool {
        self.0.get() == 0
    }

    /// Whether a task has had the credentials, which must not change from then on.
    pub fn is_sealed(&self) -> bool {
        self.0.get() & SEALED != 0
    }

    /// Takes `count` more references, unless there is none.
    #[inline(always)]
    pub fn get(&self, count: u32) -> Result<(), Miscount> {
        let count = count as usize;
        let fits = |word| word != 0 && Self::references(word) <= Self::REFERENCES - count;
        self.change(|word| fits(word).then(|| word.wrapping_add(count)))
            .map(drop)
    }

    /// Drops `count` references that are not held, and says whether they were the last.
    #[inline(always)]
    pub fn put(&self, count: u32) -> Result<bool, Miscount> {
        let new =
            self.change(
                |word| match Self::references(word).checked_sub(count as usize)? {
                    left if left < Self::held(word) || word == 0 => None,
                    0 => Some(0),
                    _ => Some(word.wrapping_sub(count as usize)),
                },
            )?;
        Ok(new == 0)
    }

    /// Marks `count` references as held, and seals the credentials.
    pub fn hold(&self, count: u32) -> Result<(), Miscount> {
        self.change(|word| Self::with_held(word, count)).map(drop)
    }

    /// [`Count::hold`] for credentials that no task has had: another's cannot be passed for new.
    pub fn hold_unsealed(&self, count: u32) -> Result<(), Miscount> {
        self.change(|word| Self::with_held(word, count).filter(|_| word & SEALED == 0))
            .map(drop)
    }

    /// Makes one held reference an ordinary one.
    pub fn unhold(&self) -> Result<(), Miscount> {
        self.change(|word| (Self::held(word) != 0).then(|| word - Self::ONE_HELD))
            .map(drop)
    }

    fn with_held(word: usize, count: u32) -> Option<usize> {
        let total = Self::held(word) + count as usize;
        (word != 0 && total <= Self::references(word) && total < SEALED / Self::ONE_HELD)
            .then(|| (total * Self::ONE_HELD) | Self::references(word) | SEALED)
    }
}
