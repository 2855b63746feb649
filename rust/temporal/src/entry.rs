// SPDX-License-Identifier: GPL-2.0

//! Page-table entries.

use ironheap_base::{Frame, PAGE_SHIFT};

/// A protection key, below 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub u8);

impl Key {
    /// What the key register holds when only this key is closed.
    #[inline]
    pub(crate) const fn closed(self) -> u32 {
        0b11 << (2 * self.0)
    }
}

/// How the machine's page-table entries are written.
#[derive(Clone, Copy, Debug)]
pub struct EntryBits {
    /// The bits of a page's entry, but for its frame and key. They include accessed.
    pub page: u64,
    /// The same for a link to a table.
    pub link: u64,
    /// The bits of an entry that hold the frame.
    pub frame_mask: u64,
}

pub(crate) const PRESENT: u64 = 1;
pub(crate) const WRITABLE: u64 = 1 << 1;
pub(crate) const ACCESSED: u64 = 1 << 5;
pub(crate) const DIRTY: u64 = 1 << 6;
/// Above the lowest level: it maps a large page, and is no link.
pub(crate) const LARGE: u64 = 1 << 7;
/// In a link: the last harvest has cleared its accessed bit. The CPU ignores this one.
pub(crate) const WAS_ACCESSED: u64 = 1 << 11;

const KEY_SHIFT: u32 = 59;
const KEY: u64 = 0xf << KEY_SHIFT;

/// The entry of one page of an alias.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry(pub(crate) u64);

impl Entry {
    #[inline(always)]
    pub(crate) fn live(frame: Frame, bits: u64, key: Key) -> Self {
        Self((frame.0 as u64) << PAGE_SHIFT | bits).with_key(key)
    }

    #[inline(always)]
    pub(crate) fn with_key(self, key: Key) -> Self {
        Self(self.0 & !KEY | u64::from(key.0) << KEY_SHIFT)
    }

    /// Whether it is a block's and has `key`. The block's owner may have made it not present.
    #[inline(always)]
    pub(crate) fn has_key(self, key: Key) -> bool {
        self.0 & KEY == Self(0).with_key(key).0 && self.0 & ACCESSED != 0
    }
}
