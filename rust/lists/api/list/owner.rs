// SPDX-License-Identifier: GPL-2.0

//! What a list can hold.

use super::raw::Link;
use core::ptr::NonNull;

/// What owns a link to a `T` while that is on no list: an [`Entry`](super::Entry) or a
/// [`Member`](super::Member).
pub trait Owner<T>: Linked<T> {}

/// The mechanism of an [`Owner`]. It cannot be named outside this module.
#[allow(unreachable_pub)]
pub trait Linked<T>: Sized {
    /// Gives up the link, which has a reusable reservation, for a list to own.
    fn into_link(self) -> NonNull<Link>;

    /// Takes the link back.
    ///
    /// # Safety
    ///
    /// `link` is from [`Linked::into_link`] of this type, is on no list, and has no other owner.
    unsafe fn from_link(link: NonNull<Link>) -> Self;

    /// The value that has the link.
    ///
    /// # Safety
    ///
    /// `link` is from this type, and still has an owner.
    unsafe fn value_at(link: NonNull<Link>) -> *mut T;
}
