// SPDX-License-Identifier: GPL-2.0

//! A scan for pointers. `scan.c` stops the machine, and says which pages may hold any.

use super::reader::Reader;
use crate::glue::{
    self, IRONHEAP_GFP_KERNEL as KERNEL, IRONHEAP_GFP_NORETRY as NORETRY,
    IRONHEAP_GFP_NOWARN as NOWARN,
};
use crate::heap::with_heap;
use crate::platform::{cond_resched, Linux};
use core::ffi::c_void;
use core::ops::Range;
use core::ptr;
use ironheap_base::{Address, Frame, Name};
use ironheap_slab::{Heap, Platform};
use ironheap_temporal::{Collector, Swept};

pub(super) struct Outcome {
    pub(super) blocked_pages: usize,
    pub(super) bytes: usize,
    pub(super) pause_ns: usize,
}

/// What the collector leaves for the CPU that ends the pause, and gets back.
struct Pause<'a> {
    collector: &'a mut Collector<'static, Linux>,
    swept: Option<Swept<Linux>>,
}

pub(super) fn scan(collector: &mut Collector<'static, Linux>) -> Outcome {
    if let Some(records) = collector.wanted_shelf() {
        // The OOM killer may be waiting for this scan.
        collector.grow_shelf(records, KERNEL | NORETRY | NOWARN);
    }
    let mut pause = Pause {
        collector,
        swept: None,
    };
    with_heap!(|heap| heap.mark_candidates(cond_resched));
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    crate::ksmap::with_protected_heap(|heap| heap.mark_candidates(cond_resched));
    // SAFETY: The collector keeps CPUs from coming and going, and `pause` outlives the call.
    let measured = unsafe { glue::ironheap_stop_and_scan(ptr::addr_of_mut!(pause).cast()) };
    let mut blocked_pages = 0;
    if let Some(swept) = pause.swept {
        blocked_pages = swept.blocked_pages;
        // SAFETY: Each CPU flushed its TLB as the pause ended.
        unsafe { swept.free_tables() };
        with_heap!(|heap| heap.free_candidates(cond_resched));
        #[cfg(CONFIG_IRONHEAP_KSMAP)]
        crate::ksmap::with_protected_heap(|heap| heap.free_candidates(cond_resched));
    }
    Outcome {
        blocked_pages,
        bytes: measured.bytes as usize,
        pause_ns: measured.nanoseconds as usize,
    }
}

/// # Safety
///
/// As for [`Reader::read`].
#[no_mangle]
unsafe extern "C" fn ironheap_scan_range(
    reader: &mut Reader,
    start: Address,
    bytes: usize,
) -> usize {
    // SAFETY: The caller vouches for it.
    unsafe { reader.read(start..start.plus(bytes)) }
}

/// Other caches' user windows also hold the kernel's pointers, as `kvm_vcpu`'s does.
fn has_user_bytes(cache: Name) -> bool {
    cache.starts_with(b"msg_msg-") || cache == Name::new(b"skbuff_small_head")
}

/// # Safety
///
/// The machine is stopped.
unsafe fn scan_slab<P: Platform>(
    reader: &mut Reader,
    heap: &Heap<P>,
    frame: Frame,
    has_poison: bool,
) -> usize {
    let mut bytes = 0;
    heap.for_each_live_range(frame, &P::pin(), has_user_bytes, |range| {
        // SAFETY: A live object is mapped.
        bytes += unsafe { reader.read_healthy(range, has_poison) };
    });
    bytes
}

/// Scans the live objects of the slab that starts at `frame`, and returns their size.
///
/// # Safety
///
/// The machine is stopped.
#[no_mangle]
unsafe extern "C" fn ironheap_scan_slab(
    reader: &mut Reader,
    frame: usize,
    has_poison: bool,
) -> usize {
    // SAFETY: The caller vouches for it.
    unsafe { with_heap!(|heap| scan_slab(reader, heap, Frame(frame), has_poison)) }
}

/// Scans what the other layers keep in metadata, sweeps, and returns how many bytes it read.
///
/// # Safety
///
/// `pause` is what [`scan`] passed. The machine is stopped, every other CPU has done its part, and
/// each flushes its TLB before it goes on.
#[no_mangle]
unsafe extern "C" fn ironheap_finish_scan(
    reader: &mut Reader,
    pause: *mut c_void,
    met_poison: bool,
) -> usize {
    let mut bytes = 0;
    #[allow(unused_mut, unused_variables)]
    let mut scan = |range: Range<Address>| {
        // SAFETY: The machine is stopped, and the layers show what is mapped.
        bytes += unsafe { reader.read_healthy(range, met_poison) };
    };
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    crate::ksmap::for_each_readable_object(&mut scan);
    #[cfg(CONFIG_IRONHEAP_LISTS)]
    crate::lists::for_each_page(&mut scan);

    // SAFETY: The caller vouches for all of it.
    unsafe {
        let pause = &mut *pause.cast::<Pause<'_>>();
        pause.swept = Some(pause.collector.sweep());
    }
    bytes
}
