// SPDX-License-Identifier: GPL-2.0

//! A simulated machine that checks the allocator's side of the platform's contracts.
//!
//! Each thread has its own, so tests run in parallel. Its CPUs run one at a time: a test says
//! which, and when a grace period ends.

pub mod aliases;
mod buddy;
mod cpu;
pub mod debug;
pub mod guard;
pub mod lines;
mod memory;
mod pages;
mod store;

pub use cpu::{
    cpu, is_pinned, next_tick, on_cpu, on_interrupt_point, switch_to, without_interrupts,
};
pub use memory::Memory;
pub use pages::{HeldBlock, Kind, Pages, Request};
pub use store::{write_word, TwoMappingStore};

use ironheap_base::{Address, Block, Effort, Name, PageSource, Placement, Purpose, Violation};
use ironheap_slab::{Caller, Freed, Heap, HeapSpec, History, Platform, Track};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ptr::NonNull;

/// The platform.
pub struct Host;

/// What a machine is made of. CPU `n` is on node `n % nodes`.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub cpus: usize,
    pub nodes: usize,
    pub max_slab_order: u8,
    pub shuffle: bool,
    pub scan_large: bool,
    pub large_canaries: bool,
    /// The store asks for the fast paths that open a gate once.
    pub gated: bool,
    /// What the heap is told of the number of frames.
    pub frames: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            cpus: 4,
            nodes: 1,
            max_slab_order: 3,
            shuffle: true,
            scan_large: false,
            large_canaries: false,
            gated: false,
            frames: Memory::FRAMES,
        }
    }
}

/// A call of [`Platform::freed`].
#[derive(Debug, PartialEq)]
pub struct SeenFree {
    pub owner: Option<u32>,
    pub address: Address,
    pub bytes: usize,
    pub index: usize,
    pub extension: Option<NonNull<u8>>,
}

thread_local! {
    static CONFIG: Cell<Config> = Cell::default();
    static HEAP: Cell<Option<&'static Heap<Host>>> = const { Cell::new(None) };
    static PAGES: RefCell<Option<Pages>> = const { RefCell::new(None) };
    static SEEDS: Cell<u64> = const { Cell::new(0) };
    static THROWS: Cell<u64> = const { Cell::new(0) };
    pub static SEEN_FREES: RefCell<Vec<SeenFree>> = const { RefCell::new(Vec::new()) };
    /// By the serial number of the new block.
    pub static REUSED_EXTENSIONS: RefCell<BTreeMap<usize, NonNull<u8>>> = RefCell::default();
}

/// Replaces this thread's machine. The memory of the last one, and so its heap, goes.
pub fn boot(config: Config) -> &'static Heap<Host> {
    CONFIG.set(config);
    PAGES.set(Some(Pages::new(config.nodes)));
    SEEDS.set(0);
    THROWS.set(0);
    SEEN_FREES.take();
    REUSED_EXTENSIONS.take();
    cpu::reset();
    aliases::reset();
    debug::reset();
    guard::reset();
    let spec = HeapSpec {
        frames: config.frames,
        alias_pages: 0,
        max_slab_order: config.max_slab_order,
        large_name: Name::new(b"large"),
        scan_large: config.scan_large,
        large_canaries: config.large_canaries,
    };
    // SAFETY: A test uses one machine at a time, so all its caches are this heap's.
    let heap = unsafe { Heap::new(spec, Request::ORDINARY) };
    HEAP.set(Some(Box::leak(Box::new(heap.expect("no first block")))));
    self::heap()
}

pub fn heap() -> &'static Heap<Host> {
    HEAP.get().expect("no machine")
}

pub fn config() -> Config {
    CONFIG.get()
}

/// Gives `work` the page allocator. It must not call the heap.
pub fn pages<R>(work: impl FnOnce(&mut Pages) -> R) -> R {
    PAGES.with_borrow_mut(|pages| work(pages.as_mut().expect("no machine")))
}

/// The block that `address` must be in, or be an alias of.
pub fn block_of(address: Address) -> HeldBlock {
    let block = pages(|pages| pages.block_around(Memory::direct(address)));
    block.unwrap_or_else(|| panic!("{address:x?} is in no block"))
}

/// Ends the grace period under way, and says whether there was one.
pub fn end_grace_period() -> bool {
    assert!(!is_pinned(), "a grace period cannot end under a pin");
    let ended = pages(Pages::end_grace_period);
    if ended {
        // SAFETY: One was started and not yet reported, and there is no pin.
        unsafe { heap().grace_period_ended() };
    }
    ended
}

// SAFETY: An aliased block is one of `alloc` at another base. `debug::contents` has bytes of its
// own for each block, which `aliases::open` zeroes, and extensions are the default ones.
unsafe impl Platform for Host {
    type Store = TwoMappingStore;
    type Lock = cpu::Lock;

    const SCANS: bool = true;
    const BOUNDS: bool = true;
    const REUSES_EXTENSIONS: bool = true;

    fn extension_reused(block: &Block, array: NonNull<u8>) {
        REUSED_EXTENSIONS.with_borrow_mut(|all| all.insert(block_of(block.base).serial, array));
    }

    fn shuffle_seed() -> Option<u64> {
        let seed = crate::support::scramble(SEEDS.replace(SEEDS.get() + 1));
        config().shuffle.then_some(seed)
    }

    fn dice() -> u32 {
        crate::support::scramble(!THROWS.replace(THROWS.get() + 1)) as u32
    }

    /// Of the same form as the kernel's.
    fn canary(object: Address) -> u64 {
        crate::support::scramble(object.0 as u64) & !0xff01 | 0x80
    }

    unsafe fn alloc_aliased(
        purpose: Purpose<u32>,
        order: u8,
        placement: Placement,
        effort: Effort,
        request: Request,
    ) -> Option<Block> {
        Self::alloc(purpose, order, placement, effort, request).map(aliases::open)
    }

    unsafe fn unalias(block: &Block) {
        aliases::close(block);
    }

    unsafe fn realias(block: &Block, _: Effort, _: Request) -> Option<Address> {
        cpu::assert_unlocked("a call for an alias");
        cpu::interrupt_point();
        aliases::reopen(block)
    }

    fn direct_address(block: &Block) -> Address {
        Memory::direct(block.base)
    }

    fn is_direct(address: Address) -> bool {
        Memory::direct(address) == address
    }

    fn count_dead(_: &Self::Owner, bytes: usize) {
        aliases::count_dead(bytes);
    }

    fn count_quarantined(bytes: usize) -> bool {
        aliases::count_quarantined(bytes)
    }

    fn pace(bytes: usize, _: Request) {
        cpu::assert_unlocked("pacing");
        guard::hooks(|hooks| hooks.paced.push(bytes));
    }

    fn may_await_scan(_: Request) -> bool {
        guard::hooks(|hooks| hooks.awaited_scan.is_some())
    }

    fn await_scan() -> bool {
        assert!(!is_pinned(), "a sleep under a pin");
        guard::hooks(|hooks| hooks.awaited_scan.take()).expect("no scan to wait for")()
    }

    fn plain_caller(address: Address) -> Option<Caller> {
        address.0.try_into().ok().map(Caller)
    }

    fn caller(address: Address) -> Caller {
        Self::plain_caller(address).unwrap_or(guard::FAR_CALLER)
    }

    unsafe fn wipe(start: Address, bytes: usize) {
        cpu::assert_unlocked("a wipe");
        cpu::interrupt_point();
        guard::hooks(|hooks| hooks.wiped += bytes);
        debug::overwrite(start, bytes, 0);
    }

    fn is_shared(_: &Block) -> bool {
        guard::hooks(|hooks| hooks.shares_large_objects)
    }

    unsafe fn extension_ended(_: &u32, array: NonNull<u8>, objects: u16) {
        cpu::assert_unlocked("the hook for extensions");
        assert!(is_pinned(), "the hook for extensions ran without a pin");
        guard::hooks(|hooks| hooks.ended_extensions.push((array, objects.into())));
    }

    fn track(_: Option<Request>) -> Option<Track> {
        cpu::assert_unlocked("the hook for tracks");
        debug::next_track()
    }

    fn damaged(violation: &Violation, history: &History) {
        cpu::assert_unlocked("a report");
        debug::note_damage(violation, history);
    }

    fn object_bytes(object: Address) -> *mut u8 {
        debug::contents(object)
    }

    unsafe fn construct(owner: &u32, object: Address) {
        cpu::assert_unlocked("a constructor");
        match Self::is_direct(object) {
            true => pages(|pages| pages.note_constructed(*owner, object)),
            false => guard::construct(object),
        }
    }

    unsafe fn freed(object: Freed<'_, Self>) {
        cpu::assert_unlocked("the hook for frees");
        assert!(is_pinned(), "the hook for frees ran without a pin");
        let seen = SeenFree {
            owner: object.owner.copied(),
            address: object.address,
            bytes: object.bytes,
            index: object.index,
            extension: object.extension,
        };
        SEEN_FREES.with_borrow_mut(|frees| frees.push(seen));
        // The hook may free other objects, which is what an interrupt does too.
        cpu::interrupt_point();
    }
}
