// SPDX-License-Identifier: GPL-2.0

//! Giving a box's value its payload.

use super::super::payload::{HasPayload, ItemsOf};
use super::super::CacheRef;
use super::CacheBox;
use crate::error::{code::*, Result};
use core::mem::size_of;
use core::pin::Pin;
use core::ptr::{self, NonNull};

impl<T: HasPayload, C: CacheRef<T>> CacheBox<T, C> {
    /// Replaces the items of the value's [`Payload`](super::super::Payload), and returns them.
    ///
    /// If they do not fit in the cache's objects, it fails with `E2BIG` and leaves none.
    ///
    /// # Examples
    ///
    /// Each item is dropped once:
    ///
    /// ```
    /// use core::iter::repeat;
    /// use kernel::c_str;
    /// use kernel::ironheap::{Cache, CacheBox, CacheOptions, Payload};
    /// use kernel::sync::Arc;
    ///
    /// let shared = Arc::new(7, GFP_KERNEL)?;
    /// let cache = Cache::with_options(c_str!("doc_items"), CacheOptions::new().payload(4))?;
    /// let mut items = Pin::from(CacheBox::new(&cache, Payload::new(), GFP_KERNEL)?);
    /// for count in [4, 2, 5, 3] {
    ///     let filled = CacheBox::fill_payload(&mut items, repeat(&shared).take(count).cloned());
    ///     assert_eq!(filled.map(|it| it.len()).ok(), (count <= 4).then_some(count));
    /// }
    /// drop(items);
    /// assert!(shared.into_unique_or_drop().is_some());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn fill_payload(
        this: &mut Pin<Self>,
        items: impl IntoIterator<Item = T::Item>,
    ) -> Result<&mut [T::Item]> {
        // SAFETY: `Pin` is transparent, and the value is not touched.
        let room = unsafe { &*ptr::from_ref(this).cast::<Self>() }.room();
        let payload = this.as_mut().payload();
        // SAFETY: The payload is pinned in this object, and is the only one that gets its room.
        // Filling it does not move it.
        if !unsafe { payload.get_unchecked_mut().fill(room, items.into_iter()) } {
            return Err(E2BIG);
        }
        Ok(this.as_mut().items_mut())
    }

    /// The rest of the object, after the `T`.
    fn room(&self) -> NonNull<[T::Item]> {
        let object = self.object.as_ptr();
        // SAFETY: The object is live, and so is its cache.
        let size = unsafe { bindings::kmem_cache_size(bindings::ironheap_cache_of(object.cast())) };
        let capacity = (size as usize - ItemsOf::<T>::OFFSET) / size_of::<T::Item>();
        // SAFETY: That offset is in the object or at its end, as the object fits a `T`.
        let first = unsafe { NonNull::new_unchecked(object.byte_add(ItemsOf::<T>::OFFSET)) };
        NonNull::slice_from_raw_parts(first.cast(), capacity)
    }
}
