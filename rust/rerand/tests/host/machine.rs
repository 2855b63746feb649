// SPDX-License-Identifier: GPL-2.0

//! Page tables, a TLB that forgets nothing until it is flushed, and wrappers as `call.S` has them.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ironheap_base::{Address, Frame, PlainStore, StoreBox, PAGE_SHIFT, PAGE_SIZE};
use ironheap_rerand::plan::RunFlags;
use ironheap_rerand::{Code, Counter, Counters, KeyPage, Layout, Machine, Mover, OutOfMemory};
use ironheap_rerand::{ModuleId, Stack, Table, STACKS_PER_CPU};

type Generation = ironheap_rerand::Generation<PlainStore>;

pub const CPUS: usize = 2;
pub const MS: u64 = 1_000_000;

const PRESENT: u64 = 1;
const LINK: u64 = PRESENT | 0x2;
pub const CODE: u64 = PRESENT | 0x10;
pub const KEY: u64 = PRESENT | 0x20;
pub const STACK: u64 = PRESENT | 0x40;
const ACCESSED: u64 = 0x100;
const FRAME_MASK: u64 = 0x000f_ffff_ffff_f000;
const START: Address = Address(0xffa0_0080_0000_0000);
/// Modules' frames are the page numbers of their load addresses, which lie above every other frame.
const FIRST_MODULE_PAGE: usize = 1 << 32;

#[derive(Default)]
pub struct Host {
    levels: usize,
    pages: RefCell<Vec<&'static Table>>,
    free: RefCell<BTreeSet<usize>>,
    /// What some CPU has looked up since the last flush, and the tables that it went through.
    tlb: RefCell<BTreeMap<usize, (Frame, u64)>>,
    walked: RefCell<BTreeSet<usize>>,
    /// The links on the way, by their level and the part of the address that leads to them.
    links: RefCell<BTreeMap<(usize, usize), Frame>>,
    counters: RefCell<Vec<[[usize; 2]; CPUS]>>,
    pools: RefCell<[[Option<&'static Stack>; STACKS_PER_CPU]; CPUS]>,
    seed: Cell<u64>,
    pub clock: Cell<u64>,
    pub records: Cell<usize>,
    pub flushes: Cell<usize>,
    pub is_watched: Cell<bool>,
    /// So many more allocations succeed, if it is set.
    pub allowance: Cell<Option<usize>>,
    /// It runs once, after the next sum of counters.
    pub after_sum: Cell<Option<Box<dyn FnOnce()>>>,
    /// Entries that are still in a CPU's store buffer, which only a fence empties.
    buffered: RefCell<Vec<(Counters, usize)>>,
}

/// A task in a module.
pub struct Call {
    pub base: Address,
    counters: Counters,
}

/// A mover for a region of 2^`bits` pages.
pub fn start(levels: usize, bits: u32, stacks: bool) -> (&'static Host, Mover<&'static Host>) {
    let host = &*Box::leak(Box::new(Host {
        levels,
        ..Host::default()
    }));
    let top = host.new_page().unwrap();
    let top_shift = PAGE_SHIFT + 9 * (levels as u32 - 1);
    let last = START.0 + ((PAGE_SIZE << bits) - 1);
    for index in (START.0 >> top_shift)..=(last >> top_shift) {
        let link = (host.new_page().unwrap().0 << PAGE_SHIFT) as u64 | LINK;
        host.table(top)[index % 512].store(link, Relaxed);
    }
    let layout = Layout {
        top,
        levels,
        start: START,
        pages: 1 << bits,
        link_bits: LINK,
        code_bits: CODE,
        key_bits: KEY,
        stack_bits: STACK,
        accessed_bit: ACCESSED,
        frame_mask: FRAME_MASK,
    };
    (host, Mover::new(host, layout, stacks))
}

pub fn module(number: usize, pages: usize, flags: RunFlags) -> Code {
    Code {
        module_id: ModuleId(number),
        load_address: Address((FIRST_MODULE_PAGE + (number << 20)) << PAGE_SHIFT),
        pages,
        current: Address(Box::into_raw(Box::new(0usize)) as usize),
        flags,
    }
}

pub fn generation_of(code: &Code) -> &'static Generation {
    // SAFETY: The constant leads to a word that leads to a generation, and neither is freed.
    unsafe { &***(code.current.0 as *const *const *const Generation) }
}

pub fn base_of(code: &Code) -> Address {
    Address(generation_of(code).base.get())
}

pub fn page_number(address: Address) -> usize {
    address.offset_from(START) / PAGE_SIZE
}

impl Host {
    /// What a CPU reaches at `address`, and with which rights.
    pub fn access(&self, address: Address) -> Option<(Frame, u64)> {
        let page = address.0 >> PAGE_SHIFT;
        if let Some(&cached) = self.tlb.borrow().get(&page) {
            return Some(cached);
        }
        let mut found = (Frame(0), LINK);
        for level in (0..self.levels).rev() {
            assert_eq!(found.1, LINK);
            self.walked.borrow_mut().insert(found.0 .0);
            let way = (level, page >> (9 * level));
            if let Some(&cached) = self.links.borrow().get(&way) {
                found.0 = cached;
                continue;
            }
            let entry = &self.table(found.0)[way.1 % 512];
            if entry.load(Relaxed) & PRESENT == 0 {
                return None;
            }
            let entry = entry.fetch_or(ACCESSED, Relaxed) & !ACCESSED;
            let frame = Frame((entry & FRAME_MASK) as usize >> PAGE_SHIFT);
            found = (frame, entry & !FRAME_MASK);
            if level > 0 {
                self.links.borrow_mut().insert(way, frame);
            }
        }
        self.walked.borrow_mut().insert(found.0 .0);
        self.tlb.borrow_mut().insert(page, found);
        Some(found)
    }

    /// Whether all of `code` can be run at `base`.
    pub fn runs(&self, code: &Code, base: Address) -> bool {
        (0..code.pages * PAGE_SIZE).step_by(PAGE_SIZE).all(|at| {
            self.access(base.plus(at)) == Some((self.code_frame(code.load_address.plus(at)), CODE))
        })
    }

    pub fn key(&self, code: &Code, base: Address) -> u64 {
        let (frame, bits) = self.access(base.plus(code.pages * PAGE_SIZE)).unwrap();
        assert_eq!(bits, KEY);
        self.table(frame)[0].load(Relaxed)
    }

    pub fn enter(&self, code: &Code, cpu: usize) -> Call {
        self.count_entry(generation_of(code), cpu)
    }

    /// For a wrapper that read its generation some time ago.
    pub fn count_entry(&self, generation: &Generation, cpu: usize) -> Call {
        self.buffered.borrow_mut().push((generation.counters, cpu));
        Call {
            base: Address(generation.base.get()),
            counters: generation.counters,
        }
    }

    pub fn leave(&self, call: Call, cpu: usize) {
        // Stores become visible in order.
        self.drain_buffers();
        self.counters.borrow_mut()[call.counters.0][cpu][Counter::Left as usize] += 1;
    }

    fn drain_buffers(&self) {
        for (counters, cpu) in self.buffered.take() {
            self.counters.borrow_mut()[counters.0][cpu][Counter::Entered as usize] += 1;
        }
    }

    pub fn take_stack(&self, cpu: usize) -> Option<(&'static Stack, Address)> {
        let is_won = |stack: &&Stack| stack.state.fetch_or(Stack::BUSY, Relaxed) & Stack::BUSY == 0;
        let stack = self.pools.borrow()[cpu]
            .into_iter()
            .flatten()
            .find(is_won)?;
        Some((stack, Address(stack.top.load(Relaxed))))
    }

    pub fn pages_in_use(&self) -> usize {
        self.pages.borrow().len() - self.free.borrow().len()
    }

    fn allocate(&self) -> Result<(), OutOfMemory> {
        if let Some(left) = self.allowance.get() {
            (self.allowance).set(Some(left.checked_sub(1).ok_or(OutOfMemory)?));
        }
        Ok(())
    }
}

pub fn give_back(stack: &Stack) {
    stack.state.store(Stack::USED, Relaxed);
}

impl Machine for &Host {
    type Store = PlainStore;

    fn new_record<T: 'static>(&self, value: T) -> Result<StoreBox<T, PlainStore>, OutOfMemory> {
        self.allocate()?;
        self.records.set(self.records.get() + 1);
        let place = Box::leak(Box::new(std::mem::MaybeUninit::<T>::uninit()));
        // SAFETY: The place is new, and is never freed.
        Ok(unsafe { StoreBox::new(std::ptr::NonNull::from(place).cast(), value) })
    }

    fn new_stack_record(&self, stack: Stack) -> Result<&'static Stack, OutOfMemory> {
        self.new_record(stack).map(StoreBox::share)
    }

    fn new_key_page(&self) -> Result<KeyPage, OutOfMemory> {
        let (frame, address) = (self.new_page()?, Address(0));
        Ok(KeyPage { address, frame })
    }

    fn write_constant(&self, place: Address, word: usize) {
        // SAFETY: `module` has made a word there.
        unsafe { *(place.0 as *mut usize) = word }
    }

    fn new_page(&self) -> Result<Frame, OutOfMemory> {
        self.allocate()?;
        let mut pages = self.pages.borrow_mut();
        let frame = self.free.borrow_mut().pop_first().unwrap_or_else(|| {
            pages.push(Box::leak(Box::new([const { AtomicU64::new(0) }; 512])));
            pages.len() - 1
        });
        pages[frame].iter().for_each(|it| it.store(0, Relaxed));
        Ok(Frame(frame))
    }

    fn free_page(&self, frame: Frame) {
        assert!(
            !self.walked.borrow().contains(&frame.0),
            "a CPU can still reach it"
        );
        assert!(self.free.borrow_mut().insert(frame.0), "it is free already");
    }

    fn table(&self, frame: Frame) -> &Table {
        assert!(!self.free.borrow().contains(&frame.0), "it has been freed");
        self.pages.borrow()[frame.0]
    }

    fn code_frame(&self, load_address: Address) -> Frame {
        Frame(load_address.0 >> PAGE_SHIFT)
    }

    fn write_key(&self, KeyPage { frame: page, .. }: KeyPage, key: u64) {
        assert!(
            !self.walked.borrow().contains(&page.0),
            "an old alias would show it"
        );
        self.table(page)[0].store(key, Relaxed);
    }

    fn new_counters(&self) -> Result<Counters, OutOfMemory> {
        self.allocate()?;
        self.counters.borrow_mut().push(Default::default());
        Ok(Counters(self.counters.borrow().len() - 1))
    }

    fn sum(&self, counters: Counters, which: Counter) -> usize {
        let of_cpus = self.counters.borrow()[counters.0];
        if let Some(meanwhile) = self.after_sum.take() {
            meanwhile();
        }
        of_cpus.iter().map(|it| it[which as usize]).sum()
    }

    fn cpus(&self) -> usize {
        CPUS
    }

    fn offer_stack(&self, cpu: usize, slot: usize, stack: &'static Stack) {
        self.pools.borrow_mut()[cpu][slot] = Some(stack);
    }

    fn stacks_are_watched(&self) -> bool {
        self.is_watched.get()
    }

    fn fence_everywhere(&self) {
        self.drain_buffers();
    }

    fn flush_everywhere(&self) {
        self.drain_buffers();
        self.flushes.set(self.flushes.get() + 1);
        self.tlb.borrow_mut().clear();
        self.walked.borrow_mut().clear();
        self.links.borrow_mut().clear();
    }

    fn random(&self) -> u64 {
        use std::hash::{DefaultHasher, Hash, Hasher};
        let mut hasher = DefaultHasher::new();
        self.seed.replace(self.seed.get() + 1).hash(&mut hasher);
        hasher.finish()
    }

    fn now(&self) -> u64 {
        self.clock.get()
    }
}
