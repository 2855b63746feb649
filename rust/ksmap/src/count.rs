// SPDX-License-Identifier: GPL-2.0

//! The reference count of credentials.
//!
//! One word holds the references, how many of them are tasks' bindings, and whether any task has
//! ever had the credentials. So a reference that is dropped twice cannot free what a task runs on.

use ironheap_base::{Cell, Store};

const REFERENCES: usize = (1 << 38) - 1;
const ONE_BINDING: usize = 1 << 38;
/// Below the sign bit, as C takes the word for a positive number.
const SEALED: usize = 1 << 62;

/// A change that no correct caller makes. The count is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Miscount;

/// The count. It is zero before [`Count::start`] and after the last [`Count::put`].
#[repr(transparent)]
pub struct Count<S>(Cell<usize, S>);

#[inline(always)]
const fn references(word: usize) -> usize {
    word & REFERENCES
}

#[inline(always)]
const fn bindings(word: usize) -> usize {
    (word & !SEALED) / ONE_BINDING
}

impl<S: Store> Default for Count<S> {
    fn default() -> Self {
        Self(Cell::new(0))
    }
}

impl<S: Store> Count<S> {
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
        let fits = |word| word != 0 && references(word) <= REFERENCES - count;
        self.change(|word| fits(word).then(|| word.wrapping_add(count)))
            .map(drop)
    }

    /// Drops `count` references that are not bindings, and says whether they were the last.
    #[inline(always)]
    pub fn put(&self, count: u32) -> Result<bool, Miscount> {
        let new = self.change(|word| match references(word).checked_sub(count as usize)? {
            left if left < bindings(word) || word == 0 => None,
            0 => Some(0),
            _ => Some(word.wrapping_sub(count as usize)),
        })?;
        Ok(new == 0)
    }

    /// Turns `count` references into bindings, and seals the credentials.
    pub fn bind(&self, count: u32) -> Result<(), Miscount> {
        self.change(|word| Self::bound(word, count)).map(drop)
    }

    /// [`Count::bind`] for credentials that no task has had: another's cannot be passed for new.
    pub fn bind_unsealed(&self, count: u32) -> Result<(), Miscount> {
        self.change(|word| Self::bound(word, count).filter(|_| word & SEALED == 0))
            .map(drop)
    }

    /// Turns one binding back into a reference.
    pub fn unbind(&self) -> Result<(), Miscount> {
        self.change(|word| (bindings(word) != 0).then(|| word - ONE_BINDING))
            .map(drop)
    }

    fn bound(word: usize, count: u32) -> Option<usize> {
        let total = bindings(word) + count as usize;
        (word != 0 && total <= references(word) && total < SEALED / ONE_BINDING)
            .then(|| (total * ONE_BINDING) | references(word) | SEALED)
    }
}
