// SPDX-License-Identifier: GPL-2.0

//! Counted objects on a list.

use super::super::cache_ref::Keeper;
use super::super::{AtOnce, Cache, CacheArc, Counted, Release};
use super::owner::{Linked, Owner};
use super::raw::{self, here, Link};
use crate::alloc::Flags;
use crate::bindings;
use crate::error::{code::*, Result};
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, Ordering};

/// The field by which a counted structure can be on a list.
///
/// # Invariants
///
/// `is_taken` is true while a [`Member`] has `link`, or a list has it from one.
#[repr(C)]
pub struct Membership {
    /// It comes first, so a pointer to it is one to the field.
    link: Link,
    is_taken: AtomicBool,
}

impl Membership {
    /// One that no [`Member`] has.
    pub const fn new() -> Self {
        Self {
            link: Link::zeroed(),
            is_taken: AtomicBool::new(false),
        }
    }
}

impl Default for Membership {
    fn default() -> Self {
        Self::new()
    }
}

/// A structure that has a [`Membership`]. [`crate::impl_has_membership!`] implements it.
///
/// # Safety
///
/// There is such a field at `OFFSET`, which is aligned and which no shared reference can replace.
pub unsafe trait HasMembership {
    /// The offset of the field.
    const OFFSET: usize;
}

/// Implements [`HasMembership`] for a structure, given the name of its field.
#[macro_export]
macro_rules! impl_has_membership {
    ($structure:ty, $field:ident) => {
        // SAFETY: The closure compiles only if the field is aligned and has just that type.
        unsafe impl $crate::ironheap::list::HasMembership for $structure {
            const OFFSET: usize = {
                let _ = |this: &Self| -> *const $crate::ironheap::list::Membership {
                    let _ = &this.$field;
                    ::core::ptr::addr_of!(this.$field)
                };
                ::core::mem::offset_of!(Self, $field)
            };
        }
    };
}
pub use impl_has_membership;

/// The one share of a counted object that can go on a list, and has reserved space on any.
///
/// The link is in the object, so a member needs no object of its own. Other shares can use the
/// value meanwhile, and so a list of members gives only `&T`.
///
/// # Examples
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::list::{impl_has_membership, List, Member, Membership};
/// use kernel::ironheap::{Cache, CacheArc, Counted};
///
/// struct Client {
///     id: u32,
///     waiting: Membership,
/// }
///
/// impl_has_membership!(Client, waiting);
///
/// let clients = Cache::<Counted<Client>>::new(c_str!("doc_client"))?;
/// let new = |id| CacheArc::new(&clients, Client { id, waiting: Membership::new() }, GFP_KERNEL);
/// let second = new(2)?;
/// let mut waiting = List::new(GFP_KERNEL)?;
/// for client in [new(1)?, second.clone(), new(3)?] {
///     waiting.push_back(Member::new(client, GFP_KERNEL)?);
/// }
/// assert_eq!(Member::new(second.clone(), GFP_KERNEL).err(), Some(EBUSY));
///
/// let mut cursor = waiting.cursor_front_mut();
/// while cursor.peek().is_some_and(|client| client.id != 2) {
///     cursor.move_next();
/// }
/// drop(cursor.remove_current());
/// waiting.push_back(Member::new(second.clone(), GFP_KERNEL)?);
/// assert!(waiting.iter().map(|client| client.id).eq([1, 3, 2]));
///
/// drop(waiting);
/// assert!(CacheArc::into_unique_or_drop(second).is_some());
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// It has taken the [`Membership`] of the object of `share`, whose link is initialised and on no
/// list.
pub struct Member<T, R = AtOnce, C = &'static Cache<Counted<T, R>>>
where
    T: HasMembership,
    R: Release<T>,
    C: Keeper,
{
    share: CacheArc<T, R, C>,
    /// Invariant in `T`, as a supertype may have another [`HasMembership::OFFSET`].
    structure: PhantomData<fn(T) -> T>,
}

impl<T: HasMembership, R: Release<T>, C: Keeper> Member<T, R, C> {
    /// Reserves a magazine for as long as the member lives. Fails with `EBUSY` if the object has a
    /// member already.
    pub fn new(share: CacheArc<T, R, C>, flags: Flags) -> Result<Self> {
        if membership(&*share).is_taken.swap(true, Ordering::Acquire) {
            return Err(EBUSY);
        }
        // INVARIANT: It was not taken. The link is initialised next, even if that fails.
        let member = Self {
            share,
            structure: PhantomData,
        };
        // SAFETY: The member has the link, keeps it in place, and releases it when it is dropped.
        unsafe { raw::reserve(NonNull::from(&membership(&**member).link), flags) }?;
        Ok(member)
    }
}

fn membership<T: HasMembership>(value: &T) -> &Membership {
    // SAFETY: The trait promises such a field there.
    unsafe { &*ptr::from_ref(value).byte_add(T::OFFSET).cast() }
}

impl<T: HasMembership, R: Release<T>, C: Keeper> Owner<T> for Member<T, R, C> {}

impl<T: HasMembership, R: Release<T>, C: Keeper> Linked<T> for Member<T, R, C> {
    fn into_link(self) -> NonNull<Link> {
        let this = ManuallyDrop::new(self);
        // SAFETY: The member is not dropped, so its share is moved out once. The link is the first
        // thing in the field at that offset.
        unsafe {
            let value = CacheArc::into_raw(ptr::read(&this.share));
            NonNull::new_unchecked(value.byte_add(T::OFFSET).cast_mut().cast())
        }
    }

    unsafe fn from_link(link: NonNull<Link>) -> Self {
        // SAFETY: `into_link` gave up a share of the value that has this link.
        let share = unsafe { CacheArc::from_raw(Self::value_at(link)) };
        // INVARIANT: The membership has stayed taken, and its link has left its list.
        Self {
            share,
            structure: PhantomData,
        }
    }

    unsafe fn value_at(link: NonNull<Link>) -> *mut T {
        // SAFETY: The link is at that offset in a live `T`.
        unsafe { link.as_ptr().byte_sub(T::OFFSET).cast() }
    }
}

impl<T: HasMembership, R: Release<T>, C: Keeper> Deref for Member<T, R, C> {
    type Target = CacheArc<T, R, C>;

    fn deref(&self) -> &Self::Target {
        &self.share
    }
}

impl<T: HasMembership, R: Release<T>, C: Keeper> Drop for Member<T, R, C> {
    fn drop(&mut self) {
        let membership = membership(&*self.share);
        // SAFETY: The member has the link, which is on no list.
        unsafe { bindings::__ilist_release(raw::node(NonNull::from(&membership.link)), here()) };
        membership.is_taken.store(false, Ordering::Release);
    }
}
