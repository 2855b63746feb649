// SPDX-License-Identifier: GPL-2.0

//! The two threads, which are in `threads.c`, and what wakes them.

use crate::glue::{self, ironheap_need};
use core::mem::MaybeUninit;
use ironheap_base::PAGE_SIZE;
use ironheap_linux::export;
use ironheap_temporal::{Memory, Need, Pacer, Threads};

pub(crate) static PACER: Pacer<KernelThreads> = Pacer::new(KernelThreads);

pub(crate) struct KernelThreads;

impl Threads for KernelThreads {
    #[inline]
    fn wake_rotator(&self) {
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_wake_rotator() }
    }

    #[inline]
    fn wake_scanner(&self) {
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_wake_scanner() }
    }

    fn memory(&self) -> Memory {
        let mut memory = MaybeUninit::<glue::ironheap_memory>::uninit();
        // SAFETY: The shim fills it in, and can be called in any context.
        let memory = unsafe {
            glue::ironheap_measure_memory(memory.as_mut_ptr());
            memory.assume_init()
        };
        Memory {
            usable: memory.usable,
            available: memory.available,
            slabs: memory.slabs,
        }
    }

    #[inline]
    fn dead_bytes(&self) -> usize {
        // SAFETY: It only adds up numbers.
        unsafe { ironheap_linux::glue::ironheap_dead_bytes() }
    }

    #[inline]
    fn outsider_bytes(&self) -> usize {
        // SAFETY: It only reads a number.
        unsafe { glue::ironheap_outsider_bytes() }
    }

    fn drain(&self) {
        // SAFETY: It takes its own locks, and the caller may sleep.
        unsafe { glue::ironheap_rotate_locked(glue::IRONHEAP_ROTATE_AND_DRAIN) }
    }

    fn between_rotations(&self, work: &mut dyn FnMut()) {
        // SAFETY: A scan may sleep, and holds no lock that comes after this one.
        unsafe { glue::ironheap_lock_rotations() };
        work();
        // SAFETY: It was locked above.
        unsafe { glue::ironheap_unlock_rotations() }
    }
}

export!(
    fn ironheap_is_rotation_wanted() -> bool {
        PACER.is_rotation_wanted()
    }

    fn ironheap_want_scan(need: ironheap_need) {
        PACER.want_scan(match need {
            glue::IRONHEAP_AT_LEISURE => Need::AtLeisure,
            glue::IRONHEAP_AT_ONCE => Need::AtOnce,
            _ => Need::AsLastResort,
        })
    }

    fn ironheap_want_drain() {
        PACER.want_drain()
    }

    fn ironheap_cgroup_allowance() -> usize {
        PACER.cgroup_allowance()
    }

    fn ironheap_reclaimable_pages() -> usize {
        PACER.reclaimable() / PAGE_SIZE
    }

    fn ironheap_ask_for_pages(pages: usize) {
        PACER.ask_for(pages.saturating_mul(PAGE_SIZE))
    }
);
