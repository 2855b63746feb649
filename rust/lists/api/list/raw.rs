// SPDX-License-Identifier: GPL-2.0

//! What `<linux/ilist.h>` has as macros and inline functions, which bindgen leaves out.

use crate::alloc::{AllocError, Flags};
use crate::bindings;
use crate::ffi::c_ulong;
use core::arch::asm;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// `struct ilist_head` or `struct ilist_node`, whose word changes behind shared references.
#[repr(transparent)]
#[allow(unreachable_pub)] // The sealed trait `Linked` names it.
pub struct Link(AtomicUsize);

impl Link {
    pub(super) const fn zeroed() -> Self {
        Self(AtomicUsize::new(0))
    }

    pub(super) fn init(&self) {
        self.0.store(self.bare(), Relaxed)
    }

    pub(super) fn is_bare(&self) -> bool {
        self.0.load(Relaxed) == self.bare()
    }

    /// `__ILIST_BARE()`
    fn bare(&self) -> usize {
        self as *const Self as usize + 1
    }
}

#[derive(Clone, Copy)]
pub(super) enum End {
    Front,
    Back,
}

/// An entry's link, as C takes it.
#[inline(always)]
pub(super) fn node(link: NonNull<Link>) -> *mut bindings::ilist_node {
    link.as_ptr().cast()
}

/// A head's link, as C takes it.
#[inline(always)]
pub(super) fn head(link: NonNull<Link>) -> *mut bindings::ilist_head {
    link.as_ptr().cast()
}

/// `_THIS_IP_`, for a report to blame.
#[inline(always)]
pub(super) fn here() -> c_ulong {
    let ip;
    // SAFETY: It only reads the instruction pointer.
    unsafe { asm!("lea {}, [rip]", out(reg) ip, options(nomem, nostack, preserves_flags)) };
    ip
}

/// Makes `link` that of an entry on no list, with a reusable reservation.
///
/// # Safety
///
/// `link` is the caller's alone, is on no list, and does not move until `__ilist_release` is called
/// for it. That is due even if this fails.
#[inline]
pub(super) unsafe fn reserve(link: NonNull<Link>, flags: Flags) -> Result<(), AllocError> {
    // SAFETY: The link is the caller's.
    unsafe { link.as_ref() }.init();
    #[cfg(CONFIG_FAULT_INJECTION)]
    // SAFETY: It takes any flags.
    if unsafe { bindings::ilist_should_fail(flags.as_raw()) } {
        return Err(AllocError);
    }
    // SAFETY: The link is the caller's, and is initialised.
    match unsafe { bindings::__ilist_reserve_kept(node(link), flags.as_raw(), here()) } {
        0 => Ok(()),
        _ => Err(AllocError),
    }
}

/// # Safety
///
/// `list` is the head of a list which nobody changes meanwhile.
#[inline]
pub(super) unsafe fn end(list: NonNull<Link>, end: End) -> Option<NonNull<Link>> {
    // SAFETY: The head is valid, and the list does not change.
    let cursor = unsafe {
        match end {
            End::Front => bindings::__ilist_first(head(list), here()),
            End::Back => bindings::__ilist_last(head(list), here()),
        }
    };
    NonNull::new(cursor.node.cast())
}

/// # Safety
///
/// `list` is the head of a list which nobody changes meanwhile, and `link` is on that list.
#[inline]
pub(super) unsafe fn beside(
    link: NonNull<Link>,
    list: NonNull<Link>,
    side: End,
) -> Option<NonNull<Link>> {
    // SAFETY: Both links are valid, and the list does not change.
    let cursor = unsafe {
        match side {
            End::Front => bindings::__ilist_prev(node(link), head(list), here()),
            End::Back => bindings::__ilist_next(node(link), head(list), here()),
        }
    };
    NonNull::new(cursor.node.cast())
}
