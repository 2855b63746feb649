// SPDX-License-Identifier: GPL-2.0

//! Items that follow a value in its object, as a flexible array does in C.

use core::marker::{PhantomData, PhantomPinned};
use core::mem::{align_of, size_of};
use core::ops::Deref;
use core::pin::Pin;
use core::ptr::NonNull;

/// The field through which a structure reaches the items that follow it.
///
/// [`crate::impl_has_payload!`] names the field, [`super::CacheOptions::payload`] leaves room in
/// each object, and [`super::CacheBox::fill_payload`] puts items there. Until then it is empty.
///
/// # Examples
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::{impl_has_payload, Cache, CacheBox, CacheOptions, Payload};
///
/// #[pin_data]
/// struct Route {
///     metric: u32,
///     #[pin]
///     hops: Payload<u16>,
/// }
///
/// impl_has_payload!(Route, hops: Payload<u16>);
///
/// let routes = Cache::with_options(c_str!("doc_route"), CacheOptions::new().payload(5))?;
/// let route = Route { metric: 9, hops: Payload::new() };
/// let mut route = Pin::from(CacheBox::new(&routes, route, GFP_KERNEL)?);
/// assert!(route.hops.is_empty());
///
/// CacheBox::fill_payload(&mut route, 1..=5)?.reverse();
/// assert_eq!((route.metric, &*route.hops), (9, &[5, 4, 3, 2, 1][..]));
/// assert_eq!(route.hops.as_ptr().cast(), core::ptr::from_ref(&*route).wrapping_add(1));
///
/// assert_eq!(CacheBox::fill_payload(&mut route, 1..=6).err(), Some(E2BIG));
/// assert!(route.hops.is_empty());
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// It owns `len` items at `items`. Unless there are none, it is pinned in the object that has them.
pub struct Payload<I> {
    items: NonNull<I>,
    len: usize,
    owned: PhantomData<(I, PhantomPinned)>,
}

// SAFETY: It owns its items.
unsafe impl<I: Send> Send for Payload<I> {}
// SAFETY: A shared payload gives only `&I`.
unsafe impl<I: Sync> Sync for Payload<I> {}

impl<I> Payload<I> {
    /// One with no items.
    pub const fn new() -> Self {
        Self {
            items: NonNull::dangling(),
            len: 0,
            owned: PhantomData,
        }
    }

    pub(super) fn as_raw(&self) -> NonNull<[I]> {
        NonNull::slice_from_raw_parts(self.items, self.len)
    }

    fn clear(&mut self) {
        let items = self.as_raw();
        self.len = 0;
        // SAFETY: It owned the items, and has forgotten them.
        unsafe { items.as_ptr().drop_in_place() }
    }

    /// Replaces the items. If the new ones do not all fit, it returns false and has none.
    ///
    /// # Safety
    ///
    /// `room` is aligned, is for this payload alone, and is in the object where that is pinned.
    pub(super) unsafe fn fill(&mut self, room: NonNull<[I]>, new: impl Iterator<Item = I>) -> bool {
        self.clear();
        self.items = room.cast();
        for item in new {
            if self.len == room.len() {
                self.clear();
                return false;
            }
            // SAFETY: That place is in the room, and holds no item.
            unsafe { self.items.as_ptr().add(self.len).write(item) };
            self.len += 1;
        }
        true
    }
}

impl<I> Default for Payload<I> {
    fn default() -> Self {
        Self::new()
    }
}

impl<I> Deref for Payload<I> {
    type Target = [I];

    fn deref(&self) -> &[I] {
        // SAFETY: By the type's invariants.
        unsafe { self.as_raw().as_ref() }
    }
}

impl<I> Drop for Payload<I> {
    fn drop(&mut self) {
        self.clear();
    }
}

/// A type that has a [`Payload`] in it. [`crate::impl_has_payload!`] implements it.
///
/// # Safety
///
/// [`HasPayload::payload`] always gives the same part of `self`, which is pinned if `self` is.
pub unsafe trait HasPayload {
    /// The type of the items.
    type Item;

    /// The field that leads to the items.
    fn payload(self: Pin<&mut Self>) -> Pin<&mut Payload<Self::Item>>;

    /// The items, to be changed.
    fn items_mut(self: Pin<&mut Self>) -> &mut [Self::Item] {
        // SAFETY: The payload owns them, and is borrowed mutably. They are not pinned.
        unsafe { self.payload().as_raw().as_mut() }
    }
}

// SAFETY: It gives itself.
unsafe impl<I> HasPayload for Payload<I> {
    type Item = I;

    fn payload(self: Pin<&mut Self>) -> Pin<&mut Self> {
        self
    }
}

/// Where the items lie in an object of a `T`.
pub(super) struct ItemsOf<T>(PhantomData<T>);

impl<T: HasPayload> ItemsOf<T> {
    /// They follow the `T` at once, and so are aligned if it is aligned enough.
    pub(super) const OFFSET: usize = {
        assert!(size_of::<T::Item>() > 0, "a payload's items need a size");
        assert!(
            align_of::<T::Item>() <= align_of::<T>(),
            "a structure needs the alignment of its payload's items"
        );
        size_of::<T>()
    };
}

/// Implements [`HasPayload`] for a `#[pin_data]` structure, given the name and type of its field.
/// That must be `#[pin]`, so that the payload cannot leave its object.
#[macro_export]
macro_rules! impl_has_payload {
    ($structure:ty, $field:ident: $type:ty) => {
        // The field must be the structure's own, and not one that `DerefMut` leads to.
        const _: usize = ::core::mem::offset_of!($structure, $field);
        $crate::assert_pinned!($structure, $field, $type);

        // SAFETY: It always goes to one field, which is pinned with the structure.
        unsafe impl $crate::ironheap::HasPayload for $structure {
            type Item = <$type as $crate::ironheap::HasPayload>::Item;

            fn payload(
                self: ::core::pin::Pin<&mut Self>,
            ) -> ::core::pin::Pin<&mut $crate::ironheap::Payload<Self::Item>> {
                // SAFETY: The field is pinned with the structure.
                let field = unsafe { self.map_unchecked_mut(|this| &mut this.$field) };
                $crate::ironheap::HasPayload::payload(field)
            }
        }
    };
}
pub use impl_has_payload;
