// SPDX-License-Identifier: GPL-2.0

//! A cache: objects of one size, and the policy for them.

use crate::arena::Arena;
use crate::debug::Debugging;
use crate::geometry::Geometry;
use crate::meta::{Link, Meta, MetaSlice, Pointer};
use crate::node::NodeSlabs;
use crate::platform::Unplaced;
use crate::platform::{Cell, Locked, Platform};
use crate::policy::{Policy, Reuse};
use crate::sheaf::{OpenSheaf, Sheaf};
use crate::slab::Route;
use core::mem::size_of;
use core::ops::{Deref, Range};
use core::ptr::NonNull;
use ironheap_base::{Name, Node, Purpose};

/// What a new cache should be.
#[derive(Clone, Debug)]
pub struct CacheSpec<Owner> {
    /// The name in reports.
    pub name: Name,
    /// The size of an object.
    pub size: usize,
    /// Its alignment.
    pub align: usize,
    /// The bytes of an object that may be copied to and from user space.
    pub usercopy_region: Range<usize>,
    /// What is special about the cache.
    pub policy: Policy,
    /// What the platform wants to know of it.
    pub owner: Owner,
}

impl<Owner> CacheSpec<Owner> {
    /// The same cache, for a platform that knows something else of it.
    pub fn with_owner<New>(self, owner: New) -> CacheSpec<New> {
        CacheSpec {
            name: self.name,
            size: self.size,
            align: self.align,
            usercopy_region: self.usercopy_region,
            policy: self.policy,
            owner,
        }
    }
}

/// How much a cache holds. It is exact while nobody allocates or frees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Its slabs.
    pub slabs: usize,
    /// The slots in them.
    pub slots: usize,
    /// The slots in sheaves.
    pub cached: usize,
    /// The slots that are live or dead.
    pub in_use: usize,
}

/// A cache. It lies in the metadata store, and an [`OwnedCache`] owns it.
#[repr(C)]
pub struct Cache<P: Platform> {
    // The fast paths read only these three.
    /// One for each possible CPU, made on first use.
    sheaves: MetaSlice<Link<Sheaf<P>, P>>,
    geometry: Geometry,
    /// Absent only from the cache that stands for large objects.
    owner: Option<P::Owner>,

    nodes: MetaSlice<Locked<NodeSlabs<P>, P>>,
    pub(crate) policy: Policy,
    pub(crate) route_reasons: u16,
    is_debugged: bool,
    object_size: usize,
    usercopy_region: Range<usize>,
    name: Name,
    /// Where the cache itself is, for its slabs to point to.
    place: NonNull<u8>,
    /// The descriptors that point here, retired ones included.
    pub(crate) descriptors: Cell<usize, P>,
}

// SAFETY: What changes in a cache is atomic, and is guarded by a lock or belongs to one CPU.
unsafe impl<P: Platform> Sync for Cache<P> where P::Owner: Sync {}

impl<P: Platform> Cache<P> {
    pub(crate) fn new(
        spec: CacheSpec<Option<P::Owner>>,
        geometry: Geometry,
        arena: &Arena<P>,
        request: P::Request,
    ) -> Option<Meta<Self>> {
        let reasons = [
            (spec.owner.is_none(), Route::LARGE),
            (spec.policy.watch_frees, Route::WATCHED),
            (spec.policy.reuse == Reuse::Delayed, Route::DELAYED),
            (spec.policy.reuse == Reuse::Scanned, Route::SCANNED),
        ];
        let bytes = size_of::<Self>()
            + MetaSlice::<Link<Sheaf<P>, P>>::bytes(P::possible())
            + MetaSlice::<Locked<NodeSlabs<P>, P>>::bytes(P::nodes());
        let place = arena.alloc(bytes, request)?;
        let new_node = |_| Locked::<_, P>::unplaced(NodeSlabs::new(geometry.empty_slabs_kept()));
        // SAFETY: `place` has room for the cache and both arrays, which are all made of words.
        unsafe {
            let arrays = NonNull::new_unchecked(place.as_ptr().add(size_of::<Self>()));
            let sheaves = MetaSlice::new::<P>(arrays, P::possible(), |_| Pointer::empty());
            let cache = Self {
                nodes: MetaSlice::new::<P>(sheaves.end(), P::nodes(), new_node),
                sheaves,
                geometry,
                owner: spec.owner,
                policy: spec.policy,
                route_reasons: reasons.iter().map(|&(on, bit)| u16::from(on) * bit).sum(),
                is_debugged: spec.policy.debugging.any(),
                object_size: spec.size,
                usercopy_region: spec.usercopy_region,
                name: spec.name,
                place,
                descriptors: Cell::<_, P>::unplaced(0),
            };
            Some(Meta::new::<P>(place, cache))
        }
    }

    /// The name in reports.
    pub fn name(&self) -> Name {
        self.name
    }

    /// How objects lie in slabs.
    #[inline(always)]
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// When its slots are used again.
    pub fn reuse(&self) -> Reuse {
        self.policy.reuse
    }

    /// The checks that it was asked for and can have.
    pub fn debugging(&self) -> Debugging {
        self.policy.debugging
    }

    #[inline(always)]
    pub(crate) fn is_debugged(&self) -> bool {
        self.is_debugged
    }

    /// How much of a slot its holder may use.
    pub fn usable_size(&self) -> usize {
        if self.is_debugged {
            self.object_size
        } else {
            self.geometry.stride()
        }
    }

    /// What the platform knows of the cache. The one that stands for large objects has nothing.
    #[inline(always)]
    pub fn owner(&self) -> Option<&P::Owner> {
        self.owner.as_ref()
    }

    /// Counts its slabs and slots.
    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        for node in self.nodes.iter().map(|node| node.lock()) {
            usage.slabs += node.slabs.get();
            usage.slots += node.slots.get();
            usage.in_use += node.slots.get() - node.free_slots.get();
        }
        usage.cached = self.all_sheaves().map(|sheaf| sheaf.len()).sum();
        usage.in_use = usage.in_use.saturating_sub(usage.cached);
        usage
    }

    /// Whether `cpu` had slots in its sheaf a moment ago.
    pub fn has_cached_on(&self, cpu: usize) -> bool {
        self.sheaf_of(cpu).is_some_and(|sheaf| sheaf.len() != 0)
    }

    /// Whether `length` bytes from `offset` in an object may be copied to or from user space.
    #[inline(always)]
    pub fn allows_user_copy(&self, offset: usize, length: usize) -> bool {
        let room = self.usercopy_region.end.checked_sub(offset);
        offset >= self.usercopy_region.start && room.is_some_and(|room| length <= room)
    }

    pub(crate) fn usercopy_region(&self) -> &Range<usize> {
        &self.usercopy_region
    }

    /// What [`OwnedCache::into_raw`] gives for it.
    pub fn as_raw(&self) -> NonNull<Self> {
        self.place.cast()
    }

    pub(crate) fn as_meta(&self) -> Meta<Self> {
        // SAFETY: `new` put the cache there, and it never moves.
        unsafe { Meta::from_raw(self.place) }
    }

    pub(crate) fn purpose(&self, objects: u16) -> Purpose<P::Owner> {
        self.owner
            .map_or(Purpose::Large, |owner| Purpose::Slab { owner, objects })
    }

    #[inline(always)]
    pub(crate) fn node(&self, node: Node) -> &Locked<NodeSlabs<P>, P> {
        &self.nodes[usize::from(node.0)]
    }

    pub(crate) fn all_nodes(&self) -> &[Locked<NodeSlabs<P>, P>] {
        &self.nodes
    }

    pub(crate) fn all_sheaves(&self) -> impl Iterator<Item = Meta<Sheaf<P>>> + '_ {
        self.sheaves.iter().filter_map(Pointer::acquire)
    }

    pub(crate) fn sheaf_of(&self, cpu: usize) -> Option<Meta<Sheaf<P>>> {
        self.sheaves.get(cpu)?.acquire()
    }

    #[inline(always)]
    pub(crate) fn sheaf_link(&self, pin: &P::Pin) -> &Link<Sheaf<P>, P> {
        // SAFETY: There is a link for each possible CPU, and `Cpus` promises one of those.
        unsafe { self.sheaves.get_unchecked(P::current(pin)) }
    }

    /// Opens this CPU's sheaf, unless there is none yet or the interrupted code has it open.
    #[inline(always)]
    pub(crate) fn open_sheaf<'a>(&'a self, pin: &'a P::Pin) -> Option<OpenSheaf<'a, P>> {
        // SAFETY: The sheaf is this CPU's, and the result cannot outlive the pin.
        unsafe { OpenSheaf::new(self.sheaf_link(pin).get()?) }
    }
}

/// The ownership of a cache. Dropping it leaks the cache; see [`crate::Heap::destroy_cache`].
pub struct OwnedCache<P: Platform>(pub(crate) Meta<Cache<P>>);

// SAFETY: It gives only shared access, and a cache may be destroyed on any CPU.
unsafe impl<P: Platform> Send for OwnedCache<P> where Cache<P>: Sync {}
// SAFETY: It gives only shared access.
unsafe impl<P: Platform> Sync for OwnedCache<P> where Cache<P>: Sync {}

impl<P: Platform> OwnedCache<P> {
    /// Turns the ownership into a pointer that other languages can hold.
    pub fn into_raw(self) -> NonNull<Cache<P>> {
        self.0.place().cast()
    }

    /// Undoes [`OwnedCache::into_raw`].
    ///
    /// # Safety
    ///
    /// `cache` came from there, and no other use of it follows.
    pub unsafe fn from_raw(cache: NonNull<Cache<P>>) -> Self {
        // SAFETY: It came from a `Meta`.
        Self(unsafe { Meta::from_raw(cache.cast()) })
    }
}

impl<P: Platform> Deref for OwnedCache<P> {
    type Target = Cache<P>;

    fn deref(&self) -> &Cache<P> {
        &self.0
    }
}
