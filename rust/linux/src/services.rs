// SPDX-License-Identifier: GPL-2.0

//! What a layer may ask of the kernel's heaps, whose types only the crate `compose` knows.
//!
//! The calls are indirect, and so are for slow paths.

use crate::boot::SetAtBoot;
use crate::glue::gfp_t;
use core::ptr::NonNull;
use ironheap_base::{Address, Frame, Name, Node};

/// The questions.
pub trait Services: Sync {
    /// The name of the cache whose slab `address` is in, whichever heap has it.
    fn cache_name_at(&self, address: Address) -> Option<Name>;

    /// The first frame that `kmalloc` cannot use.
    fn frame_limit(&self) -> Frame;

    /// [`ironheap_slab::Platform::alloc_extension`] from ordinary memory, which memcg can write.
    fn alloc_extension(&self, node: Node, words: usize, gfp: gfp_t) -> Option<NonNull<u8>>;

    /// Undoes [`Services::alloc_extension`].
    ///
    /// # Safety
    ///
    /// `array` came from there, for this node, and is not used again.
    unsafe fn free_extension(&self, node: Node, array: NonNull<u8>);

    /// [`crate::aliasing::Aliasing::pace`]
    fn pace(&self, bytes: usize, gfp: gfp_t);

    /// [`crate::aliasing::Aliasing::may_await_scan`]
    fn may_await_scan(&self, gfp: gfp_t) -> bool;

    /// [`crate::aliasing::Aliasing::await_scan`]
    fn await_scan(&self) -> bool;
}

#[link_section = ".data..ro_after_init"]
static SERVICES: SetAtBoot<Option<&dyn Services>> = SetAtBoot::new(None);

/// `None` until the allocator has started.
#[inline]
pub fn services() -> Option<&'static dyn Services> {
    *SERVICES.get()
}

/// Says who answers.
///
/// # Safety
///
/// One CPU runs, with interrupts off. `services` does as [`Services`] says.
pub unsafe fn offer(services: &'static dyn Services) {
    // SAFETY: `services()` keeps no reference, and nothing runs that could call it now.
    unsafe { SERVICES.set(Some(services)) }
}
