// SPDX-License-Identifier: GPL-2.0

//! `<linux/ilist.h>`, which bindgen does not read.

use crate::ffi::{c_int, c_ulong};
use core::arch::asm;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// `struct ilist_head` or `struct ilist_node`.
#[repr(transparent)]
pub(super) struct Link(AtomicUsize);

impl Link {
    pub(super) fn zeroed() -> Self {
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

/// `struct ilist_cursor`
#[repr(C)]
struct Position {
    link: Option<NonNull<Link>>,
    slot: usize,
}

type Head = NonNull<Link>;
type Node = NonNull<Link>;

extern "C" {
    #[cfg(CONFIG_FAULT_INJECTION)]
    pub(super) fn ilist_should_fail(gfp: u32) -> bool;
    pub(super) fn __ilist_reserve_kept(node: Node, gfp: u32, ip: c_ulong) -> c_int;
    pub(super) fn __ilist_release(node: Node, ip: c_ulong);
    pub(super) fn __ilist_add(node: Node, head: Head, ip: c_ulong) -> bool;
    pub(super) fn __ilist_add_tail(node: Node, head: Head, ip: c_ulong) -> bool;
    pub(super) fn __ilist_add_before(node: Node, at: Node, head: Head, ip: c_ulong) -> bool;
    pub(super) fn __ilist_add_after(node: Node, at: Node, head: Head, ip: c_ulong) -> bool;
    pub(super) fn __ilist_del(node: Node, head: Head, ip: c_ulong) -> bool;
    pub(super) fn __ilist_clear(head: Head, ip: c_ulong) -> bool;
    pub(super) fn __ilist_splice_tail(from: Head, to: Head, ip: c_ulong) -> bool;
    pub(super) fn __ilist_count_nodes(head: Head, ip: c_ulong) -> usize;
    fn __ilist_first(head: Head, ip: c_ulong) -> Position;
    fn __ilist_last(head: Head, ip: c_ulong) -> Position;
    fn __ilist_next(node: Node, head: Head, ip: c_ulong) -> Position;
    fn __ilist_prev(node: Node, head: Head, ip: c_ulong) -> Position;
}

/// `_THIS_IP_`, for a report to blame.
#[inline(always)]
pub(super) fn here() -> c_ulong {
    let ip;
    // SAFETY: It only reads the instruction pointer.
    unsafe { asm!("lea {}, [rip]", out(reg) ip, options(nomem, nostack, preserves_flags)) };
    ip
}

/// # Safety
///
/// `head` is that of a list which nobody changes meanwhile.
#[inline]
pub(super) unsafe fn end(head: Head, end: End) -> Option<Node> {
    // SAFETY: The caller vouches for it.
    unsafe {
        match end {
            End::Front => __ilist_first(head, here()).link,
            End::Back => __ilist_last(head, here()).link,
        }
    }
}

/// # Safety
///
/// As for [`end`], and `node` is on that list.
#[inline]
pub(super) unsafe fn beside(node: Node, head: Head, side: End) -> Option<Node> {
    // SAFETY: The caller vouches for it.
    unsafe {
        match side {
            End::Front => __ilist_prev(node, head, here()).link,
            End::Back => __ilist_next(node, head, here()).link,
        }
    }
}
