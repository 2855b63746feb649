// SPDX-License-Identifier: GPL-2.0

//! Blocks on their way to an alias, and back.

use ironheap_base::{Address, Frame};

/// The frames of one block, which may be given an alias.
///
/// # Invariants
///
/// The holder owns them. They are aligned to their size.
#[derive(Clone, Copy)]
pub struct Frames {
    first: Frame,
    order: u8,
}

impl Frames {
    /// # Safety
    ///
    /// The `2^order` frames from `first` meet the type's invariants.
    #[inline(always)]
    pub unsafe fn new(first: Frame, order: u8) -> Self {
        Self { first, order }
    }

    #[inline(always)]
    pub(crate) fn into_parts(self) -> (Frame, u8) {
        (self.first, self.order)
    }
}

/// An alias that may be closed without a rotation.
///
/// # Invariants
///
/// [`crate::Windows::map`] gave it for that order, and no copy of its address remains.
pub struct UnusedAlias(Address, u8);

impl UnusedAlias {
    /// # Safety
    ///
    /// The alias meets the type's invariants.
    #[inline(always)]
    pub unsafe fn new(address: Address, order: u8) -> Self {
        Self(address, order)
    }

    #[inline(always)]
    pub(crate) fn into_parts(self) -> (Address, u8) {
        (self.0, self.1)
    }
}
