// SPDX-License-Identifier: GPL-2.0

//! The kernel's one pool.

use crate::glue::{ilist_head, ilist_node, ironheap_lists_usage};
use crate::platform::Linux;
use core::ffi::c_ulong;
use core::mem::size_of;
use ironheap_base::Address;
use ironheap_linux::abi::Mirrors;
use ironheap_linux::memory::MetaMemory;
use ironheap_lists::{Link, Pool, MAGAZINES_PER_PAGE};

/// Leads to the pool and to the heaps.
///
/// It should have no size. A fast path can then jump to its slow path with the arguments that it
/// got from C.
pub trait Instance: Copy {
    /// Where the magazines lie.
    type Memory: MetaMemory;

    /// The pool.
    fn pool(self) -> &'static Pool<Linux<Self::Memory>>;

    /// [`ironheap_slab::Heap::leak`], in the heap that serves `kmalloc`.
    fn leak(self, address: Address) -> bool;
}

const _: () = assert!(size_of::<ilist_head>() == size_of::<Link>());
const _: () = assert!(size_of::<ilist_node>() == size_of::<Link>());

// SAFETY: Both are one word, as is asserted above.
unsafe impl Mirrors<ilist_head> for Link {}
// SAFETY: Both are one word, as is asserted above.
unsafe impl Mirrors<ilist_node> for Link {}

/// What `/sys/kernel/debug/ironheap_lists` shows.
pub fn usage(lists: impl Instance) -> ironheap_lists_usage {
    let usage = lists.pool().usage();
    ironheap_lists_usage {
        pages: usage.pages as c_ulong,
        magazines: (usage.pages * MAGAZINES_PER_PAGE) as c_ulong,
        listed: usage.listed as c_ulong,
        reserved: usage.reserved as c_ulong,
        retired: usage.retired as c_ulong,
    }
}
