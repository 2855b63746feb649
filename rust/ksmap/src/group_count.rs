// SPDX-License-Identifier: GPL-2.0

//! The reference count of a group list.
//!
//! A reference is *held* if it is that of credentials. Only this layer can drop such a one, so a
//! reference that is dropped twice cannot free the groups that a task has.

use crate::block::{BLOCK_BYTES, MAX_BLOCKS};
use crate::cred_count::Miscount;
use ironheap_base::{Cell, Store, WritesAnywhere};

const ONE_HELD: usize = 1 << 32;
const OTHERS: usize = ONE_HELD - 1;

/// No more credentials fit in protected memory than can hold one list.
const _: () = assert!(MAX_BLOCKS * BLOCK_BYTES / 64 < usize::MAX / ONE_HELD);

/// Both kinds of reference in one word. It is zero before [`GroupCount::start`], and after the last
/// one has gone.
#[repr(transparent)]
pub struct GroupCount<S>(Cell<usize, S>);

impl<S: WritesAnywhere> Default for GroupCount<S> {
    fn default() -> Self {
        Self(Cell::new(0))
    }
}

impl<S: Store> GroupCount<S> {
    /// Says whether no reference is left.
    #[inline(always)]
    fn change(&self, change: impl Fn(usize) -> Option<usize>) -> Result<bool, Miscount> {
        loop {
            let old = self.0.get();
            let new = change(old).ok_or(Miscount)?;
            if self.0.compare_and_swap(old, new) {
                return Ok(new == 0);
            }
        }
    }

    /// Takes the first reference.
    pub fn start(&self) -> Result<(), Miscount> {
        self.change(|word| (word == 0).then_some(1)).map(drop)
    }

    /// Takes another, unless there is none.
    pub fn get(&self) -> Result<(), Miscount> {
        self.change(|word| (word != 0 && word & OTHERS != OTHERS).then(|| word + 1))
            .map(drop)
    }

    /// Drops one that is not held, and says whether it was the last of any kind.
    pub fn put(&self) -> Result<bool, Miscount> {
        self.change(|word| (word & OTHERS != 0).then(|| word - 1))
    }

    /// Takes a held one and so many `others`, unless there is none of any kind.
    pub fn hold(&self, others: u8) -> Result<(), Miscount> {
        let others = usize::from(others);
        let fits = |word| word != 0 && word & OTHERS <= OTHERS - others;
        self.change(|word| word.checked_add(ONE_HELD + others).filter(|_| fits(word)))
            .map(drop)
    }

    /// Undoes [`GroupCount::hold`], and says whether no reference is left.
    pub fn release(&self, others: u8) -> Result<bool, Miscount> {
        let others = usize::from(others);
        self.change(|word| {
            (word.checked_sub(ONE_HELD + others)).filter(|_| word & OTHERS >= others)
        })
    }
}
