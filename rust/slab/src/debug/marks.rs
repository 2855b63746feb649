// SPDX-License-Identifier: GPL-2.0

//! The known bytes in and around an object. Nothing else in this crate touches a slab's pages.
//!
//! ```text
//! | object ... tail | zone after it | zone before the next | object ...
//! ```
//!
//! Slots start where their objects do, so the first object of a slab has no zone before it.

use super::Debugging;
use crate::platform::Platform;
use crate::slab::SlotView;
use core::ops::Range;
use core::slice;
use ironheap_base::{Damage, Mistake};

// The values that people know from SLUB's dumps.
const RED: u8 = 0xcc;
const POISON: u8 = 0x6b;
const POISON_END: u8 = 0xa5;

/// The zone before an object, and the least that there is after it.
const ZONE: isize = 8;

/// The least stride for objects of `size` with red zones.
pub(super) fn with_red_zones(size: usize) -> usize {
    size.saturating_add(2 * ZONE as usize)
}

/// One slot's marks. Each method does nothing in a cache without that kind. Those that mend say
/// where the first wrong byte was.
///
/// # Invariants
///
/// The bytes that a method names can be read and written.
pub(super) struct Marks<'a, P: Platform> {
    view: &'a SlotView<P>,
    debugging: Debugging,
    size: isize,
}

impl<'a, P: Platform> Marks<'a, P> {
    /// # Safety
    ///
    /// The slab has its pages whenever a method is called. The poison and the tail are used only
    /// while nobody has a right to those bytes.
    pub(super) unsafe fn of(view: &'a SlotView<P>) -> Self {
        Self {
            view,
            debugging: view.debugging(),
            size: view.slab.cache.usable_size() as isize,
        }
    }

    pub(super) fn paint_red_zones(&self) {
        for zone in self.red_zones() {
            self.paint(zone, RED);
        }
    }

    pub(super) fn mend_red_zones(&self) -> [Option<Mistake>; 2] {
        self.red_zones().map(|zone| self.mend_red(zone))
    }

    pub(super) fn paint_tail(&self, bytes: usize) {
        self.paint(self.tail(bytes), RED);
    }

    pub(super) fn mend_tail(&self, bytes: usize) -> Option<Mistake> {
        self.mend_red(self.tail(bytes))
    }

    /// Checks the tail, and gives it to the object's holder. They may have asked for zeros.
    pub(super) fn open_tail(&self, bytes: usize) -> Option<Mistake> {
        let damage = self.mend_tail(bytes);
        self.paint(self.tail(bytes), 0);
        damage
    }

    pub(super) fn poison(&self) {
        for (part, byte) in self.poisoned() {
            self.paint(part, byte);
        }
    }

    pub(super) fn mend_poison(&self) -> Option<Mistake> {
        let [body, end] = self.poisoned().map(|(part, byte)| self.mend(part, byte));
        body.or(end).map(Mistake::OverwrittenPoison)
    }

    fn red_zones(&self) -> [Range<isize>; 2] {
        if !self.debugging.red_zones {
            return [0..0, 0..0];
        }
        let before = if self.view.index == 0 { 0 } else { -ZONE };
        [
            before..0,
            self.size..self.view.slab.slot_bytes() as isize - ZONE,
        ]
    }

    fn tail(&self, bytes: usize) -> Range<isize> {
        self.size - bytes.min(self.size as usize) as isize..self.size
    }

    fn poisoned(&self) -> [(Range<isize>, u8); 2] {
        let end = if self.debugging.poison { self.size } else { 0 };
        let last = (end - 1).max(0);
        [(0..last, POISON), (last..end, POISON_END)]
    }

    fn mend_red(&self, part: Range<isize>) -> Option<Mistake> {
        self.mend(part, RED).map(Mistake::OverwrittenRedZone)
    }

    fn mend(&self, part: Range<isize>, byte: u8) -> Option<Damage> {
        // SAFETY: By the type's invariants.
        let bytes = unsafe { slice::from_raw_parts(self.pointer(part.start), part.len()) };
        // Without an early exit, the usual case is a loop that the compiler can unroll.
        if bytes.iter().fold(0, |wrong, found| wrong | (found ^ byte)) == 0 {
            return None;
        }
        let damage = Damage::find(bytes, part.start, byte);
        self.paint(part, byte);
        damage
    }

    fn paint(&self, part: Range<isize>, byte: u8) {
        // SAFETY: By the type's invariants.
        unsafe { self.pointer(part.start).write_bytes(byte, part.len()) }
    }

    fn pointer(&self, offset: isize) -> *mut u8 {
        P::object_bytes(self.view.address).wrapping_offset(offset)
    }
}
