// SPDX-License-Identifier: GPL-2.0

//! Pages for a layer's own metadata, which another layer may protect.

use crate::boot::SetAtBoot;
use crate::glue::gfp_t;
use crate::lock::Lock;
use crate::machine::machine;
use crate::pages;
use crate::services::{services, Services};
use core::marker::PhantomData;
use core::mem::{align_of, size_of};
use core::ptr::NonNull;
use ironheap_base::{
    Address, Block, Frame, PlainStore, RawLock, Store, StoreBox, WritesAnywhere, PAGE_SIZE,
};

/// Where metadata lies, and how it is written.
///
/// # Safety
///
/// A block from [`MetaMemory::get_pages`] has that order, is the caller's alone, can be read at its
/// base, and is in [`MetaMemory::Store`]. The numbers of pages are as described.
pub unsafe trait MetaMemory: 'static {
    /// The way to write the pages.
    type Store: WritesAnywhere;

    /// A lock that can lie in them.
    type Lock: RawLock + Default;

    /// Gets `2^order` pages.
    fn get_pages(order: u8, gfp: gfp_t) -> Option<Block>;

    /// Gives them back.
    ///
    /// # Safety
    ///
    /// `block` came from [`MetaMemory::get_pages`], and is not used again.
    unsafe fn put_pages(block: Block);

    /// Differs for any two pages. For one of this memory, it is below [`MetaMemory::page_limit`].
    fn page_number(address: Address) -> Frame;

    /// It never changes once the allocator has started.
    fn page_limit() -> Frame;

    /// Zeroed pages that are never given back.
    fn get_zeroed(order: u8, gfp: gfp_t) -> Option<Address> {
        let start = Self::get_pages(order, gfp)?.base;
        for offset in (0..PAGE_SIZE << order).step_by(size_of::<[u64; 32]>()) {
            let place = NonNull::new(start.plus(offset).0 as *mut [u64; 32])?;
            // SAFETY: The place is aligned, and lies in pages that nobody else has seen.
            unsafe { Self::Store::initialize(place, [0; 32]) };
        }
        Some(start)
    }
}

/// Pages of the direct map.
pub struct Ordinary;

// SAFETY: They come from the page allocator, and are written where they are read.
unsafe impl MetaMemory for Ordinary {
    type Store = PlainStore;
    type Lock = Lock;

    fn get_pages(order: u8, gfp: gfp_t) -> Option<Block> {
        pages::get_metadata(order, gfp)
    }

    unsafe fn put_pages(block: Block) {
        // SAFETY: `get_pages` got the block from there, and it is not used again.
        unsafe { pages::put_metadata(block) }
    }

    #[inline(always)]
    fn page_number(address: Address) -> Frame {
        machine().direct_frame(address)
    }

    fn page_limit() -> Frame {
        services().map_or(Frame(0), Services::frame_limit)
    }
}

/// Leads to a value that lies in `M` for good, and can itself be read-only after boot.
pub struct Root<T, M>(SetAtBoot<Option<NonNull<T>>>, PhantomData<fn() -> M>);

// SAFETY: The value is reached only by `edit`, whose callers keep each other out.
unsafe impl<T, M> Sync for Root<T, M> {}

impl<T, M: MetaMemory> Root<T, M> {
    /// With no value.
    pub const fn unset() -> Self {
        Self(SetAtBoot::new(None), PhantomData)
    }

    /// Fails if there is no memory.
    ///
    /// # Safety
    ///
    /// The kernel is booting, and nobody else uses the root. `value` may be used by any task.
    pub unsafe fn set(&self, value: T, gfp: gfp_t) -> Option<()> {
        assert!(align_of::<T>() <= PAGE_SIZE);
        let start = M::get_zeroed(Block::order_for(size_of::<T>())?, gfp)?;
        let place = NonNull::new(start.0 as *mut T)?;
        // SAFETY: The pages are new, aligned and large enough, and nothing refers to the root.
        unsafe {
            M::Store::initialize(place, value);
            self.0.set(Some(place));
        }
        Some(())
    }

    /// Does nothing if it was never set.
    ///
    /// # Safety
    ///
    /// Nobody else uses the root meanwhile.
    pub unsafe fn edit<R>(&self, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        // SAFETY: `set` put a value there, and this is the only box for it until the call returns.
        let mut value = unsafe { StoreBox::<T, M::Store>::from_raw((*self.0.get())?) };
        Some(value.edit(change))
    }
}
