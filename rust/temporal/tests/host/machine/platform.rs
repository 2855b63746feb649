// SPDX-License-Identifier: GPL-2.0

//! The machine as the heap sees it.

use super::mmu::{self, DIRECT_MAP};
use super::ram::{Observed, Request};
use super::system::{self, layer};
use super::tasks::{self, point, Event, Held, Hold};
use super::{config, memory, metadata, Host};
use ironheap_base::{
    Address, Block, Cpus, Effort, Frame, Node, PageSource, Placement, Purpose, RawLock, PAGE_SIZE,
};
use ironheap_slab::{Freed, Platform, Track};
use ironheap_temporal::{Frames, PageKind, UnusedAlias};
use std::num::NonZeroU32;
use std::ops::Range;

/// No other task runs while it is held.
pub struct Lock;

// SAFETY: There is no point under a lock, and the heap never takes one twice.
unsafe impl RawLock for Lock {
    type Saved = ();

    unsafe fn for_store() -> Self {
        Self
    }

    fn lock(&self) {
        std::mem::forget(Held::new(Hold::Lock))
    }

    unsafe fn unlock(&self, (): ()) {
        Held::release(Hold::Lock)
    }
}

// SAFETY: Each block was free. Metadata is real memory.
unsafe impl PageSource for Host {
    type Request = Request;
    type Owner = ();

    fn nodes() -> usize {
        config().nodes
    }

    fn frame_of(address: Address) -> Frame {
        let in_windows = layer().windows().frame_of(address, &Self::pin());
        in_windows.unwrap_or(Frame(address.offset_from(DIRECT_MAP) / PAGE_SIZE))
    }

    fn alloc(
        purpose: Purpose<()>,
        order: u8,
        at: Placement,
        _: Effort,
        _: Request,
    ) -> Option<Block> {
        point(Event::Other, 100);
        let node = match at {
            Placement::Anywhere => Self::local_node(),
            Placement::Prefer(node) | Placement::Only(node) => node,
        };
        let of_kind = |kind| {
            system::with(|kernel| kernel.slab_bytes += PAGE_SIZE << order);
            let frame = system::take_pages(node, order, kind);
            (mmu::direct_address(frame), frame)
        };
        let (base, frame) = match purpose {
            Purpose::Metadata => metadata::take(order).map(|it| (metadata::address_of(it), it))?,
            Purpose::Slab { .. } => of_kind(PageKind::Slab),
            Purpose::Large => of_kind(PageKind::Kernel),
        };
        Some(Block {
            base,
            frame,
            order,
            node,
            from_reserves: false,
        })
    }

    unsafe fn release(purpose: Purpose<()>, block: Block) {
        point(Event::Other, 100);
        if let Purpose::Metadata = purpose {
            return metadata::give_back(block.frame, block.order);
        }
        system::with(|kernel| kernel.slab_bytes -= block.bytes());
        memory::with(|memory| memory.give_back(block.frame, block.order))
    }

    fn may_use_reserves(_: Request) -> bool {
        false
    }

    fn policy_node() -> Node {
        Self::local_node()
    }

    fn may_fall_back_to(_: Node, _: Request) -> bool {
        true
    }

    unsafe fn start_grace_period() {
        unreachable!("every slab ends in a quarantine")
    }

    fn wait_for_grace_period() {
        unreachable!("no cache is destroyed")
    }
}

/// Shows the physical addresses of each page's part of a range, as this CPU accesses them.
fn for_each_part(
    start: Address,
    bytes: usize,
    is_write: bool,
    mut visit: impl FnMut(Range<usize>),
) {
    let (mut at, end) = (start.0, start.0 + bytes);
    while at < end {
        let part = end.min((at + 1).next_multiple_of(PAGE_SIZE)) - at;
        point(Event::Other, 1 + part as u64 / 64);
        let place = mmu::with(|mmu| mmu.access(tasks::current_cpu(), Address(at), is_write));
        visit(place..place + part);
        at += part;
    }
}

// SAFETY: An aliased block is one from `alloc` at another address. No cache has marks and no freed
// object is written, so `object_bytes` serves only to read a word that is zero.
unsafe impl Platform for Host {
    type Store = Observed;
    type Lock = Lock;

    const SCANS: bool = true;

    fn shuffle_seed() -> Option<u64> {
        None
    }

    unsafe fn construct((): &(), _: Address) {}

    unsafe fn freed(_: Freed<'_, Self>) {}

    unsafe fn alloc_aliased(
        purpose: Purpose<()>,
        order: u8,
        placement: Placement,
        effort: Effort,
        request: Request,
    ) -> Option<Block> {
        let block = Self::alloc(purpose, order, placement, effort, request)?;
        // SAFETY: The block is new.
        match unsafe { Self::realias(&block, effort, request) } {
            Some(base) => Some(Block { base, ..block }),
            None => {
                // SAFETY: Nothing refers to it.
                unsafe { Self::release(purpose, block) };
                None
            }
        }
    }

    unsafe fn unalias(block: &Block) {
        // SAFETY: The conditions are the same.
        (layer().windows()).unmap_unused(unsafe { UnusedAlias::new(block.base, block.order) })
    }

    unsafe fn realias(block: &Block, _: Effort, request: Request) -> Option<Address> {
        // SAFETY: The caller owns the block, which is aligned to its size.
        let frames = unsafe { Frames::new(block.frame, block.order) };
        layer().map(frames, request).ok()
    }

    fn direct_address(block: &Block) -> Address {
        mmu::direct_address(block.frame)
    }

    fn count_dead(_: &Self::Owner, bytes: usize) {
        system::with(|kernel| kernel.dead_bytes = kernel.dead_bytes.wrapping_add(bytes))
    }

    fn count_quarantined(bytes: usize) -> bool {
        system::pacer().count_quarantined(bytes)
    }

    fn pace(bytes: usize, _: Request) {
        system::pace(bytes)
    }

    unsafe fn wipe(start: Address, bytes: usize) {
        for_each_part(start, bytes, true, |part| memory::with(|it| it.wipe(part)))
    }

    unsafe fn is_zero(start: Address, bytes: usize) -> bool {
        for_each_part(start, bytes, false, |part| {
            let written = memory::with(|memory| memory.first_word(part));
            assert_eq!(written, None, "a freed object is not blank")
        });
        true
    }

    fn object_bytes(object: Address) -> *mut u8 {
        static ZEROS: [usize; PAGE_SIZE / 8] = [0; PAGE_SIZE / 8];
        assert_eq!(mmu::read(tasks::current_cpu(), object), 0);
        ZEROS.as_ptr().cast_mut().cast()
    }

    fn track(_: Option<Request>) -> Option<Track> {
        NonZeroU32::new(system::with(|kernel| kernel.stack)).map(Track::of_stack)
    }
}
