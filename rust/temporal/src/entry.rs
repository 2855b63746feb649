// SPDX-License-Identifier: GPL-2.0

//! The page-table entry of one page of an alias.

use crate::labels::Label;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use ironheap_base::{Frame, PAGE_SHIFT};

/// A protection key, below 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub u8);

pub(crate) const PRESENT: u64 = 1;
const ACCESSED: u64 = 1 << 5;
const KEY_SHIFT: u32 = 59;
const KEY: u64 = 0xf << KEY_SHIFT;
// The CPU ignores bits 9 to 11 and 52 to 58, and all of an entry that is not present. A stale
// entry leaves its address bits zero, which L1TF would follow.
const STALE: u64 = 1 << 1;
const REFERENCED: u64 = 1 << 2;
const LABEL_LOW_SHIFT: u32 = 9;
const LABEL_HIGH_SHIFT: u32 = 52;
const LABEL_LOW_BITS: u32 = 3;

/// Clean if zero. A present one is live, or locked if it has a label.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry(pub(crate) u64);

impl Entry {
    pub(crate) const CLEAN: Self = Self(0);

    #[inline(always)]
    pub(crate) fn read(place: &AtomicU64) -> Self {
        Self(place.load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn write(self, place: &AtomicU64) {
        place.store(self.0, Relaxed)
    }

    #[inline(always)]
    pub(crate) fn live(frame: Frame, bits: u64, key: Key) -> Self {
        Self((frame.0 as u64) << PAGE_SHIFT | bits).with_key(key)
    }

    #[inline(always)]
    pub(crate) fn stale(label: Label) -> Self {
        Self(STALE).labelled(label)
    }

    #[inline(always)]
    pub(crate) fn labelled(self, label: Label) -> Self {
        let number = u64::from(label.number());
        let low = number & ((1 << LABEL_LOW_BITS) - 1);
        Self(self.0 | low << LABEL_LOW_SHIFT | number >> LABEL_LOW_BITS << LABEL_HIGH_SHIFT)
    }

    #[inline(always)]
    pub(crate) fn label(self) -> Option<Label> {
        let low = self.0 >> LABEL_LOW_SHIFT & ((1 << LABEL_LOW_BITS) - 1);
        Label::from_bits(low | self.0 >> LABEL_HIGH_SHIFT << LABEL_LOW_BITS)
    }

    #[inline(always)]
    pub(crate) fn with_key(self, key: Key) -> Self {
        Self(self.0 & !KEY | u64::from(key.0) << KEY_SHIFT)
    }

    /// Whether it is live or locked under `key`, even if its owner has made it not present.
    #[inline(always)]
    pub(crate) fn has_key(self, key: Key) -> bool {
        self.0 & KEY == Self::CLEAN.with_key(key).0 && self.has_frame()
    }

    /// Whether it is live or locked. The owner of a live page may have made it not present.
    #[inline(always)]
    pub(crate) fn has_frame(self) -> bool {
        self.0 & (PRESENT | ACCESSED) != 0
    }

    /// Its label, if it is stale.
    #[inline(always)]
    pub(crate) fn stale_label(self) -> Option<Label> {
        (self.0 & (STALE | PRESENT | ACCESSED) == STALE).then(|| self.label())?
    }

    /// A stale entry, for a block that the scan under way has found a pointer to.
    #[inline(always)]
    pub(crate) fn referenced(self) -> Self {
        Self(self.0 | REFERENCED)
    }

    #[inline(always)]
    pub(crate) fn is_referenced(self) -> bool {
        self.0 & REFERENCED != 0
    }
}
