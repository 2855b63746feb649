// SPDX-License-Identifier: GPL-2.0

//! The reference count of credentials and of group lists.
//!
//! One word holds the references, how many of them are tasks' bindings, and whether any task has
//! ever had the credentials. So a reference that is dropped twice cannot free what a task runs on.

use crate::{BLOCK_BYTES, MAX_BLOCKS};
use ironheap_base::{Cell, Store};

/// Below the sign bit, as C takes the word for a positive number.
const SEALED: usize = 1 << 62;

/// A change that no correct caller makes. The count is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Miscount;

/// The count. It is zero before [`Count::start`] and after the last [`Count::put`].
///
/// The default leaves the most room to references, of which each open file has one. Tasks, with
/// two bindings each, are fewer than 2^22.
#[repr(transparent)]
pub struct Count<S, const BINDING_BITS: u32 = 24>(Cell<usize, S>);

/// The count of a group list. Each `struct cred` that points to it has a binding, so there is room
/// for more of those than the domain can hold.
pub type GroupCount<S> = Count<S, GROUP_BINDING_BITS>;

const GROUP_BINDING_BITS: u32 = 29;
/// `struct cred` is aligned to a cache line.
const _: () = assert!(MAX_BLOCKS * BLOCK_BYTES / 64 < 1 << GROUP_BINDING_BITS);

impl<S: Store, const BINDING_BITS: u32> Default for Count<S, BINDING_BITS> {
    fn default() -> Self {
        Self(Cell::new(0))
    }
}

impl<S: Store, const BINDING_BITS: u32> Count<S, BINDING_BITS> {
    const ONE_BINDING: usize = SEALED >> BINDING_BITS;
    const REFERENCES: usize = Self::ONE_BINDING - 1;

    #[inline(always)]
    const fn references(word: usize) -> usize {
        word & Self::REFERENCES
    }

    #[inline(always)]
    const fn bindings(word: usize) -> usize {
        (word & !SEALED) / Self::ONE_BINDING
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

    /// Drops `count` references that are not bindings, and says whether they were the last.
    #[inline(always)]
    pub fn put(&self, count: u32) -> Result<bool, Miscount> {
        let new =
            self.change(
                |word| match Self::references(word).checked_sub(count as usize)? {
                    left if left < Self::bindings(word) || word == 0 => None,
                    0 => Some(0),
                    _ => Some(word.wrapping_sub(count as usize)),
                },
            )?;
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
        self.change(|word| (Self::bindings(word) != 0).then(|| word - Self::ONE_BINDING))
            .map(drop)
    }

    fn bound(word: usize, count: u32) -> Option<usize> {
        let total = Self::bindings(word) + count as usize;
        (word != 0 && total <= Self::references(word) && total < SEALED / Self::ONE_BINDING)
            .then(|| (total * Self::ONE_BINDING) | Self::references(word) | SEALED)
    }
}
