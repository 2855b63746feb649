// SPDX-License-Identifier: GPL-2.0

//! What the allocator asks of the system around it.

use crate::debug::Track;
use crate::heap::Heap;
use crate::meta::MetaSlice;
use core::alloc::Layout;
use core::ptr::NonNull;
use ironheap_base::{
    Address, Block, Cpus, Effort, Node, PageSource, Placement, Purpose, RawLock, Store, Violation,
};

/// The system that a [`crate::Heap`] runs on.
///
/// # Safety
///
/// - Blocks from [`Platform::alloc_aliased`] and [`Platform::alloc_spare_metadata`] are as those
///   from [`PageSource::alloc`], but for what their descriptions say.
/// - [`Platform::object_bytes`] leads to the bytes of that slab, which can be read and written.
/// - [`Platform::alloc_extension`] gives zeroed words that are the caller's alone.
pub unsafe trait Platform: PageSource + Cpus + Sized + 'static {
    /// The way to write metadata.
    type Store: Store;

    /// The lock of nodes and arenas.
    type Lock: RawLock;

    /// Whether caches with [`crate::Reuse::Scanned`] are common enough for a fast path of their
    /// own, which every other free must step around.
    const SCANS: bool = false;

    /// A seed for the order of a new slab's slots, or `None` for the same order in each.
    fn shuffle_seed() -> Option<u64>;

    /// Prepares one object of a new slab, if its cache has [`crate::Policy::construct`].
    ///
    /// # Safety
    ///
    /// `object` is a slot of `owner`'s cache that nobody else can reach.
    unsafe fn construct(owner: &Self::Owner, object: Address);

    /// Sees an object after its free was found valid and before its slot can be reused. It is
    /// called, with the task pinned, for large objects, caches with
    /// [`crate::Policy::watch_frees`] and slabs with an extension. It may free other objects.
    ///
    /// # Safety
    ///
    /// `object` describes a slot that the caller holds.
    unsafe fn freed(object: Freed<'_, Self>);

    /// [`PageSource::alloc`] for [`crate::Reuse::Scanned`]: the block should lie at an address to
    /// which nothing points.
    fn alloc_aliased(
        purpose: Purpose<Self::Owner>,
        order: u8,
        placement: Placement,
        effort: Effort,
        request: Self::Request,
    ) -> Option<Block> {
        Self::alloc(purpose, order, placement, effort, request)
    }

    /// Metadata of at least `order`, for an arena that can get no such block without waiting. It
    /// should need no free pages in a row. So only its addresses need be contiguous, and its first
    /// and last pages need not be mapped. It is released like any other block of metadata.
    fn alloc_spare_metadata(
        _order: u8,
        _placement: Placement,
        _request: Self::Request,
    ) -> Option<Block> {
        None
    }

    /// Takes back the address of a block from [`Platform::alloc_aliased`] that was never used.
    ///
    /// # Safety
    ///
    /// No copy of that address remains.
    unsafe fn unalias(_block: &Block) {}

    /// Whether `address` is in the mapping that every frame has for good, beside any alias. No
    /// dangling pointer to an aliased slab leads there.
    fn is_direct(_address: Address) -> bool {
        false
    }

    /// Adds to the bytes in dead slots of slabs that have not ended. The sum wraps.
    #[inline(always)]
    fn count_dead(_bytes: usize) {}

    /// Hears that a block of `bytes` enters the quarantine. It must not sleep.
    fn count_quarantined(_bytes: usize) {}

    /// Describes the caller, for [`crate::Debugging::store_user`]. A free has no request.
    fn track(_request: Option<Self::Request>) -> Option<Track> {
        None
    }

    /// Hears of damage in a debugged cache. No lock is held, but the task may be pinned.
    fn damaged(_violation: &Violation) {}

    /// The way to read and write the slab of a debugged cache's `object`.
    #[inline(always)]
    fn object_bytes(object: Address) -> *mut u8 {
        object.0 as *mut u8
    }

    /// Gets the zeroed array for [`Heap::extend_slab`]. A platform that writes to it without its
    /// store takes it from somewhere else.
    fn alloc_extension(
        heap: &Heap<Self>,
        node: Node,
        words: usize,
        request: Self::Request,
    ) -> Option<NonNull<u8>> {
        let bytes = Layout::array::<usize>(words).ok()?.size();
        let place = heap.arena(node).alloc(bytes, request)?;
        // SAFETY: `place` is new and large enough.
        unsafe { MetaSlice::new::<Self>(place, words, |_| 0usize) };
        Some(place)
    }

    /// Undoes [`Platform::alloc_extension`].
    ///
    /// # Safety
    ///
    /// `array` came from there, for this heap and node, and is not used again.
    unsafe fn free_extension(heap: &Heap<Self>, node: Node, array: NonNull<u8>) {
        // SAFETY: The caller vouches for it.
        unsafe { heap.arena(node).free(array) }
    }
}

/// An object on its way back to the allocator.
pub struct Freed<'a, P: Platform> {
    /// Whose cache it is in. A large object is in none.
    pub owner: Option<&'a P::Owner>,
    /// Where it starts.
    pub address: Address,
    /// The size of its slot.
    pub bytes: usize,
    /// The number of its slot in its slab.
    pub index: usize,
    /// The node that it is on.
    pub node: Node,
    /// What [`crate::Heap::extend_slab`] gave its slab.
    pub extension: Option<NonNull<u8>>,
}

pub(crate) type Cell<W, P> = ironheap_base::Cell<W, <P as Platform>::Store>;
pub(crate) type Locked<T, P> = ironheap_base::Locked<T, <P as Platform>::Lock>;

// FIXME: Unsound. Each use must move into the constructor that puts the value in the store.
pub(crate) trait Unplaced<T> {
    fn unplaced(value: T) -> Self;
}

impl<W: ironheap_base::Word, S: Store> Unplaced<W> for ironheap_base::Cell<W, S> {
    #[inline(always)]
    fn unplaced(value: W) -> Self {
        // SAFETY: FIXME
        unsafe { Self::for_store(value) }
    }
}

impl<T, L: RawLock> Unplaced<T> for ironheap_base::Locked<T, L> {
    #[inline(always)]
    fn unplaced(value: T) -> Self {
        // SAFETY: FIXME
        unsafe { Self::for_store(value) }
    }
}
