// SPDX-License-Identifier: GPL-2.0

//! Caches with [`Bounds`].

mod canaries;
mod order;
mod overruns;
mod partitions;

use crate::machine::{boot, heap, Config, Host};
use crate::support::*;
use ironheap_base::{Address, Node};
use ironheap_slab::{Asked, Bounds, Cache, CacheSpec, Debugging, OwnedCache, Reuse};

const PARTITIONS: usize = 8;

/// Each of these allocates or frees by a path of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Variant {
    Plain,
    Gated,
    /// Guarded too.
    Scanned,
    /// With every check but red zones.
    Debugged,
    ScannedAndDebugged,
}

use Variant::*;

const VARIANTS: [Variant; 5] = [Plain, Gated, Scanned, Debugged, ScannedAndDebugged];

impl Variant {
    fn is_scanned(self) -> bool {
        matches!(self, Scanned | ScannedAndDebugged)
    }

    fn config(self) -> Config {
        Config {
            gated: self == Gated,
            scan_large: self.is_scanned(),
            large_canaries: true,
            ..Config::default()
        }
    }

    /// A cache like those of `kmalloc()`.
    fn spec(self, size: usize) -> CacheSpec<u32> {
        let mut spec = spec("bounded", size);
        spec.usercopy_region = 0..size;
        spec.policy.bounds = Some(Bounds {
            has_canaries: true,
            takes_any_size: true,
            partitions: PARTITIONS as u8,
        });
        if self.is_scanned() {
            spec.policy.reuse = Reuse::Scanned;
            spec.policy.is_guarded = true;
        }
        if matches!(self, Debugged | ScannedAndDebugged) {
            spec.policy.debugging = Debugging {
                red_zones: false,
                ..Debugging::ALL
            };
        }
        spec
    }

    fn boot(self, size: usize) -> OwnedCache<Host> {
        boot(self.config());
        create(self.spec(size))
    }
}

fn asking(size: usize) -> Asked {
    Asked {
        caller: CALLER,
        size: size as u32,
        wants_zeros: false,
    }
}

/// Tries the fast path and then the slow one, as the platform does.
fn try_alloc(cache: &Cache<Host>, node: Option<Node>, asked: Asked) -> Option<Address> {
    (cache.alloc_bounded_cached(node, asked))
        .or_else(|| heap().alloc_bounded(cache, node, ORDINARY, asked))
}

fn alloc_sized(cache: &Cache<Host>, size: usize) -> Address {
    try_alloc(cache, None, asking(size)).expect("out of memory")
}

/// The same for a free. An error is the text of the report.
fn free_to(expected: Option<&Cache<Host>>, object: Address) -> Result<(), String> {
    (heap().free(object, expected, CALLER))
        .or_else(|_| heap().free_refused(object, expected, CALLER))
        .map_err(|violation| violation.to_string())
}

fn free(object: Address) -> Result<(), String> {
    free_to(None, object)
}

fn partition(whole: &Cache<Host>, number: usize) -> &Cache<Host> {
    heap().partition(whole, number, ORDINARY).unwrap()
}
