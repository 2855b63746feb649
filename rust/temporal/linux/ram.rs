// SPDX-License-Identifier: GPL-2.0

//! Linux's memory, as a scan sees it.

use crate::machine::Linux;
use crate::{crew, glue};
use core::ffi::c_ulong;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Range;
use ironheap_base::{Address, Frame};
use ironheap_linux::abi::pointer;
use ironheap_linux::memory::MetaMemory;
use ironheap_temporal::{KernelTables, Machine, PageFacts, PageKind, Ram};

/// # Invariants
///
/// Interrupts were turned off for this value, and these are the flags from before.
pub(crate) struct Quiet(c_ulong, PhantomData<*const ()>);

impl Drop for Quiet {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: The flags are this CPU's, which the value cannot leave.
        unsafe { glue::ironheap_allow_interrupts(self.0) }
    }
}

/// # Invariants
///
/// Page faults were disabled once for this value, in this task.
pub(crate) struct Reading(PhantomData<*const ()>);

impl Drop for Reading {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: It undoes what was done for this value.
        unsafe { glue::ironheap_end_reading() }
    }
}

// SAFETY: Linux frees one of the kernel's page tables only after a flush by IPI, but for memory
// hot-remove, which locks them. The patch that adds that also has it ignore bit 11 in a link.
// `sift.S` writes at most one word for each that it reads, and `crew.c` waits for every CPU.
unsafe impl<M: MetaMemory> Ram for Linux<M> {
    type Quiet = Quiet;
    type Reading = Reading;

    fn kernel_tables() -> KernelTables {
        let mut tables = MaybeUninit::<glue::ironheap_kernel_tables>::uninit();
        // SAFETY: The shim fills it in, with a table that lasts for ever.
        unsafe {
            glue::ironheap_describe_tables(tables.as_mut_ptr());
            let tables = tables.assume_init();
            KernelTables {
                top: &*tables.top.cast(),
                levels: tables.levels,
                untracked: Address(tables.untracked_start as usize)
                    ..Address(tables.untracked_end as usize),
            }
        }
    }

    fn with_tables_locked(work: &mut dyn FnMut()) {
        // SAFETY: A scan may sleep, and holds no lock that comes after this one.
        unsafe { glue::ironheap_lock_tables() };
        work();
        // SAFETY: It was locked above.
        unsafe { glue::ironheap_unlock_tables() }
    }

    #[inline(always)]
    fn hold_interrupts() -> Quiet {
        // SAFETY: It can be called in any context.
        Quiet(unsafe { glue::ironheap_hold_interrupts() }, PhantomData)
    }

    fn split_mapping(address: Address) -> bool {
        // SAFETY: A scan may sleep, and the shim checks the address.
        unsafe { glue::ironheap_split_mapping(address.0 as c_ulong) }
    }

    fn set_tracking(is_on: bool) {
        // SAFETY: A scan may sleep, and holds no lock that this takes.
        unsafe { glue::ironheap_set_tracking(is_on) }
    }

    fn stop_machine(task: &(dyn Fn(usize) + Sync)) {
        crew::stop_machine(task)
    }

    fn online_cpus() -> usize {
        // SAFETY: It only reads a number.
        unsafe { glue::ironheap_online_cpus() as usize }
    }

    #[inline]
    fn now() -> u64 {
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_now_ns() }
    }

    #[inline]
    fn relax() {
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_relax() }
    }

    fn local_frames() -> Range<Frame> {
        // SAFETY: It only reads numbers.
        let frames = unsafe { glue::ironheap_local_frames() };
        Frame(frames.start as usize)..Frame(frames.end as usize)
    }

    #[inline(always)]
    unsafe fn facts(frame: Frame) -> PageFacts {
        // SAFETY: The frame has a `struct page`, which stays for as long as the pin.
        let facts = unsafe { glue::ironheap_page_facts(frame.0 as c_ulong) };
        // The two are in the same order, so this comes to no more than a range check.
        let kind = match facts.kind {
            glue::IRONHEAP_PAGE_FREE => PageKind::Free,
            glue::IRONHEAP_PAGE_POISONED => PageKind::Poisoned,
            glue::IRONHEAP_PAGE_SLAB => PageKind::Slab,
            glue::IRONHEAP_PAGE_TYPED => PageKind::Typed,
            glue::IRONHEAP_PAGE_USER => PageKind::User,
            glue::IRONHEAP_PAGE_METADATA => PageKind::Metadata,
            glue::IRONHEAP_PAGE_CONSTANT => PageKind::Constant,
            _ => PageKind::Kernel,
        };
        let pages = facts.pages as usize;
        PageFacts { kind, pages }
    }

    #[inline(always)]
    fn is_cached(frame: Frame) -> bool {
        // SAFETY: It only walks the direct map's tables, which stay while their RAM is read.
        unsafe { glue::ironheap_is_cached(pointer(Self::address_of(frame))) }
    }

    #[inline(always)]
    fn begin_reading() -> Reading {
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_begin_reading() };
        Reading(PhantomData)
    }

    #[inline(always)]
    unsafe fn sift(from: Address, count: usize, lowest: Address, to: *mut usize) -> usize {
        // SAFETY: `to` has the space, and a fault on a word is fixed up.
        unsafe { glue::ironheap_sift(from.0 as _, count, lowest.0 as c_ulong, to.cast()) }
    }
}
