// SPDX-License-Identifier: MIT OR Apache-2.0

//! What the page tables say of a group's pages.

use crate::backend::Backend;
use crate::error::Result;
use crate::metadata::Locked;
use crate::pkru::Key;
use crate::protection::{Protection, State};
use crate::sys::Pages;

#[derive(Clone, Copy)]
pub(crate) struct PageProtection {
    protection: Protection,
    key: Option<Key>,
}

impl PageProtection {
    /// For a group that has `key` to itself.
    pub(crate) fn own(key: Key, state: State) -> Self {
        let (protection, key) = (state.ceiling(), Some(key));
        Self { protection, key }
    }

    /// For a group that has no key of its own.
    pub(crate) fn shared(locked: &Locked, state: State) -> Self {
        let key = match locked.backend {
            Backend::Mprotect => None,
            _ if state.is_execute_only() => {
                Some(locked.live.execute_only_key().expect("it was reserved"))
            }
            _ => Some(Key::DEFAULT),
        };
        let protection = state.protection();
        Self { protection, key }
    }

    /// Gives `new` to all of `pages`, which have this protection, or to none.
    ///
    /// After `mlock` or `madvise` a group can be several mappings, and Linux keeps what it has
    /// changed when it fails on a later one. Those pages would open with their key's next group.
    #[inline(always)]
    pub(crate) fn replace(self, pages: Pages, new: Self) -> Result<()> {
        // Whatever stopped the change can stop its undoing only at the same place.
        (pages.protect(new.protection.prot(), new.key))
            .inspect_err(|_| _ = pages.protect(self.protection.prot(), self.key))
    }
}
