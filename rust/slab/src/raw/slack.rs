// SPDX-License-Identifier: GPL-2.0

//! The bytes between the end of an object and the end of its slot: a canary, and then zeros.

use super::slot::SlotRef;
use super::types::{Platform, Slot};
use crate::state::{MapEntry, SlotState};
use core::marker::PhantomData;
use core::mem::size_of;
use core::ops::Range;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
use ironheap_base::{Address, Damage, Mistake, Violation, PAGE_SIZE};

const WORD: usize = size_of::<u64>();

/// Only a large object has more. A free would read up to 2 MiB with its task pinned.
const MOST_CHECKED: usize = PAGE_SIZE;

/// From so many zeros on, the platform's check is worth its call.
const MANY_ZEROS: usize = 16 * WORD;

/// The slack of one object.
///
/// # Invariants
///
/// `size` is below `end`, which is a multiple of a word. During `'a`, the `end` bytes from `object`
/// are mapped and are aligned to a word.
pub(crate) struct Slack<'a, P> {
    object: Address,
    size: usize,
    end: usize,
    slab: PhantomData<&'a P>,
}

impl<P: Platform> Slack<'_, P> {
    /// There is none if `range` is empty.
    ///
    /// # Safety
    ///
    /// `range` ends with the slot at `object`, which stays mapped while the result is used.
    #[inline(always)]
    unsafe fn new(object: Address, range: Range<usize>) -> Option<Self> {
        (!range.is_empty()).then(|| Self {
            object,
            size: range.start,
            end: (range.end).min(range.start.wrapping_add(MOST_CHECKED) & !(WORD - 1)),
            slab: PhantomData,
        })
    }

    #[inline(always)]
    fn at(&self, offset: usize) -> *mut u8 {
        P::object_bytes(self.object.plus(offset))
    }

    /// # Safety
    ///
    /// The word ends at `end` or before.
    #[inline(always)]
    unsafe fn word(&self, offset: usize) -> u64 {
        // SAFETY: Those bytes are mapped.
        u64::from_le(unsafe { self.at(offset).cast::<u64>().read_unaligned() })
    }

    /// The last `count` bytes, of which there are from 1 to 7.
    #[inline(always)]
    fn last_bytes(&self, count: usize) -> u64 {
        // SAFETY: `end` is a word or more.
        let last = unsafe { self.word(self.end.wrapping_sub(WORD)) };
        last.wrapping_shr(WORD.wrapping_sub(count).wrapping_mul(8) as u32)
    }

    /// The canary's bytes, as far as there is space, and their offsets.
    #[inline(always)]
    fn canary(&self) -> impl Iterator<Item = (usize, u8)> {
        (self.size..self.end).zip(P::canary(self.object).to_le_bytes())
    }

    /// # Safety
    ///
    /// Nobody else may use the slack.
    #[inline(always)]
    unsafe fn paint(&self, is_blank: bool) {
        let (mut canary, bytes) = (P::canary(self.object), self.end.wrapping_sub(self.size));
        // SAFETY: All these bytes are in the slack.
        unsafe {
            if bytes >= WORD {
                if !is_blank {
                    P::wipe(self.object.plus(self.size), bytes);
                }
                return (self.at(self.size).cast::<u64>()).write_unaligned(canary.to_le());
            }
            // Byte by byte, as those before are the object's.
            for offset in self.size..self.end {
                self.at(offset).write_volatile(canary as u8);
                canary >>= 8;
            }
        }
    }

    #[inline(always)]
    pub(crate) fn is_intact(&self) -> bool {
        let (canary, bytes) = (P::canary(self.object), self.end.wrapping_sub(self.size));
        if bytes < WORD {
            let unused_bits = WORD.wrapping_sub(bytes).wrapping_mul(8) as u32;
            return (self.last_bytes(bytes) ^ canary).wrapping_shl(unused_bits) == 0;
        }
        // SAFETY: The slack has a word.
        let mut wrong = unsafe { self.word(self.size) } ^ canary;
        let (mut next, mut left) = (self.size.wrapping_add(WORD), bytes.wrapping_sub(WORD));
        if left >= MANY_ZEROS {
            let aligned = next.wrapping_add(WORD) & !(WORD - 1);
            // SAFETY: Both parts are in the slack, and the second is aligned.
            return unsafe {
                wrong | self.word(next) == 0
                    && P::is_zero(self.object.plus(aligned), self.end.wrapping_sub(aligned))
            };
        }
        while left >= WORD {
            // SAFETY: `left` bytes follow `next`.
            wrong |= unsafe { self.word(next) };
            (next, left) = (next.wrapping_add(WORD), left - WORD);
        }
        wrong == 0 && (left == 0 || self.last_bytes(left) == 0)
    }

    /// What has been written there.
    #[cold]
    pub(crate) fn damage(&self) -> Option<Damage> {
        let expected = self
            .canary()
            .chain((self.size + WORD..self.end).zip([0].into_iter().cycle()));
        Damage::among(expected.map(|(offset, expected)| {
            // SAFETY: The byte is in the slack.
            let found = unsafe { self.at(offset).read_volatile() };
            (offset as isize, found, expected)
        }))
    }

    /// Turns the canary into zeros. A caller that has overtaken this one may be using those bytes
    /// already, so only those that still equal the canary's change.
    fn erase(&self) {
        for (offset, byte) in self.canary() {
            // SAFETY: The byte is mapped, and can be written.
            let place = unsafe { AtomicU8::from_ptr(self.at(offset)) };
            let _ = place.compare_exchange(byte, 0, Relaxed, Relaxed);
        }
    }
}

impl<'a, P: Platform> SlotRef<'a, P> {
    /// The slack of an object of `size`, if it has any.
    ///
    /// # Safety
    ///
    /// The slab stays mapped during `'a`.
    #[inline(always)]
    unsafe fn slack_after(&self, size: usize) -> Option<Slack<'a, P>> {
        // SAFETY: That is the slot, and the condition is the same.
        unsafe { Slack::new(self.address(), size..self.slab().slot_bytes()) }
    }

    /// The slack of its latest object, if that has any.
    ///
    /// # Safety
    ///
    /// The slab stays mapped during `'a`.
    #[inline(always)]
    unsafe fn slack(&self) -> Option<Slack<'a, P>> {
        // SAFETY: The condition is the same.
        unsafe { self.slack_after(self.asked_size()?) }
    }

    /// [`SlotRef::claim_live`], unless the object has written in its slack.
    #[inline(always)]
    pub(crate) fn claim_intact(&self) -> Option<Slot<P>> {
        self.unless_overflowed(self.claim_live()?)
    }

    /// The same for [`SlotRef::claim_debugged`].
    pub(crate) fn claim_intact_debugged(&self) -> Option<Slot<P>> {
        self.unless_overflowed(self.claim_debugged()?)
    }

    /// `held` is this slot. If it has overflowed, it is live again.
    #[inline(always)]
    fn unless_overflowed(&self, held: Slot<P>) -> Option<Slot<P>> {
        // SAFETY: The slot is held, and keeps its slab mapped.
        if !unsafe { self.has_overflowed() } {
            return Some(held);
        }
        held.entry.publish(MapEntry::OVERFLOWED.0);
        None
    }

    /// Says whether the slot is live and has overflowed. It then cannot be freed.
    ///
    /// # Safety
    ///
    /// If the slot is live now, its slab stays mapped during the call.
    #[inline(always)]
    pub(super) unsafe fn mark_if_overflowed(&self) -> bool {
        let has_overflowed = self.cache().has_canaries()
            && self.entry() == MapEntry::LIVE
            // SAFETY: The slot is live.
            && unsafe { self.has_overflowed() };
        if has_overflowed {
            (self.entry).compare_and_swap(MapEntry::LIVE.0, MapEntry::OVERFLOWED.0);
        }
        has_overflowed
    }

    /// # Safety
    ///
    /// The slab stays mapped during the call.
    #[inline(always)]
    unsafe fn has_overflowed(&self) -> bool {
        // SAFETY: The condition is the same.
        matches!(unsafe { self.slack() }, Some(slack) if !slack.is_intact())
    }

    /// The violation that `damage` to its slack is.
    #[cold]
    pub(crate) fn overflow(&self, damage: Damage) -> Violation {
        Violation {
            mistake: Mistake::OverwrittenCanary(damage),
            address: self.address(),
            cache: Some(self.cache().name()),
        }
    }

    /// If a free has found its canary overwritten, leaks the object and says what was there. Only
    /// the first caller hears of it.
    #[cold]
    pub(crate) fn take_overflow(&self) -> Option<Damage> {
        let is_first = (self.entry).compare_and_swap(MapEntry::OVERFLOWED.0, MapEntry::LEAKED.0);
        // SAFETY: A slab with a leaked object never ends.
        let slack = is_first.then(|| unsafe { self.slack() })?;
        // Whoever wrote there may have put the bytes back.
        Some(slack.and_then(|it| it.damage()).unwrap_or_default())
    }

    /// Gives a live object its whole slot, and says what had been written in the slack.
    ///
    /// # Safety
    ///
    /// If the slot is live, it stays so during the call.
    pub(super) unsafe fn widen(&self) -> Option<Damage> {
        // SAFETY: The live object keeps its slab.
        let slack = (self.entry().is_in_use()).then(|| unsafe { self.slack() })??;
        // Before the change of size, after which others may write there.
        let damage = (!slack.is_intact()).then(|| slack.damage()).flatten();
        (self.change_size(slack.size, self.slab().slot_bytes())).then(|| slack.erase())?;
        damage
    }

    /// Makes the bytes from `size` on the slack of a live object that has none.
    ///
    /// # Safety
    ///
    /// If the slot is live, the caller holds it and gives those bytes up.
    pub(super) unsafe fn resize(&self, size: usize) {
        if self.entry().is_in_use() && self.asked_size() == Some(self.slab().slot_bytes()) {
            // SAFETY: The live object keeps its slab, and nobody uses the bytes.
            if let Some(slack) = unsafe { self.slack_after(size) } {
                // SAFETY: As above.
                unsafe { slack.paint(false) };
                self.change_size(self.slab().slot_bytes(), size);
            }
        }
    }

    /// How much of the slot its holder has asked for, if it is live and its cache keeps that.
    #[inline(always)]
    pub(crate) fn size_if_live(&self) -> Option<usize> {
        (self.asked_size()).filter(|_| self.entry().state() == SlotState::Live)
    }
}

impl<P: Platform> Slot<P> {
    /// Zeroes its first `bytes`, which are no more than it has.
    #[inline(always)]
    pub(crate) fn clear(&self, bytes: usize) {
        // SAFETY: The slot is held, and keeps its slab mapped.
        unsafe { P::wipe(self.address, bytes) }
    }

    /// Paints the `slack`, which ends with the slot. If that `is_blank`, it holds only zeros now.
    #[inline(always)]
    pub(crate) fn guard_slack(&self, slack: Range<usize>, is_blank: bool) {
        // SAFETY: The slot is held, and keeps its slab mapped.
        unsafe {
            if let Some(slack) = Slack::<P>::new(self.address, slack) {
                slack.paint(is_blank)
            }
        }
    }
}
