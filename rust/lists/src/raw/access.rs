// SPDX-License-Identifier: GPL-2.0

//! What only a caller can know: that it holds a list's lock, or is an RCU reader, or has waited for
//! a grace period. Each type stands for one such fact, and has no other invariant than the
//! conditions of its constructor.

use crate::link::Link;
use crate::raw::magazine::Magazine;
use crate::raw::platform::Platform;
use core::marker::PhantomData;

/// The head of a list that its holder has locked.
pub struct LockedHead<'a>(&'a Link);

impl<'a> LockedHead<'a> {
    /// States the fact.
    ///
    /// # Safety
    ///
    /// - While the result is used, nobody else changes the list. While it is used for a change,
    ///   nobody else reads the list either, except through an [`RcuHead`].
    /// - The head stays where it is while the list has entries, and so does each entry while it is
    ///   on the list, and while a cursor at it is used.
    #[inline(always)]
    pub unsafe fn new(head: &'a Link) -> Self {
        Self(head)
    }

    #[inline(always)]
    pub(crate) fn link(self) -> &'a Link {
        self.0
    }
}

/// An entry whose list, if it is on one, its holder has locked.
pub struct LockedEntry<'a>(&'a Link);

impl<'a> LockedEntry<'a> {
    /// States the fact.
    ///
    /// # Safety
    ///
    /// The conditions of [`LockedHead::new`] hold for that list.
    #[inline(always)]
    pub unsafe fn new(entry: &'a Link) -> Self {
        Self(entry)
    }

    #[inline(always)]
    pub(crate) fn link(&self) -> &'a Link {
        self.0
    }

    /// The head of the entry's list, if the entry's `magazine` is the first or the last.
    #[inline(always)]
    pub(crate) fn head_beside<P: Platform>(self, magazine: Magazine<P>) -> Option<LockedHead<'a>> {
        let last = [magazine.prev(), magazine]
            .into_iter()
            .find(|it| it.next().is_none())?;
        // SAFETY: With no next magazine, the word is the head's address with a tag below 8. The
        // head stays there while the entry is on its list.
        Some(LockedHead(unsafe {
            &*((last.next_word() & !7) as *const Link)
        }))
    }
}

/// Where a walk of a locked list has got to.
pub struct LockedSlot<'a, P>(usize, PhantomData<(&'a Link, P)>);

impl<P> LockedSlot<'_, P> {
    /// States the fact.
    ///
    /// # Safety
    ///
    /// `slot` is that of a cursor of `P` whose list has not changed since, and the conditions of
    /// [`LockedHead::new`] hold for that list throughout the result's lifetime.
    #[inline(always)]
    pub unsafe fn new(slot: usize) -> Self {
        Self(slot, PhantomData)
    }

    #[inline(always)]
    pub(super) fn address(self) -> usize {
        self.0
    }
}

/// The head of a list that its holder reads under RCU.
pub struct RcuHead<'a>(&'a Link);

impl<'a> RcuHead<'a> {
    /// States the fact.
    ///
    /// # Safety
    ///
    /// The caller is an RCU reader throughout `'a`, and a deleted entry stays where it is for a
    /// grace period.
    #[inline(always)]
    pub unsafe fn new(head: &'a Link) -> Self {
        Self(head)
    }

    #[inline(always)]
    pub(crate) fn link(&self) -> &'a Link {
        self.0
    }

    /// Starts at `first`, whose list ID was this head's address after the reader began.
    #[inline(always)]
    pub(crate) fn enter<P>(self, first: Magazine<P>) -> RcuMagazine<'a, P> {
        RcuMagazine(first, PhantomData)
    }
}

/// Where a walk under RCU has got to.
pub struct RcuSlot<'a, P>(usize, PhantomData<(&'a Link, P)>);

impl<'a, P: Platform> RcuSlot<'a, P> {
    /// States the fact.
    ///
    /// # Safety
    ///
    /// The conditions of [`RcuHead::new`] hold, and `slot` is that of a cursor of `P` from the same
    /// read-side section.
    #[inline(always)]
    pub unsafe fn new(slot: usize) -> Self {
        Self(slot, PhantomData)
    }

    /// Its magazine, and its index there.
    #[inline(always)]
    pub(crate) fn split(self) -> (RcuMagazine<'a, P>, usize) {
        // SAFETY: A cursor's slot is in a magazine, which is not freed while the reader runs.
        let magazine = unsafe { Magazine::around(self.0) };
        (
            RcuMagazine(magazine, PhantomData),
            Magazine::<P>::index_of(self.0),
        )
    }
}

/// # Invariants
///
/// The magazine was on a list at some time in the read-side section, which lasts throughout `'a`.
pub(crate) struct RcuMagazine<'a, P>(Magazine<P>, PhantomData<&'a Link>);

impl<'a, P: Platform> RcuMagazine<'a, P> {
    /// The entry in slot `index`, which is below `SLOTS`, and the slot's address.
    #[inline(always)]
    pub(crate) fn entry(&self, index: usize) -> Option<(&'a Link, usize)> {
        // SAFETY: A slot is zero or holds an entry that was deleted, if at all, after the reader
        // began, and that therefore outlasts it.
        let entry = unsafe { (self.0.entry(index) as *const Link).as_ref() }?;
        Some((entry, self.0.slot_address(index)))
    }

    #[inline(always)]
    pub(crate) fn next(self) -> Option<Self> {
        Some(Self(self.0.next()?, PhantomData))
    }
}

/// The right to make a platform's pool, of which its grace periods can serve only one.
pub struct OnlyPool<P>(PhantomData<P>);

impl<P> OnlyPool<P> {
    /// States the fact.
    ///
    /// # Safety
    ///
    /// No other pool uses the same machine's [`Platform::start_grace_period`].
    pub unsafe fn new() -> Self {
        Self(PhantomData)
    }
}

/// The end of a grace period.
pub struct GracePeriod(());

impl GracePeriod {
    /// States the fact.
    ///
    /// # Safety
    ///
    /// It is called once for each [`Platform::start_grace_period`], after that period, and the
    /// result goes to the pool that started it.
    #[inline(always)]
    pub unsafe fn ended() -> Self {
        Self(())
    }
}
