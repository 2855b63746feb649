// SPDX-License-Identifier: GPL-2.0

//! Which caches can be protected, and what is special about one that is.

use core::ffi::CStr;
use ironheap_slab::{Debugging, Policy, Reuse};

const LARGEST_OBJECT: usize = 512 * 1024;

/// What the creator of a cache asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct CacheRequest {
    /// `SLAB_KSMAP`
    pub protected: bool,
    /// `SLAB_KSMAP_HIDDEN`
    pub hidden: bool,
    /// It has a constructor.
    pub constructor: bool,
    /// It has a usercopy region.
    pub usercopy: bool,
    /// `SLAB_TYPESAFE_BY_RCU`
    pub typesafe_by_rcu: bool,
    /// `SLAB_CACHE_DMA` or `SLAB_CACHE_DMA32`
    pub dma: bool,
    /// The size of an object.
    pub size: usize,
    /// Its alignment.
    pub align: usize,
}

impl CacheRequest {
    /// Why the cache cannot be made. The same is refused while the layer is off, so that what
    /// works there works everywhere.
    pub fn refusal(&self) -> Option<&'static CStr> {
        if !self.protected {
            (self.hidden).then_some(c"SLAB_KSMAP_HIDDEN without SLAB_KSMAP")
        } else if self.constructor {
            Some(c"SLAB_KSMAP with a constructor")
        } else if self.usercopy {
            Some(c"SLAB_KSMAP with a usercopy window")
        } else if self.typesafe_by_rcu {
            Some(c"SLAB_KSMAP with SLAB_TYPESAFE_BY_RCU")
        } else if self.dma {
            Some(c"SLAB_KSMAP with a DMA flag")
        } else if self.size.max(self.align) > LARGEST_OBJECT {
            Some(c"SLAB_KSMAP with objects above 512 KiB")
        } else {
            None
        }
    }
}

/// The only options of the kernel that act on each free of a protected object.
#[derive(Clone, Copy, Debug, Default)]
pub struct FreeWatchers {
    /// kmemleak is built in.
    pub kmemleak: bool,
    /// Freed objects are zeroed.
    pub init_on_free: bool,
}

/// The policy of a protected cache that would otherwise have had `ordinary`.
pub fn protected_policy(ordinary: Policy, watchers: FreeWatchers) -> Policy {
    Policy {
        // An alias would be a way around the gate.
        reuse: match ordinary.reuse {
            Reuse::Scanned => Reuse::Delayed,
            other => other,
        },
        watch_frees: watchers.kmemleak || watchers.init_on_free,
        // An object that a pinned task has checked stays one of this cache's while it writes.
        defer_release: true,
        // The checks write to objects, which only the gate can.
        debugging: Debugging::default(),
        // So does a canary, and no overflow can reach these objects.
        bounds: None,
        ..ordinary
    }
}
