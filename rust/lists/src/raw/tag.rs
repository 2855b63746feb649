// SPDX-License-Identifier: GPL-2.0

//! Reading a tag.

use crate::reservation::Reservation;

/// The reservation that `word` stands for, if it is `address` with a tag added.
///
/// LLVM does not reduce a `match` to this, which costs each check of a head three instructions.
#[inline(always)]
pub(crate) fn reservation_in(word: usize, address: usize) -> Option<Reservation> {
    let tag = word.wrapping_sub(address);
    // SAFETY: The numbers that pass are 1, 3, 5 and 7, which are the four discriminants.
    (tag | 6 == 7).then(|| unsafe { core::mem::transmute::<usize, Reservation>(tag) })
}
