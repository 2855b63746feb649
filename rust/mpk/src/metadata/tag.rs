// SPDX-License-Identifier: MIT OR Apache-2.0

//! One word that says what a hardware key is for.

use crate::error::{Error, Result};
use crate::protection::{Rights, State};
use std::ffi::c_int;
use std::num::NonZeroU32;

/// A virtual key. Rust's groups have ids that C cannot name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Id(pub(super) NonZeroU32);

impl Id {
    const RUST: u32 = 1 << 31;

    #[inline]
    pub(crate) fn from_c(id: c_int) -> Result<Self> {
        Self::checked(id).ok_or(Error::BadId)
    }

    #[inline]
    pub(crate) fn checked(id: c_int) -> Option<Self> {
        NonZeroU32::new(u32::try_from(id).ok()? + 1).map(Self)
    }

    pub(crate) fn to_c(self) -> c_int {
        (self.get() - 1) as c_int
    }

    /// The id at a place in the endless sequence of C's or of Rust's.
    pub(crate) fn nth(place: u32, for_rust: bool) -> Self {
        let first = if for_rust { Self::RUST } else { 0 };
        Self(NonZeroU32::MIN.saturating_add(first + place % Self::RUST))
    }

    #[inline]
    pub(crate) fn get(self) -> u32 {
        self.0.get()
    }
}

/// From the bottom: the group's id or 0, its state, three flags, and a count of changes.
///
/// While a group has a key, its state is here, and that in the table may be old.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tag(pub(crate) u64);

impl Tag {
    const STATE_SHIFT: u32 = 32;
    const RIGHTS: u64 = 3 << Self::STATE_SHIFT;
    const OURS: u64 = 1 << (Self::STATE_SHIFT + State::BITS);
    const EXECUTE_ONLY: u64 = Self::OURS << 1;
    const BORROWED: u64 = Self::OURS << 2;
    const SERIAL_ONE: u64 = Self::OURS << 3;

    /// No key has it, as a key that is borrowed is ours.
    pub(crate) const NEVER: Self = Self(Self::BORROWED);

    /// The next tag of a key that has no pages.
    #[inline]
    pub(crate) fn freed(self) -> Self {
        Self(self.given_back().0 | Self::OURS | self.0 & Self::BORROWED)
    }

    /// The next tag of a key that is no longer ours.
    #[inline]
    pub(crate) fn given_back(self) -> Self {
        Self((self.0 & !(Self::SERIAL_ONE - 1)).wrapping_add(Self::SERIAL_ONE))
    }

    /// The first tag of a key that goes back to Linux as soon as no thread has it open.
    pub(crate) fn borrowed(self) -> Self {
        Self(self.freed().0 | Self::BORROWED)
    }

    #[inline]
    pub(crate) fn is_borrowed(self) -> bool {
        self.0 & Self::BORROWED != 0
    }

    /// Whether other threads have no rights to the key, and it is not borrowed. It takes one test.
    #[inline]
    pub(crate) fn is_closed_and_kept(self) -> bool {
        self.0 & (Self::RIGHTS | Self::BORROWED) == 0
    }

    #[inline]
    pub(crate) fn given_to(self, id: Id, state: State) -> Self {
        Self(self.freed().0 | state.encode() << Self::STATE_SHIFT | u64::from(id.get()))
    }

    /// The next tag of the key that all execute-only groups share.
    pub(crate) fn reserved(self) -> Self {
        Self(self.freed().0 | Self::EXECUTE_ONLY)
    }

    pub(crate) fn is_ours(self) -> bool {
        self.0 & Self::OURS != 0
    }

    pub(crate) fn is_reserved(self) -> bool {
        self.0 & Self::EXECUTE_ONLY != 0
    }

    #[inline]
    pub(crate) fn group(self) -> Option<Id> {
        NonZeroU32::new(self.0 as u32).map(Id)
    }

    #[inline]
    pub(crate) fn belongs_to(self, id: Id) -> bool {
        self.0 as u32 == id.get()
    }

    #[inline]
    pub(crate) fn state(self) -> State {
        State::decode(self.0 >> Self::STATE_SHIFT)
    }

    /// Those of every thread that has not opened the group.
    #[inline]
    pub(crate) fn rights(self) -> Rights {
        self.state().protection().rights
    }
}
