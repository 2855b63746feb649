// SPDX-License-Identifier: GPL-2.0

//! The page-table entry of one page of an alias.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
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
    /// The bits of a page's entry, but for its frame and key. They include accessed and dirty, so
    /// that no CPU writes to it.
    pub page: u64,
    /// The same for a link to a table.
    pub link: u64,
    /// The bits of a link that hold the frame.
    pub frame_mask: u64,
}

pub(crate) const ORIGIN_BITS: u32 = 10;
pub(crate) const ORIGINS: usize = 1 << ORIGIN_BITS;

/// Stands for the cache and the order of the block that a closed alias led to. It is not zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Origin(u16);

impl Origin {
    /// `number` is from 1 to `ORIGINS - 1`.
    #[inline(always)]
    pub(crate) fn numbered(number: usize) -> Self {
        Self(number as u16)
    }

    /// From the low bits of `bits`, unless they are zero.
    #[inline(always)]
    pub(crate) fn from_bits(bits: u64) -> Option<Self> {
        let number = bits as usize % ORIGINS;
        (number != 0).then_some(Self::numbered(number))
    }

    #[inline(always)]
    pub(crate) fn number(self) -> usize {
        usize::from(self.0) % ORIGINS
    }
}

pub(crate) const PRESENT: u64 = 1;
const ACCESSED: u64 = 1 << 5;
const KEY_SHIFT: u32 = 59;
const KEY: u64 = 0xf << KEY_SHIFT;
// The CPU ignores bits 9 to 11 and 52 to 58, and all of an entry that is not present. A stale
// entry leaves its address bits zero, which L1TF would follow.
const STALE: u64 = 1 << 1;
const REFERENCED: u64 = 1 << 2;
const ORIGIN_LOW_SHIFT: u32 = 9;
const ORIGIN_HIGH_SHIFT: u32 = 52;
const ORIGIN_LOW_BITS: u32 = 3;

/// Clean if zero. A present one is live, or locked if it has an origin.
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
    pub(crate) fn stale(origin: Origin) -> Self {
        Self(STALE).with_origin(origin)
    }

    #[inline(always)]
    pub(crate) fn with_origin(self, origin: Origin) -> Self {
        let number = origin.number() as u64;
        let low = number & ((1 << ORIGIN_LOW_BITS) - 1);
        Self(self.0 | low << ORIGIN_LOW_SHIFT | number >> ORIGIN_LOW_BITS << ORIGIN_HIGH_SHIFT)
    }

    #[inline(always)]
    pub(crate) fn origin(self) -> Option<Origin> {
        let low = self.0 >> ORIGIN_LOW_SHIFT & ((1 << ORIGIN_LOW_BITS) - 1);
        Origin::from_bits(low | self.0 >> ORIGIN_HIGH_SHIFT << ORIGIN_LOW_BITS)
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

    /// Its origin, if it is stale.
    #[inline(always)]
    pub(crate) fn stale_origin(self) -> Option<Origin> {
        (self.0 & (STALE | PRESENT | ACCESSED) == STALE).then(|| self.origin())?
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
