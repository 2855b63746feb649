// SPDX-License-Identifier: GPL-2.0

//! The system as the heap's platform. Each slab is one page.

use super::{ram, system};
use crate::machine::Host;
use ironheap_base::{
    Address, Block, Effort, Frame, Node, PageSource, Placement, PlainStore, Purpose, RawLock,
    PAGE_SIZE,
};
use ironheap_slab::{Freed, Platform};
use ironheap_temporal::{Allowed, PageKind, Supply};
use std::alloc::{alloc, Layout};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

#[derive(Default)]
pub struct Lock(AtomicBool);

// SAFETY: Whoever finds it held panics.
unsafe impl RawLock for Lock {
    type Saved = ();

    unsafe fn for_store() -> Self {
        Self::default()
    }

    fn lock(&self) {
        assert!(!self.0.swap(true, SeqCst), "a deadlock");
    }

    unsafe fn unlock(&self, (): ()) {
        self.0.store(false, SeqCst);
    }
}

// SAFETY: Metadata is new memory that is never freed. A slab is a page of RAM that was free.
unsafe impl PageSource for Host {
    type Request = ();
    type Owner = ();

    fn nodes() -> usize {
        1
    }

    fn frame_of(address: Address) -> Frame {
        ram::frame_of(address)
    }

    fn alloc(purpose: Purpose<()>, order: u8, _: Placement, _: Effort, (): ()) -> Option<Block> {
        let (base, frame) = if matches!(purpose, Purpose::Metadata) {
            let layout = Layout::from_size_align(PAGE_SIZE << order, PAGE_SIZE << order).unwrap();
            // SAFETY: The layout is not empty.
            (Address(unsafe { alloc(layout) } as usize), Frame(0))
        } else {
            assert_eq!(order, 0);
            let base = system().memory.borrow_mut().take(PageKind::Slab)?;
            (base, ram::frame_of(base))
        };
        Some(Block {
            base,
            frame,
            order,
            node: Node(0),
            from_reserves: false,
        })
    }

    unsafe fn release(purpose: Purpose<()>, block: Block) {
        if !matches!(purpose, Purpose::Metadata) {
            system().memory.borrow_mut().pages[block.frame.0].kind = PageKind::Free;
        }
    }

    fn may_use_reserves((): ()) -> bool {
        false
    }

    fn policy_node() -> Node {
        Node(0)
    }

    fn may_fall_back_to(_: Node, (): ()) -> bool {
        true
    }

    unsafe fn start_grace_period() {
        unreachable!("every slab ends in the quarantine")
    }

    fn wait_for_grace_period() {
        system().rotate()
    }
}

// SAFETY: An aliased block is one from `alloc` at another address. No cache is debugged.
unsafe impl Platform for Host {
    type Store = PlainStore;
    type Lock = Lock;

    const SCANS: bool = true;

    fn shuffle_seed() -> Option<u64> {
        None
    }

    unsafe fn alloc_aliased(
        purpose: Purpose<()>,
        order: u8,
        placement: Placement,
        effort: Effort,
        (): (),
    ) -> Option<Block> {
        // SAFETY: A page of RAM can be written in the direct map, and only such are released.
        let supply = unsafe {
            Supply::new(
                |effort| Self::alloc(purpose, order, placement, effort, ()),
                |block| Self::release(purpose, block),
            )
        };
        let allowed = Allowed {
            sleep: true,
            failure: true,
        };
        let system = system();
        (system.pacer).alloc(system.windows, supply, order, effort, allowed, |_| ())
    }

    fn count_dead(bytes: usize) {
        let counted = &system().dead_bytes;
        counted.set(counted.get().wrapping_add(bytes));
    }

    fn count_quarantined(bytes: usize) {
        system().pacer.count_quarantined(bytes)
    }

    unsafe fn construct((): &(), _: Address) {}

    unsafe fn freed(_: Freed<'_, Self>) {}
}
