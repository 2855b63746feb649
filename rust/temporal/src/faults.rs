// SPDX-License-Identifier: GPL-2.0

//! What an access to the windows, or a free there, has done wrong.

use crate::history::Epitaph;
use crate::raw::ram::Ram;
use crate::state::Temporal;
use crate::windows::Alias;
use core::ffi::CStr;
use ironheap_base::{Address, Mistake, Violation};

/// An access to a freed object that has faulted.
pub fn use_after_free(is_write: bool) -> Mistake {
    let reason = match is_write {
        true => "a write after free",
        false => "a read after free",
    };
    Mistake::BlockedAccess { reason }
}

impl<M: Ram, T> Temporal<M, T> {
    /// What a closed `address` was in. It takes long, but can be called in any context.
    pub fn epitaph(&self, address: Address) -> Option<Epitaph> {
        let find = || self.histories.find(self.windows, address);
        (self.windows.is_closed(address)).then(|| find().unwrap_or_default())
    }

    /// Where a debugger finds the epitaphs.
    pub fn facts(&self) -> [(&'static CStr, usize); 3] {
        self.histories.facts()
    }

    /// Explains a fault, unless it is outside the windows or a slab is mapped there.
    pub fn explain_fault(&self, address: Address, is_write: bool) -> Option<Violation> {
        let between = |reason| Mistake::BlockedAccess { reason };
        let mistake = match (self.windows.alias(address)?, is_write) {
            (Alias::Closed, _) => use_after_free(is_write),
            (Alias::Clean, false) => between("a read between slabs"),
            (Alias::Clean, true) => between("a write between slabs"),
            (Alias::Live, _) => return None,
        };
        Some(Violation {
            mistake,
            address,
            cache: self.epitaph(address).and_then(|epitaph| epitaph.cache),
        })
    }

    /// Explains a refused free, if the slab that had `address` has been closed.
    pub fn explain_stale_free(&self, address: Address) -> Option<Violation> {
        Some(Violation {
            mistake: Mistake::DoubleFree,
            address,
            cache: self.epitaph(address)?.cache,
        })
    }
}
