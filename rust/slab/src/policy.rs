// SPDX-License-Identifier: GPL-2.0

//! What is special about a cache, and how that follows from its flags.

/// When a freed slot may be handed out again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reuse {
    /// At once.
    #[default]
    Immediate,
    /// Not until a scan has found no pointer to it, or [`crate::Heap::free_dead_if`] allows it.
    /// A slab stays while it has a dead slot, so it needs no address of its own.
    Delayed,
    /// Not until a scan has found no pointer to it. Slabs lie at addresses of their own, and wait
    /// in a quarantine when they end. See [`crate::DeadSlab`].
    Scanned,
}

/// What is checked in a cache. Damage goes to [`crate::Platform::damaged`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Debugging {
    /// Compare a slab's free list with its map at each allocation and free.
    pub free_list: bool,
    /// Keep known bytes on both sides of each object.
    pub red_zones: bool,
    /// Keep known bytes in each free object.
    pub poison: bool,
    /// Record where each object was allocated and freed.
    pub store_user: bool,
}

impl Debugging {
    /// Every check.
    pub const ALL: Self = Self {
        free_list: true,
        red_zones: true,
        poison: true,
        store_user: true,
    };

    /// Whether anything is checked.
    #[inline]
    pub fn any(self) -> bool {
        self != Self::default()
    }
}

/// What keeps the objects of a cache apart. A cache that has this picks each slot at random, and
/// its first slabs are as small as they can be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    /// Record the size and the caller of each allocation, keep a canary in the rest of the slot,
    /// and refuse the free of an object that has written there. A cache with red zones has those
    /// instead, and one whose objects all fill their slots has none.
    pub has_canaries: bool,
    /// Each allocation may ask for less than the cache's size.
    pub takes_any_size: bool,
    /// How many partitions it can have, besides itself. See [`crate::Heap::partition`].
    pub partitions: u8,
}

/// What is special about a cache. None of it slows down a cache that does without.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// When slots are used again.
    pub reuse: Reuse,
    /// Call [`crate::Platform::construct`] for each object of a new slab, or in a guarded cache as
    /// each is handed out.
    pub construct: bool,
    /// Call [`crate::Platform::freed`] for each free.
    pub watch_frees: bool,
    /// Record who allocated and freed each object, and hand objects out zeroed or freshly
    /// constructed. They are wiped as they are freed, and checked before they are used again. It
    /// takes a `reuse` that is not immediate, and only a scanned slab is checked as it ends.
    pub is_guarded: bool,
    /// Readers that hold no reference may use a freed object for a grace period. So a guarded cache
    /// wipes it only before it is used again, and cannot check it.
    pub has_late_readers: bool,
    /// Keep an empty slab's pages for a grace period, for readers that hold no reference.
    pub defer_release: bool,
    /// The usercopy region holds none of the kernel's pointers, so a scan may leave it out.
    pub holds_user_data: bool,
    /// Check each allocation and free. Objects are then freed by [`crate::Heap::free_debugged`].
    pub debugging: Debugging,
    /// It takes a platform with [`crate::Platform::BOUNDS`].
    pub bounds: Option<Bounds>,
}

/// What a cache's creator and `slab_debug=` ask for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requested {
    /// It has a constructor.
    pub constructor: bool,
    /// `SLAB_TYPESAFE_BY_RCU`
    pub typesafe_by_rcu: bool,
    /// The checks.
    pub debugging: Debugging,
}

/// The options of the kernel that concern every cache.
#[derive(Clone, Copy, Debug, Default)]
pub struct KernelOptions {
    /// KASAN, which has a quarantine, red zones and poison of its own, and prepares each object.
    pub kasan: bool,
    /// Freed objects are zeroed, unless what they hold is still of use.
    pub init_on_free: bool,
    /// A debugger, such as lockdep or kmemleak, must see every free.
    pub watches_frees: bool,
}

impl Policy {
    /// Whether each slot that is not live holds only zeros, but for stray writes.
    #[inline(always)]
    pub fn wipes(&self) -> bool {
        self.is_guarded && !self.has_late_readers && !self.debugging.poison
    }

    /// The policy of a new cache, which the platform may then adjust.
    #[inline]
    pub fn choose(requested: Requested, kernel: KernelOptions) -> Self {
        let mut debugging = requested.debugging;
        debugging.red_zones &= !kernel.kasan;
        debugging.poison &= !kernel.kasan;
        let keeps_contents = requested.constructor || requested.typesafe_by_rcu || debugging.poison;
        Self {
            reuse: if kernel.kasan {
                Reuse::Delayed
            } else {
                Reuse::Immediate
            },
            construct: requested.constructor || kernel.kasan,
            watch_frees: kernel.watches_frees || kernel.init_on_free && !keeps_contents,
            is_guarded: false,
            has_late_readers: requested.typesafe_by_rcu,
            defer_release: requested.typesafe_by_rcu,
            holds_user_data: false,
            debugging,
            bounds: None,
        }
    }
}
