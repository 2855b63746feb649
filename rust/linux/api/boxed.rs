// SPDX-License-Identifier: GPL-2.0

//! The ownership of one object of a cache.

use super::CacheRef;
use crate::alloc::{AllocError, Flags};
use crate::init::{Init, PinInit};
use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::pin::Pin;
use core::ptr::{self, NonNull};

/// Room for a `T`, which is freed when this is dropped.
///
/// # Invariants
///
/// `object` came from `cache`, and this value owns it.
struct Room<T, C: CacheRef<T>> {
    object: NonNull<T>,
    cache: C,
}

impl<T, C: CacheRef<T>> Room<T, C> {
    fn new(cache: C, flags: Flags) -> Result<Self, AllocError> {
        // INVARIANT: The object is new, and a `CacheRef` always gives the same cache.
        Ok(Self {
            object: cache.alloc(flags)?,
            cache,
        })
    }
}

impl<T, C: CacheRef<T>> Drop for Room<T, C> {
    fn drop(&mut self) {
        // SAFETY: By the type's invariants.
        unsafe { self.cache.free(self.object) }
    }
}

/// A `T` in a [`super::Cache`], which `C` keeps alive. Dropping the box drops and frees the `T`.
///
/// # Examples
///
/// A value that must not move, or is too large for the stack, is initialised in place:
///
/// ```
/// use kernel::ironheap::{Cache, CacheBox};
/// use kernel::sync::{new_mutex, Mutex};
/// use kernel::{c_str, init::zeroed};
///
/// #[pin_data]
/// struct Device {
///     #[pin]
///     opened: Mutex<u32>,
///     buffer: [u8; 32 * 1024],
/// }
///
/// let devices = Cache::<Device>::new(c_str!("doc_device"))?;
/// let init = try_pin_init!(Device {
///     opened <- new_mutex!(0),
///     buffer <- zeroed(),
/// });
/// let device = CacheBox::pin_init(&devices, init, GFP_KERNEL)?;
/// *device.opened.lock() += 1;
/// assert_eq!(*device.opened.lock(), 1);
/// assert!(device.buffer.iter().all(|&byte| byte == 0));
/// # Ok::<(), Error>(())
/// ```
///
/// The value is dropped exactly once, and an initialiser that fails leaves nothing behind:
///
/// ```
/// use core::cell::Cell;
/// use kernel::c_str;
/// use kernel::ironheap::{Cache, CacheBox};
///
/// struct Counted<'a> {
///     drops: &'a Cell<u32>,
/// }
///
/// impl Drop for Counted<'_> {
///     fn drop(&mut self) {
///         self.drops.set(self.drops.get() + 1);
///     }
/// }
///
/// let drops = Cell::new(0);
/// let cache = Cache::<Counted<'_>>::new(c_str!("doc_counted"))?;
/// drop(CacheBox::new(&cache, Counted { drops: &drops }, GFP_KERNEL)?);
/// assert_eq!(drops.get(), 1);
///
/// let moved_out = CacheBox::into_inner(CacheBox::new(&cache, Counted { drops: &drops }, GFP_KERNEL)?);
/// assert_eq!(drops.get(), 1);
/// drop(moved_out);
/// assert_eq!(drops.get(), 2);
///
/// // SAFETY: It fails without touching the object.
/// let failing = unsafe { kernel::init::init_from_closure(|_| Err(EBUSY)) };
/// assert_eq!(CacheBox::init(&cache, failing, GFP_KERNEL).err(), Some(EBUSY));
/// assert_eq!(drops.get(), 2);
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// The room holds an initialised `T`.
pub struct CacheBox<T, C: CacheRef<T>> {
    room: Room<T, C>,
    value: PhantomData<T>,
}

impl<T, C: CacheRef<T>> Drop for CacheBox<T, C> {
    fn drop(&mut self) {
        // SAFETY: By the type's invariants. The room is freed next.
        unsafe { self.room.object.as_ptr().drop_in_place() }
    }
}

// SAFETY: The box owns a `T` and a `C`, and an object can be freed on any CPU.
unsafe impl<T: Send, C: CacheRef<T> + Send> Send for CacheBox<T, C> {}
// SAFETY: A shared box gives only `&T`.
unsafe impl<T: Sync, C: CacheRef<T> + Sync> Sync for CacheBox<T, C> {}

/// Moving a box does not move its object.
impl<T, C: CacheRef<T>> Unpin for CacheBox<T, C> {}

impl<T, C: CacheRef<T>> CacheBox<T, C> {
    /// Moves `value` into a new object of `cache`.
    pub fn new(cache: C, value: T, flags: Flags) -> Result<Self, AllocError> {
        let room = Room::new(cache, flags)?;
        // SAFETY: The room is for a `T`, and is written before it is taken to hold one.
        unsafe {
            room.object.as_ptr().write(value);
            Ok(Self::holding(room))
        }
    }

    /// Runs `init` on a new object of `cache`.
    pub fn init<E: From<AllocError>>(
        cache: C,
        init: impl Init<T, E>,
        flags: Flags,
    ) -> Result<Self, E> {
        let room = Room::new(cache, flags)?;
        // SAFETY: The room is for a `T`. If `init` fails it is freed without a drop.
        unsafe {
            init.__init(room.object.as_ptr())?;
            Ok(Self::holding(room))
        }
    }

    /// Runs `init` on a new object of `cache`, which never moves afterwards.
    pub fn pin_init<E: From<AllocError>>(
        cache: C,
        init: impl PinInit<T, E>,
        flags: Flags,
    ) -> Result<Pin<Self>, E> {
        let room = Room::new(cache, flags)?;
        // SAFETY: The room is for a `T`. If `init` fails it is freed without a drop, and if not the
        // box is pinned at once.
        unsafe {
            init.__pinned_init(room.object.as_ptr())?;
            Ok(Self::into_pin(Self::holding(room)))
        }
    }

    /// Pins the object where it is.
    pub fn into_pin(this: Self) -> Pin<Self> {
        // SAFETY: Only the box can move or free the object. If the box is leaked, the slot stays
        // live, and a cache with a live slot keeps its slab even when it is destroyed.
        unsafe { Pin::new_unchecked(this) }
    }

    /// Moves the value out, and frees its object.
    pub fn into_inner(this: Self) -> T {
        let this = ManuallyDrop::new(this);
        // SAFETY: The box is not dropped, so the room and its `T` are each moved out once.
        let (value, _room) = unsafe { (this.room.object.as_ptr().read(), ptr::read(&this.room)) };
        value
    }

    /// # Safety
    ///
    /// `room` holds an initialised `T`.
    unsafe fn holding(room: Room<T, C>) -> Self {
        // INVARIANT: The value has been initialised, as this function requires.
        Self {
            room,
            value: PhantomData,
        }
    }
}

impl<T, C: CacheRef<T>> Deref for CacheBox<T, C> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: By the type's invariants.
        unsafe { self.room.object.as_ref() }
    }
}

impl<T, C: CacheRef<T>> DerefMut for CacheBox<T, C> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: By the type's invariants, and nothing else points to the object.
        unsafe { self.room.object.as_mut() }
    }
}

impl<T: fmt::Debug, C: CacheRef<T>> fmt::Debug for CacheBox<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
