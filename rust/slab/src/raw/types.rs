// SPDX-License-Identifier: GPL-2.0

//! The platform, the heap, a cache and a slab. Each leads to the others, so they are defined
//! together. Their behaviour is in other files.

use super::arena::{Arena, MetadataSource};
use super::chunk::Chunk;
use super::list::{Linked, Links, List};
use super::meta::{Held, HeldSlice, Link, Meta};
use super::queue::Queue;
use super::sheaf::Sheaf;
use crate::debug::track::{Caller, History, Track};
use crate::geometry::Geometry;
use crate::policy::Policy;
use crate::table::FrameTable;
use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;
use ironheap_base::{
    Address, Block, Cell, Cpus, Effort, Frame, Locked, Name, Node, PageSource, Placement, Purpose,
    RawLock, Store, Violation,
};

/// The system that a [`Heap`] runs on.
///
/// # Safety
///
/// - Blocks from [`Platform::alloc_aliased`] and [`Platform::alloc_spare_metadata`] are as those
///   from [`PageSource::alloc`], but for what their descriptions say.
/// - [`Platform::object_bytes`] leads to the bytes of that slab, which can be read and written,
///   also at the addresses from [`Platform::realias`] and [`Platform::direct_address`].
/// - [`Platform::alias_page`] gives the pages of a block numbers in a row, which no other has.
/// - Under [`Platform::OBJECTS_ARE_WRITABLE`], the slabs of a guarded cache come zeroed.
/// - [`Platform::alloc_extension`] gives zeroed words that are the caller's alone.
pub unsafe trait Platform: PageSource + Cpus + Sized + 'static {
    /// The way to write metadata.
    type Store: Store;

    /// The lock of shards and arenas.
    type Lock: RawLock;

    /// Whether caches with [`crate::Reuse::Scanned`] are common enough for a fast path of their
    /// own, which every other free must step around.
    const SCANS: bool = false;

    /// Whether a cache can have [`Policy::is_guarded`], which every allocation must then ask.
    const GUARDS: bool = Self::SCANS;

    /// Whether a cache can have [`Policy::bounds`], which every allocation and free must then ask.
    const BOUNDS: bool = false;

    /// Whether a stray write can reach an object, so that a guarded cache should look for one. If
    /// not, the platform clears each object itself as it is handed out.
    const OBJECTS_ARE_WRITABLE: bool = true;

    /// With no more CPUs than this, they share a cache's slabs until it has proved busy. A slab of
    /// each cache for each CPU would cost them more than the sharing does.
    const FEW_CPUS: usize = 2;

    /// A seed for the order of a new slab's slots, or `None` for the same order in each.
    fn shuffle_seed() -> Option<u64>;

    /// The number of the page at `address`, if that is in a range where the platform maps blocks of
    /// objects in place of their frames' own addresses. [`PageSource::frame_of`] need not know it.
    #[inline(always)]
    fn alias_page(_address: Address) -> Option<usize> {
        None
    }

    /// A number that cannot be predicted, for the choice of a slot. Every allocation from a cache
    /// with [`Policy::bounds`] takes one, in any context.
    #[inline(always)]
    fn dice() -> u32 {
        0
    }

    /// What follows the object at this address, lowest byte first.
    #[inline(always)]
    fn canary(_object: Address) -> u64 {
        u64::MAX
    }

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
    /// which nothing points, and hold only zeros.
    ///
    /// # Safety
    ///
    /// The purpose is not metadata.
    unsafe fn alloc_aliased(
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

    /// Gives a block from [`Platform::alloc_aliased`], whose address has been closed, another.
    ///
    /// # Safety
    ///
    /// The caller owns the block.
    unsafe fn realias(_block: &Block, _effort: Effort, _request: Self::Request) -> Option<Address> {
        None
    }

    /// Where `block` lies in the mapping that every frame has for good.
    fn direct_address(block: &Block) -> Address {
        block.base
    }

    /// Whether `address` is in the mapping that every frame has for good, beside any alias. No
    /// dangling pointer to an aliased slab leads there.
    fn is_direct(_address: Address) -> bool {
        false
    }

    /// Adds to the bytes in dead slots of slabs that have not ended, in the cache of `owner`. The sum
    /// wraps.
    #[inline(always)]
    fn count_dead(_owner: &Self::Owner, _bytes: usize) {}

    /// Hears how much has entered one CPU's quarantine since it last said `true`, or since that was
    /// sealed. It must not sleep, and a lock is held.
    fn count_quarantined(_bytes: usize) -> bool {
        true
    }

    /// Hears that a guarded cache is about to take some `bytes` from its slabs, or from the pages.
    /// It may sleep if `request` allows that.
    fn pace(_bytes: usize, _request: Self::Request) {}

    /// Whether `request` could have a task killed, while there are dead slots to wait for.
    fn may_await_scan(_request: Self::Request) -> bool {
        false
    }

    /// Sleeps until a scan has ended, and says whether one has.
    fn await_scan() -> bool {
        false
    }

    /// Hears that the object at this address may soon be written.
    #[inline(always)]
    fn prefetch(_: Address) {}

    /// [`Platform::caller`], if that takes no call.
    #[inline(always)]
    fn plain_caller(address: Address) -> Option<Caller> {
        Some(Caller(address.0 as u32))
    }

    /// What a guarded cache records for a return address.
    #[inline(always)]
    fn caller(address: Address) -> Caller {
        Self::plain_caller(address).unwrap_or_default()
    }

    /// Zeroes part of a guarded or bounded cache's slab.
    ///
    /// # Safety
    ///
    /// The bytes are mapped, and nobody else may use them.
    #[inline(always)]
    unsafe fn wipe(start: Address, bytes: usize) {
        // SAFETY: The trait promises that this leads to those bytes, and that they can be written.
        unsafe { Self::object_bytes(start).write_bytes(0, bytes) }
    }

    /// Whether part of such a slab is all zeros.
    ///
    /// # Safety
    ///
    /// The bytes are mapped, and `start` is aligned to a word.
    unsafe fn is_zero(start: Address, bytes: usize) -> bool {
        // SAFETY: The trait promises that this leads to those bytes, which came zeroed.
        let bytes = unsafe { core::slice::from_raw_parts(Self::object_bytes(start), bytes) };
        bytes.iter().all(|&byte| byte == 0)
    }

    /// [`Platform::is_zero`] for one word, without a call.
    ///
    /// # Safety
    ///
    /// The word is mapped and aligned.
    #[inline(always)]
    unsafe fn is_zero_word(word: Address) -> bool {
        // SAFETY: The trait promises that this leads to that word, which came zeroed.
        unsafe { Self::object_bytes(word).cast::<usize>().read_volatile() == 0 }
    }

    /// Whether anyone but the heap still counts on the contents of a freed large object.
    fn is_shared(_block: &Block) -> bool {
        false
    }

    /// Sees the array of [`Heap::extend_slab`] as a guarded cache's slab of `objects` ends, and
    /// clears what it has kept there. The task is pinned.
    ///
    /// # Safety
    ///
    /// The array is that slab's, and no slot is live.
    unsafe fn extension_ended(_owner: &Self::Owner, _array: NonNull<u8>, _objects: u16) {}

    /// Describes the caller, for [`crate::Debugging::store_user`]. A free has no request.
    fn track(_request: Option<Self::Request>) -> Option<Track> {
        None
    }

    /// Hears of damage in a debugged or guarded cache. No lock is held, but the task may be pinned.
    fn damaged(_violation: &Violation, _history: &History) {}

    /// The way to read and write the slab of a debugged, guarded or bounded cache's `object`.
    #[inline(always)]
    fn object_bytes(object: Address) -> *mut u8 {
        object.0 as *mut u8
    }

    /// Whether a descriptor may be used again with the array of [`Heap::extend_slab`]. The platform
    /// then clears each slot's part of it as the object is freed.
    const REUSES_EXTENSIONS: bool = false;

    /// Learns that the new slab in `block` starts out with `array`.
    fn extension_reused(_block: &Block, _array: NonNull<u8>) {}

    /// Gets the zeroed array for [`Heap::extend_slab`]. A platform that writes to it without its
    /// store takes it from somewhere else.
    fn alloc_extension(
        heap: &Heap<Self>,
        node: Node,
        words: usize,
        request: Self::Request,
    ) -> Option<NonNull<u8>> {
        let bytes = Layout::array::<usize>(words).ok()?.size();
        let place = match Self::possible() <= Self::FEW_CPUS {
            true => heap.arena(node).alloc(bytes, request),
            false => heap.arena(node).alloc_lines(bytes, request),
        }?;
        // SAFETY: The arena has just cut `place`, with the size of that many words.
        unsafe { HeldSlice::new::<Self::Store>(place, words, |_| 0usize) };
        Some(place)
    }

    /// Undoes [`Platform::alloc_extension`].
    ///
    /// # Safety
    ///
    /// `array` came from there, for this heap and node, and is not used again.
    unsafe fn free_extension(heap: &Heap<Self>, node: Node, array: NonNull<u8>) {
        // SAFETY: `alloc_extension` got the array from this arena, and it is not used again.
        heap.arena(node)
            .free(unsafe { Chunk::from_contents(array) })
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
    /// What [`Heap::extend_slab`] gave its slab.
    pub extension: Option<NonNull<u8>>,
}

// SAFETY: `PageSource` promises that of its blocks of metadata, and `Platform` of the spare ones.
unsafe impl<P: Platform> MetadataSource for P {
    type Store = <P as Platform>::Store;
    type Lock = <P as Platform>::Lock;

    #[inline(always)]
    fn alloc_spare(order: u8, placement: Placement, request: P::Request) -> Option<Block> {
        P::alloc_spare_metadata(order, placement, request)
    }
}

/// The allocator. The value itself never changes, so it can lie in read-only memory.
pub struct Heap<P: Platform> {
    pub(crate) table: FrameTable<Slab<P>, P>,
    /// One for each node, and a last one for the table.
    pub(crate) arenas: HeldSlice<Arena<P>>,
    /// One for each possible CPU.
    pub(crate) waiting: HeldSlice<Waiting<P>>,
    /// How many of those are counted. A grace period is under way exactly while any is.
    pub(crate) waiting_cpus: Held<Cell<usize, P::Store>>,
    /// One for each possible CPU, if the platform has [`Platform::SCANS`].
    pub(super) quarantines: HeldSlice<Link<LockedQuarantine<P>, P::Store>>,
    /// Stands in for a cache in the descriptors of large objects.
    pub(super) large: Held<Cache<P>>,
    pub(crate) max_slab_order: u8,
}

// SAFETY: All that changes behind its pointers is atomic. Its queues and bins are behind locks.
unsafe impl<P: Platform> Sync for Heap<P> where Cache<P>: Sync {}
// SAFETY: Nothing in it belongs to the task that made it.
unsafe impl<P: Platform> Send for Heap<P> where Cache<P>: Sync {}

impl<P: Platform> Heap<P> {
    pub(crate) fn arena(&self, node: Node) -> &Arena<P> {
        &self.arenas[usize::from(node.0)]
    }

    /// The arena of what belongs to no node in particular.
    pub(crate) fn common_arena(&self) -> &Arena<P> {
        self.arena(Node(0))
    }

    /// The table is never freed. Among descriptors it would keep their blocks for good.
    pub(super) fn table_arena(&self) -> &Arena<P> {
        &self.arenas[P::nodes()]
    }
}

/// The slabs that one CPU has retired, and that cannot be freed yet. It fills a cache line.
pub(crate) struct Waiting<P: Platform> {
    pub(crate) periods: Locked<Periods<P>, P::Lock>,
    /// Whether the heap's `waiting_cpus` includes it, as it does if it has a slab. It changes under
    /// the lock.
    pub(crate) is_counted: Cell<u8, P::Store>,
    pub(super) _padding: [usize; 4],
}

pub(crate) struct Periods<P: Platform> {
    /// Retired before the grace period under way began.
    pub(crate) this: Queue<Slab<P>, Retired, P::Store>,
    /// Retired since.
    pub(crate) next: Queue<Slab<P>, Retired, P::Store>,
}

/// The queues that a CPU's spare slabs are sorted into, by their caches. loom must repeat a run
/// exactly, wherever a cache lies.
pub(super) const SPARE_QUEUES: usize = if cfg!(loom) { 1 } else { 64 };

/// The slabs of [`crate::Reuse::Scanned`] that one CPU has made and that have ended.
pub(crate) struct Quarantine<P: Platform> {
    /// Since it was last sealed.
    pub(super) open: Queue<Slab<P>, Ended, P::Store>,
    pub(super) sealed: Queue<Slab<P>, Ended, P::Store>,
    pub(super) closing: Queue<Slab<P>, Closing, P::Store>,
    /// The size of what the platform has yet to count in `open`.
    pub(super) uncounted: Cell<usize, P::Store>,
    /// The size of all its slabs.
    pub(super) bytes: Cell<usize, P::Store>,
    pub(super) spares: [Queue<Slab<P>, Spare, P::Store>; SPARE_QUEUES],
}

pub(crate) type LockedQuarantine<P> = Locked<Quarantine<P>, <P as Platform>::Lock>;

/// The stage of a slab whose slots nobody holds or can get. It is in the table, and has its pages.
pub(crate) enum Ended {}

/// The stage of an ended slab that has left the table. It has its pages only under
/// [`Policy::defer_release`].
pub(crate) enum Retired {}

/// The stage of an ended slab that has left the table, and whose address is being closed. It has
/// its pages.
pub(crate) enum Closing {}

/// The stage of a slab that left the table a grace period ago, and whose address is closed. It has
/// its pages.
pub(crate) enum Spare {}

/// A cache. It lies in the metadata store, and a [`crate::OwnedCache`] owns it.
//
// # Invariants
//
// - It lies at `place`, and is not freed while `descriptors` is above zero.
// - It has two links for each possible CPU. A sheaf or shard that one leads to stays as long as the
//   cache. A partition that it leads to is never freed.
// - If it `is_debugged`, its policy has `defer_release`.
#[repr(C)]
pub struct Cache<P: Platform> {
    // The fast paths read only these.
    pub(super) sheaves: HeldSlice<SheafLink<P>>,
    pub(crate) geometry: Geometry,
    /// Absent only from the cache that stands for large objects.
    pub(crate) owner: Option<P::Owner>,
    pub(crate) policy: Policy,
    /// [`Geometry::choices`] if it has [`Policy::bounds`], and else zero.
    pub(crate) choices: u8,
    /// Whether it has [`crate::Bounds::has_canaries`].
    pub(crate) canaries: bool,
    pub(crate) is_debugged: bool,

    /// Those from number 1 on.
    pub(super) partitions: HeldSlice<Link<Self, P::Store>>,
    pub(crate) usercopy_region: Range<usize>,
    pub(super) node_shards: HeldSlice<LockedShard<P>>,
    pub(super) cpu_shards: HeldSlice<Link<CpuShard<P>, P::Store>>,
    /// A bit for each shard, which is set if it has slots to spare, and changes under its lock.
    pub(super) offers: HeldSlice<Cell<usize, P::Store>>,
    /// The flags that each of its slabs starts with.
    pub(super) slab_flags: u16,
    /// Its number as a partition, or zero.
    pub(crate) number: u8,
    /// A partition's allocations and frees in the period of the last, until it is busy and CPUs get
    /// sheaves. Neither need be exact.
    pub(crate) quiet_calls: Cell<u16, P::Store>,
    pub(crate) quiet_period: Cell<u16, P::Store>,
    /// How many more refills come before CPUs get shards of their own. It need not be exact.
    pub(crate) shared_refills: Cell<u16, P::Store>,
    pub(crate) object_size: usize,
    pub(crate) name: Name,
    pub(super) place: NonNull<Self>,
    /// The descriptors that point here, those of ended slabs included. The cache of large objects
    /// is never freed, and does not count them.
    pub(super) descriptors: Cell<usize, P::Store>,
}

pub(super) type SheafOf<P> = Sheaf<Slot<P>, <P as Platform>::Store>;
pub(super) type SheafLink<P> = Link<SheafOf<P>, <P as Platform>::Store>;

// SAFETY: What changes in a cache is atomic, and is guarded by a lock or belongs to one CPU.
unsafe impl<P: Platform> Sync for Cache<P> where P::Owner: Sync {}

/// Slabs of one cache on one NUMA node, which are one CPU's or else common to the node. It lies
/// behind a lock, with which it fills one cache line.
///
/// # Invariants
///
/// Each of its slabs is on `empty` if all its slots are free, and on no list if none is or if it is
/// moving. Otherwise it is on `reserved` if its pages are from the reserves, and else on `partial`.
pub(crate) struct Shard<P: Platform> {
    /// Those that have been here the longest come first.
    pub(super) partial: List<Slab<P>, P::Store>,
    pub(super) reserved: List<Slab<P>, P::Store>,
    pub(super) empty: List<Slab<P>, P::Store>,
    pub(super) empty_count: Cell<u16, P::Store>,
    pub(super) max_empty: Cell<u16, P::Store>,
    /// The nodes' shards are numbered first, and then the CPUs'.
    pub(crate) number: u16,
    /// The free slots that it does not offer to others. The shard of a node or of a stopped CPU
    /// keeps none.
    pub(super) keeps: Cell<u16, P::Store>,
    pub(crate) slabs: Cell<usize, P::Store>,
    pub(crate) slots: Cell<usize, P::Store>,
    pub(crate) free_slots: Cell<usize, P::Store>,
}

pub(crate) type LockedShard<P> = Locked<Shard<P>, <P as Platform>::Lock>;

/// A CPU's shard, and what can be known of it without its lock or its cache line.
#[repr(C)]
pub(crate) struct CpuShard<P: Platform> {
    pub(crate) shard: LockedShard<P>,
    pub(crate) number: u16,
    /// The node of its slabs, and of the arena that holds it.
    pub(super) node: Node,
    /// The number of `node`, but that of no node from when its CPU stops until it refills again.
    /// A refill compares nodes anyway, so it needs no test for a stopped shard.
    pub(super) serves: Cell<u16, P::Store>,
}

/// The descriptor of a slab or a large object.
///
/// # Invariants
///
/// - `objects` map entries follow it, and `objects` is at least 1 and at most `MapEntry::END`.
///   Then each slot has its callers if the cache keeps them, and a record if it is debugged.
/// - From `first_free` the free entries form a list of `objects - taken` slots. The lock of the
///   slab's shard guards that list, `taken`, `links`, `is_moving` and changes to `shard`.
/// - `shard` is the number of a shard that its cache has on its node.
/// - While it `is_moving` it has a free slot, and its `links` belong to whoever moves it.
/// - Each cached entry has at most one [`Slot`], perhaps stored in a sheaf.
/// - Under `SlabFlags::SCANNED`, `dead` is at most the number of dead entries, or else it is
///   `objects` and the slab has ended. Whoever raises it to `objects` owns the ended slab.
#[repr(C)]
pub(crate) struct Slab<P: Platform> {
    pub(super) links: Links<Self, P::Store>,
    pub(super) extension: Link<u8, P::Store>,
    /// It does not follow from `base`, which need not be the frame's only mapping.
    pub(crate) frame: Frame,
    pub(crate) base: Address,
    pub(crate) cache: Held<Cache<P>>,
    pub(crate) order: u8,
    pub(super) is_moving: Cell<u8, P::Store>,
    pub(crate) objects: u16,
    pub(super) flags: Cell<u16, P::Store>,
    pub(super) first_free: Cell<u16, P::Store>,
    pub(super) taken: Cell<u16, P::Store>,
    pub(super) dead: Cell<u16, P::Store>,
    pub(super) shard: Cell<u16, P::Store>,
    /// Under `SlabFlags::SCANNED`, the CPU that made it, in whose quarantine it will wait.
    pub(crate) maker: u16,
}

/// A borrow of a descriptor, from a pin, a [`Slot`] or the slab's owner.
pub(crate) type SlabRef<'a, P> = Meta<'a, Slab<P>>;

impl<P: Platform> Linked for Slab<P> {
    type Store = P::Store;

    #[inline]
    fn links(&self) -> &Links<Self, P::Store> {
        &self.links
    }
}

/// The ownership of one slot that is neither free nor handed out. Its slab cannot end meanwhile.
///
/// # Invariants
///
/// `entry` is the map entry for `address`. It is cached, and only this value may change it.
#[must_use]
pub(crate) struct Slot<P: Platform> {
    pub(super) address: Address,
    pub(super) entry: Held<Cell<u16, P::Store>>,
}
