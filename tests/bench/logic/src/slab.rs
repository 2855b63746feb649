// SPDX-License-Identifier: GPL-2.0
//! Ironheap's allocator, with the size classes of `kmalloc`.

use std::sync::LazyLock;
use std::{array, ptr};

use anyhow::Result;
use ironheap_base::{Address, Name};
use ironheap_slab::{Cache, CacheSpec, Heap, HeapSpec, Policy};

use crate::allocator::Allocator;
use crate::machine::{self, Online, Process};
use crate::pages;

const WORD: usize = size_of::<usize>();
const LARGEST: usize = 2048;
const CLASSES: [usize; 11] = [8, 16, 32, 64, 96, 128, 192, 256, 512, 1024, LARGEST];
/// Linux's `PAGE_ALLOC_COSTLY_ORDER`.
const MAX_SLAB_ORDER: u8 = 3;

struct Kmalloc {
    heap: Heap<Process>,
    /// By the number of words in an object.
    caches: [&'static Cache<Process>; LARGEST / WORD + 1],
}

impl Kmalloc {
    fn new() -> Self {
        let spec = HeapSpec {
            frames: pages::FRAMES,
            alias_pages: 0,
            max_slab_order: MAX_SLAB_ORDER,
            large_name: Name::new(b"kmalloc-large"),
            scan_large: false,
            large_canaries: false,
        };
        // SAFETY: It gets only the caches that are made below.
        let heap = unsafe { Heap::new(spec, ()) }.expect("no memory for the heap");
        let classes = CLASSES.map(|size| {
            let spec = CacheSpec {
                name: Name::new(format!("kmalloc-{size}").as_bytes()),
                size,
                align: 1 << size.trailing_zeros(),
                usercopy_region: 0..0,
                policy: Policy::default(),
                owner: (),
            };
            let cache = heap.create_cache(spec, ()).expect("cannot make a cache");
            &**Box::leak(Box::new(cache))
        });
        let class_of = |words| CLASSES.partition_point(|&size| size < words * WORD);
        let caches = array::from_fn(|words| classes[class_of(words)]);
        Self { heap, caches }
    }
}

pub struct Slab {
    kmalloc: &'static Kmalloc,
    _online: Online,
}

impl Slab {
    pub fn for_this_thread() -> Result<Self> {
        static KMALLOC: LazyLock<Kmalloc> = LazyLock::new(Kmalloc::new);
        Ok(Self {
            _online: Online::next_cpu(),
            kmalloc: &KMALLOC,
        })
    }
}

// SAFETY: An object is a slot of a class that is large enough, and aligned at least to a word.
unsafe impl Allocator for Slab {
    /// It is a call, as it is in the kernel and in the libraries.
    #[inline(never)]
    fn alloc(&self, bytes: usize) -> *mut u8 {
        let Kmalloc { heap, caches } = self.kmalloc;
        let cache = caches.get(bytes.div_ceil(WORD));
        let object = cache.and_then(|cache| heap.alloc(cache, None, (), Address(0)));
        object.map_or(ptr::null_mut(), |object| object.0 as *mut u8)
    }

    #[inline(never)]
    unsafe fn free(&self, object: *mut u8) {
        let freed = self
            .kmalloc
            .heap
            .free(Address(object as usize), None, Address(0));
        freed.expect("a valid free was refused");
    }

    unsafe fn catch_up(&self) {
        while machine::take_grace_period() {
            // SAFETY: The heap has started one, and no thread is in the heap to hold a pin.
            unsafe { self.kmalloc.heap.grace_period_ended() };
        }
    }
}
