// SPDX-License-Identifier: GPL-2.0

//! Linux's memory, as a scan sees it. `scan.c` stops the machine, and looks at each `struct page`.

use crate::arch;
use crate::glue;
use crate::machine::Linux;
use core::ffi::{c_ulong, c_void};
use core::ptr;
use ironheap_base::{Address, Frame};
use ironheap_linux::abi::pointer;
use ironheap_linux::export;
use ironheap_linux::machine::machine;
use ironheap_linux::memory::MetaMemory;
use ironheap_temporal::{Alone, IgnoredPages, PageFacts, PageKind, Ram, RamRun, Stopped};

// C passes each of these on by its address.
type Each<'a> = &'a (dyn Fn(&Stopped) + Sync);
type Last<'a> = &'a mut (dyn FnMut(&mut Alone) + Send);
type Walk<'a> = (&'a Stopped, &'a mut dyn FnMut(RamRun<'_>));

// SAFETY: `ironheap_stop_and_scan` keeps that order. A page stays in the direct map while the
// machine is stopped. `arch::skip` advances by whole words, and not beyond the end.
unsafe impl<M: MetaMemory> Ram for Linux<M> {
    fn stop_machine(each: Each<'_>, mut last: Last<'_>) -> usize {
        let (each, last) = (ptr::addr_of!(each), ptr::addr_of_mut!(last));
        // SAFETY: The collector may sleep, and keeps CPUs from coming and going. Both closures
        // outlive the call.
        unsafe { glue::ironheap_stop_and_scan(each.cast(), last.cast()) as usize }
    }

    #[inline]
    fn for_each_run(share: usize, stopped: &Stopped, visit: &mut dyn FnMut(RamRun<'_>)) -> bool {
        let mut walk: Walk<'_> = (stopped, visit);
        // SAFETY: The machine is stopped, and `walk` outlives the call.
        unsafe { glue::ironheap_walk_share(share as c_ulong, ptr::addr_of_mut!(walk).cast()) }
    }

    #[inline(always)]
    unsafe fn facts(frame: Frame) -> PageFacts {
        // SAFETY: RAM that is online has a `struct page`.
        let facts = unsafe { glue::ironheap_page_facts(frame.0 as c_ulong) };
        // The two are in the same order, so this comes to no more than a range check.
        let kind = match facts.kind {
            glue::IRONHEAP_PAGE_FREE => PageKind::Free,
            glue::IRONHEAP_PAGE_UNACCEPTED => PageKind::Unaccepted,
            glue::IRONHEAP_PAGE_POISONED_SLAB => PageKind::PoisonedSlab,
            glue::IRONHEAP_PAGE_SLAB => PageKind::Slab,
            glue::IRONHEAP_PAGE_POISONED => PageKind::Poisoned,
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
    unsafe fn readable_address(frame: Frame) -> Option<Address> {
        let address = machine().direct_address(frame);
        // SAFETY: It only walks the kernel's page tables, which nobody changes during the pause.
        unsafe { glue::ironheap_is_readable(pointer(address)) }.then_some(address)
    }

    #[inline]
    unsafe fn is_poisoned(address: Address) -> bool {
        // SAFETY: The address leads to RAM, which has a `struct page`.
        unsafe { glue::ironheap_is_poisoned(pointer(address)) }
    }

    #[inline(always)]
    unsafe fn skip(
        place: Address,
        end: Address,
        lowest: Address,
        ignored: &IgnoredPages,
    ) -> Address {
        // SAFETY: The words are mapped, or else poisoned, which halts the machine.
        unsafe { arch::skip(place, end, lowest, ignored) }
    }

    #[inline(always)]
    unsafe fn read(place: Address) -> Address {
        // SAFETY: The word is aligned, and is mapped or else halts the machine.
        unsafe { ptr::read_volatile(place.0 as *const Address) }
    }
}

export!(
    /// # Safety
    ///
    /// `each` is what `ironheap_stop_and_scan` was given. The machine is stopped, and
    /// [`ironheap_finish_scan`] has yet to be called.
    unsafe fn ironheap_scan_on_this_cpu(each: *const c_void) {
        // SAFETY: `stop_machine` passed an `Each`, and is still waiting. Only `Last` prunes.
        unsafe { (*each.cast::<Each<'_>>())(&Stopped::new()) }
    }

    /// # Safety
    ///
    /// `last` is what `ironheap_stop_and_scan` was given. The machine is stopped, and every CPU has
    /// returned from [`ironheap_scan_on_this_cpu`]. Only this one calls it.
    unsafe fn ironheap_finish_scan(last: *mut c_void) {
        // SAFETY: `stop_machine` passed a `Last`, and is still waiting. The other CPUs only spin.
        unsafe { (*last.cast::<Last<'_>>())(&mut Alone::new()) }
    }

    /// # Safety
    ///
    /// `walk` is what `ironheap_walk_share` was given, and the pages are RAM that is online.
    unsafe fn ironheap_scan_ram(walk: *mut c_void, pfn: usize, pages: usize) {
        // SAFETY: `for_each_run` passed a `Walk`, and is still waiting. The frames are online.
        unsafe {
            let (stopped, visit) = &mut *walk.cast::<Walk<'_>>();
            visit(RamRun::new(Frame(pfn)..Frame(pfn + pages), stopped))
        }
    }
);
