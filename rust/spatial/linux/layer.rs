// SPDX-License-Identifier: GPL-2.0

//! The kernel's one instance of the layer.

use crate::glue::{self, gfp_t};
use crate::machine::Windows;
use core::arch::asm;
use ironheap_base::{Address, Block};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::bounding::Bounding;
use ironheap_linux::export;
use ironheap_linux::glue::{
    ironheap_cache_spec, ironheap_window_plan, IRONHEAP_GFP_NOFAIL as NOFAIL,
};
use ironheap_linux::machine::machine;
use ironheap_slab::CacheSpec;
use ironheap_spatial::{bounds_for, CacheKind, Canaries, Cells, NoCell, DICE_STEP};

/// What every free asks, and no stray write may change.
struct Settled {
    is_on: bool,
    canaries: Canaries,
    windows: Windows,
}

#[link_section = ".data..ro_after_init"]
static SETTLED: SetAtBoot<Settled> = SetAtBoot::new(Settled {
    is_on: false,
    canaries: Canaries::new([0; 2]),
    windows: Windows::NONE,
});

/// Absent unless this layer has the windows.
static CELLS: SetAtBoot<Option<Cells<Windows>>> = SetAtBoot::new(None);

/// The layer, as the heaps see it.
pub struct Spatial;

// SAFETY: `Cells` maps a block's own frames at an address that is aligned to its size, and keeps
// them there until `unmap`. Each page of the windows has a number of its own.
unsafe impl Bounding for Spatial {
    const IS_POSSIBLE: bool = true;

    #[inline(never)]
    unsafe fn map(block: &Block, gfp: gfp_t) -> Option<Address> {
        let Some(cells) = CELLS.get() else {
            return Some(block.base);
        };
        match cells.map(block.frame, block.order, gfp) {
            Err(NoCell::AllUsed) => {
                // SAFETY: It can be called in any context.
                unsafe { glue::spatial_windows_are_full() };
                (gfp & NOFAIL != 0).then_some(block.base)
            }
            mapped => mapped.ok(),
        }
    }

    #[inline(never)]
    unsafe fn unmap(block: &Block) {
        if let Some(cells) = CELLS.get() {
            cells.unmap(block.base, block.frame, block.order)
        }
    }

    #[inline(always)]
    fn page_number(address: Address) -> Option<usize> {
        SETTLED.get().windows.page_number(address)
    }

    #[inline(always)]
    fn canary(object: Address) -> u64 {
        SETTLED.get().canaries.of(object)
    }

    #[inline(always)]
    fn dice() -> u32 {
        let count: u64;
        // SAFETY: It is `this_cpu_add_return()`, which no interrupt can split.
        unsafe {
            asm!(
                "xadd qword ptr gs:[rip + spatial_dice], {}",
                inout(reg) DICE_STEP => count,
                options(nostack),
            );
        }
        ironheap_spatial::dice(count)
    }
}

/// The layer's say in a new cache.
pub fn adjust<Owner>(asked: &ironheap_cache_spec, mut spec: CacheSpec<Owner>) -> CacheSpec<Owner> {
    let kind = if asked.flags & glue::SPATIAL_SLAB_KMALLOC != 0 {
        let partitions = glue::SPATIAL_PARTITION_COUNT as u8;
        CacheKind::Kmalloc { partitions }
    } else if asked.flags & glue::SPATIAL_SLAB_ANY_SIZE != 0 {
        CacheKind::Bucket
    } else {
        CacheKind::Named
    };
    spec.policy.bounds = SETTLED.get().is_on.then(|| bounds_for(kind));
    spec
}

export!(
    /// # Safety
    ///
    /// It is called once, while one CPU runs and before the first cache is made. `plan` is from a
    /// claim of the windows that has succeeded, or else has a size of zero.
    unsafe fn spatial_start(plan: &ironheap_window_plan, mask: u64, factor: u64) {
        // SAFETY: That is the condition on `plan`. Nothing else runs, or has used the two statics.
        unsafe {
            let windows = Windows::new(plan);
            SETTLED.set(Settled {
                is_on: true,
                canaries: Canaries::new([mask, factor]),
                windows,
            });
            let cells = || Cells::new(windows, windows.addresses(), machine().cpus);
            CELLS.set((plan.size != 0).then(cells));
        }
    }

    fn spatial_size_windows(ram_end: usize) -> usize {
        ironheap_spatial::window_bytes(ram_end)
    }

    /// # Safety
    ///
    /// The caller may sleep, and holds the flushes' lock.
    unsafe fn spatial_flush_cells() {
        if let Some(cells) = CELLS.get() {
            cells.flush()
        }
    }
);
