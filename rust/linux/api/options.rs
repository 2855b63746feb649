// SPDX-License-Identifier: GPL-2.0

//! What a cache can be asked for.

use super::payload::{HasPayload, ItemsOf};
use crate::error::{code::*, Result};
use crate::page::PAGE_SIZE;
use crate::str::CStr;
use core::marker::PhantomData;
use core::mem::{align_of, size_of};
use core::ops::Range;

const MAX_SIZE: usize = PAGE_SIZE << bindings::MAX_PAGE_ORDER;
const BOTH_ZONES: bindings::slab_flags_t = 1 << bindings::_slab_flag_bits__SLAB_CACHE_DMA
    | 1 << bindings::_slab_flag_bits__SLAB_CACHE_DMA32;

/// An object that is a `V`, or wraps one as a [`Counted`](super::Counted) does.
pub trait Holds<V> {
    /// Where the `V` begins in the object.
    const OFFSET: usize;
}

impl<V> Holds<V> for V {
    const OFFSET: usize = 0;
}

/// The flags and sizes of a cache of `T`s, as C gives them to `kmem_cache_create()`.
///
/// # Examples
///
/// ```
/// use core::mem::offset_of;
/// use kernel::c_str;
/// use kernel::ironheap::{Cache, CacheBox, CacheOptions};
///
/// #[repr(C)]
/// struct Label {
///     owner: u32,
///     text: [u8; 36],
/// }
///
/// let text = offset_of!(Label, text);
/// let options = CacheOptions::new().accounted().reclaimable().typesafe_by_rcu();
/// let options = options.align(128).usercopy(text..text + 36);
/// let labels = Cache::with_options(c_str!("doc_label"), options)?;
/// for _ in 0..4 {
///     let label = CacheBox::new(&labels, Label { owner: 1, text: [0; 36] }, GFP_KERNEL)?;
///     assert_eq!(core::ptr::from_ref(&label.owner) as usize % 128, 0);
/// }
///
/// for wrong in [options.align(48), options.usercopy(text..text + 37)] {
///     assert_eq!(Cache::with_options(c_str!("doc_wrong"), wrong).err(), Some(EINVAL));
/// }
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// `size` is at least that of a `T`.
#[must_use]
pub struct CacheOptions<T> {
    size: usize,
    align: usize,
    usercopy_start: usize,
    /// `None` for the end of the object, whatever its payload's size.
    usercopy_end: Option<usize>,
    flags: bindings::slab_flags_t,
    objects: PhantomData<fn(T) -> T>,
}

impl<T> CacheOptions<T> {
    /// No flags, no payload, and nothing that a user copy may touch.
    pub const fn new() -> Self {
        Self {
            size: size_of::<T>(),
            align: 1,
            usercopy_start: 0,
            usercopy_end: Some(0),
            flags: 0,
            objects: PhantomData,
        }
    }

    /// `SLAB_ACCOUNT`: each object is charged to the memory cgroup of the task that allocates it.
    /// Use it for objects that user space can have made without limit.
    pub const fn accounted(self) -> Self {
        #[cfg(CONFIG_MEMCG)]
        return self.flag(bindings::_slab_flag_bits__SLAB_ACCOUNT);
        #[cfg(not(CONFIG_MEMCG))]
        self
    }

    /// `SLAB_RECLAIM_ACCOUNT`: the slabs count as reclaimable, as a shrinker frees their objects.
    pub const fn reclaimable(self) -> Self {
        #[cfg(not(CONFIG_SLUB_TINY))]
        return self.flag(bindings::_slab_flag_bits__SLAB_RECLAIM_ACCOUNT);
        #[cfg(CONFIG_SLUB_TINY)]
        self
    }

    /// `SLAB_TYPESAFE_BY_RCU`: a freed object's memory stays in the cache for a grace period, but
    /// may hold the next object at once.
    ///
    /// That serves readers in C and in unsafe code. Safe ones use [`super::rcu`], and no flag.
    pub const fn typesafe_by_rcu(self) -> Self {
        self.flag(bindings::_slab_flag_bits__SLAB_TYPESAFE_BY_RCU)
    }

    /// `SLAB_HWCACHE_ALIGN`: objects are aligned to a cache line, or small ones to a part of one.
    pub const fn cache_line_aligned(self) -> Self {
        self.flag(bindings::_slab_flag_bits__SLAB_HWCACHE_ALIGN)
    }

    /// `SLAB_CACHE_DMA`: objects lie in `ZONE_DMA`, the first 16 MiB.
    ///
    /// # Examples
    ///
    /// A cache has one zone:
    ///
    /// ```
    /// use kernel::c_str;
    /// use kernel::ironheap::{Cache, CacheBox, CacheOptions};
    ///
    /// for options in [CacheOptions::new().dma(), CacheOptions::new().dma32()] {
    ///     let cache = Cache::<u64>::with_options(c_str!("doc_dma"), options)?;
    ///     assert_eq!(*CacheBox::new(&cache, 7, GFP_KERNEL)?, 7);
    /// }
    /// let both = CacheOptions::<u64>::new().dma().dma32();
    /// assert_eq!(Cache::with_options(c_str!("doc_zones"), both).err(), Some(EINVAL));
    /// # Ok::<(), Error>(())
    /// ```
    pub const fn dma(self) -> Self {
        self.flag(bindings::_slab_flag_bits__SLAB_CACHE_DMA)
    }

    /// `SLAB_CACHE_DMA32`: objects lie in the first 4 GiB.
    pub const fn dma32(self) -> Self {
        self.flag(bindings::_slab_flag_bits__SLAB_CACHE_DMA32)
    }

    /// Aligns objects to `bytes` at least, which is a power of two up to a page.
    pub const fn align(self, bytes: usize) -> Self {
        Self {
            align: bytes,
            ..self
        }
    }

    /// Lets user copies touch these bytes of each `V`. Under `CONFIG_HARDENED_USERCOPY`, a copy to
    /// or from any others ends the task. A cache has one such region.
    ///
    /// `V` is the type that the offsets count from. It must be named if the object wraps it.
    ///
    /// # Examples
    ///
    /// ```
    /// use core::mem::offset_of;
    /// use kernel::c_str;
    /// use kernel::ironheap::{Cache, CacheOptions, Counted};
    ///
    /// #[repr(C)]
    /// struct Label {
    ///     _owner: u32,
    ///     text: [u8; 36],
    /// }
    ///
    /// let text = offset_of!(Label, text);
    /// let cache_for = |size| {
    ///     let options = CacheOptions::new().usercopy::<Label>(text..text + size);
    ///     Cache::<Counted<Label>>::with_options(c_str!("doc_counted_label"), options)
    /// };
    /// // The region ends where the object does, though the count comes before it.
    /// assert!(cache_for(36).is_ok());
    /// assert_eq!(cache_for(37).err(), Some(EINVAL));
    /// ```
    pub const fn usercopy<V>(self, bytes: Range<usize>) -> Self
    where
        T: Holds<V>,
    {
        Self {
            usercopy_start: bytes.start.saturating_add(T::OFFSET),
            usercopy_end: Some(bytes.end.saturating_add(T::OFFSET)),
            ..self
        }
    }

    pub(super) const fn flag(self, bit: bindings::_slab_flag_bits) -> Self {
        Self {
            flags: self.flags | 1 << bit,
            ..self
        }
    }

    /// The result points to `name`, and asks for objects that fit a `T`.
    pub(super) fn request(&self, name: &CStr) -> Result<bindings::ironheap_cache_request> {
        let size = self.size.max(align_of::<T>());
        let (start, end) = (self.usercopy_start, self.usercopy_end.unwrap_or(size));
        let can_align = self.align.is_power_of_two() && self.align <= PAGE_SIZE;
        let has_two_zones = self.flags & BOTH_ZONES == BOTH_ZONES;
        if size > MAX_SIZE || !can_align || has_two_zones || start > end || end > size {
            return Err(EINVAL);
        }
        Ok(bindings::ironheap_cache_request {
            name: name.as_char_ptr(),
            size: size.try_into()?,
            align: self.align.max(align_of::<T>()).try_into()?,
            // Linux warns of an offset without a size.
            useroffset: if start < end { start.try_into()? } else { 0 },
            usersize: (end - start).try_into()?,
            flags: self.flags,
        })
    }
}

impl<T: HasPayload> CacheOptions<T> {
    /// Leaves room after each `T` for a [`super::Payload`] of up to that many items.
    pub const fn payload(self, items: usize) -> Self {
        let bytes = items.saturating_mul(size_of::<T::Item>());
        // INVARIANT: The items begin after the `T`.
        Self {
            size: ItemsOf::<T>::OFFSET.saturating_add(bytes),
            ..self
        }
    }

    /// Makes the payload the region of [`CacheOptions::usercopy`].
    pub const fn usercopy_payload(self) -> Self {
        Self {
            usercopy_start: ItemsOf::<T>::OFFSET,
            usercopy_end: None,
            ..self
        }
    }
}

impl<T> Default for CacheOptions<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for CacheOptions<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for CacheOptions<T> {}
