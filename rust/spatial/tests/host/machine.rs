// SPDX-License-Identifier: GPL-2.0

//! A machine with page tables, and TLBs that forget nothing until they are flushed.
//!
//! Every block that a test maps is checked against all that the machine has ever mapped.

use ironheap_base::{Address, Frame, PAGE_SHIFT, PAGE_SIZE};
use ironheap_spatial::{Cells, Local, Machine, NoCell, Shared};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

pub const MIB: usize = 1 << 20;

const START: Address = Address(0xffff_a000_0000_0000);
const ENTRIES: usize = 512;
const TABLE_BYTES: usize = ENTRIES * PAGE_SIZE;
const PRESENT: u64 = 1;
const FLAGS: u64 = 1 << 63 | 0x163;

thread_local! {
    static CPU: Cell<usize> = const { Cell::new(0) };
    static IS_ATOMIC: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
struct Cpu {
    local: Mutex<Local>,
    tlb: Mutex<BTreeMap<Address, Frame>>,
}

#[derive(Default)]
pub struct Hardware {
    tables: Vec<OnceLock<Vec<AtomicU64>>>,
    cpus: Vec<Cpu>,
    shared: Mutex<Shared>,
    is_flush_wanted: AtomicBool,
    /// How many more tables there is memory for.
    pub tables_left: AtomicUsize,
    pub asks: AtomicUsize,
    pub flushes: AtomicUsize,
    /// Runs once, when the TLBs are empty but the flush has not returned.
    pub late_in_flush: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

fn atomically<R>(work: impl FnOnce() -> R) -> R {
    let before = IS_ATOMIC.replace(true);
    let result = work();
    IS_ATOMIC.set(before);
    result
}

impl Machine for &Hardware {
    type Request = ();

    fn entry(&self, address: Address) -> Option<&AtomicU64> {
        let page = address.offset_from(START) / PAGE_SIZE;
        Some(&self.tables[page / ENTRIES].get()?[page % ENTRIES])
    }

    fn mapping(&self, frame: Frame) -> u64 {
        (frame.0 as u64) << PAGE_SHIFT | FLAGS
    }

    fn make_table(&self, address: Address, (): ()) -> Option<()> {
        assert!(!IS_ATOMIC.get(), "a call for pages under a lock");
        let table = &self.tables[address.offset_from(START) / TABLE_BYTES];
        if table.get().is_none() {
            let take_one = |left: usize| left.checked_sub(1);
            (self.tables_left.fetch_update(SeqCst, SeqCst, take_one)).ok()?;
            table.get_or_init(|| (0..ENTRIES).map(|_| AtomicU64::new(0)).collect());
        }
        // So that another thread may take the tract meanwhile.
        std::thread::yield_now();
        Some(())
    }

    fn with_local<R>(&self, work: impl FnOnce(&mut Local) -> R) -> R {
        atomically(|| work(&mut self.cpus[CPU.get()].local.try_lock().unwrap()))
    }

    fn with_shared<R>(&self, work: impl FnOnce(&mut Shared) -> R) -> R {
        atomically(|| work(&mut self.shared.lock().unwrap()))
    }

    fn ask_for_flush(&self) {
        self.asks.fetch_add(1, SeqCst);
        self.is_flush_wanted.store(true, SeqCst);
    }

    fn flush_everywhere(&self) {
        assert!(!IS_ATOMIC.get(), "a sleep under a lock");
        self.flushes.fetch_add(1, SeqCst);
        (self.cpus.iter()).for_each(|cpu| cpu.tlb.lock().unwrap().clear());
        if let Some(work) = self.late_in_flush.lock().unwrap().take() {
            work()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub address: Address,
    pub first: Frame,
    pub order: u8,
}

impl Block {
    fn end(&self) -> Address {
        self.address.plus(PAGE_SIZE << self.order)
    }

    fn pages(self) -> impl Iterator<Item = (Address, Frame)> {
        (0..1 << self.order).map(move |page| {
            let address = self.address.plus(page * PAGE_SIZE);
            (address, Frame(self.first.0 + page))
        })
    }

    fn guards(&self) -> [Address; 2] {
        [Address(self.address.0 - PAGE_SIZE), self.end()]
    }
}

pub struct System {
    pub hardware: &'static Hardware,
    cells: Cells<&'static Hardware>,
    /// The end of each block that there has ever been, and whether it is mapped now.
    ever: Mutex<BTreeMap<Address, (Address, bool)>>,
    next_frame: AtomicUsize,
    flushing: Mutex<()>,
}

pub fn boot(cpus: usize) -> &'static System {
    boot_with_windows(cpus, 4096 * MIB)
}

pub fn boot_with_windows(cpus: usize, bytes: usize) -> &'static System {
    let hardware = &*Box::leak(Box::new(Hardware {
        tables: (0..bytes / TABLE_BYTES).map(|_| OnceLock::new()).collect(),
        cpus: (0..cpus).map(|_| Cpu::default()).collect(),
        tables_left: AtomicUsize::new(usize::MAX),
        ..Hardware::default()
    }));
    switch_to(0);
    Box::leak(Box::new(System {
        hardware,
        cells: Cells::new(hardware, START..START.plus(bytes), cpus),
        ever: Mutex::default(),
        next_frame: AtomicUsize::new(0),
        flushing: Mutex::default(),
    }))
}

/// Says which CPU this thread is.
pub fn switch_to(cpu: usize) {
    CPU.set(cpu)
}

impl System {
    /// Maps frames that have never been mapped.
    pub fn try_map(&self, order: u8) -> Result<Block, NoCell> {
        self.map_frames(Frame(self.next_frame.fetch_add(1024, SeqCst)), order)
    }

    pub fn map(&self, order: u8) -> Block {
        self.try_map(order).unwrap()
    }

    pub fn map_many(&self, order: u8, count: usize) -> Vec<Block> {
        (0..count).map(|_| self.map(order)).collect()
    }

    pub fn map_frames(&self, first: Frame, order: u8) -> Result<Block, NoCell> {
        let block = Block {
            address: self.cells.map(first, order, ())?,
            first,
            order,
        };
        assert_eq!(block.address.0 % (PAGE_SIZE << order), 0, "misaligned");
        self.record(block);
        let [before, after] = block.guards();
        for cpu in &self.hardware.cpus {
            for (&page, &frame) in cpu.tlb.lock().unwrap().range(before..=after) {
                assert!(page != before && page != after, "a guard is in a TLB");
                let true_frame = Frame(first.0 + page.offset_from(block.address) / PAGE_SIZE);
                assert_eq!(frame, true_frame, "a TLB is stale at {page:x?}");
            }
        }
        self.touch(block);
        Ok(block)
    }

    pub fn unmap(&self, block: Block) {
        self.touch(block);
        self.ever.lock().unwrap().get_mut(&block.address).unwrap().1 = false;
        self.cells.unmap(block.address, block.first, block.order);
        // It stays in this CPU's chain at least until the next call.
        assert!(block.pages().all(|(page, _)| self.walk(page).is_none()));
    }

    pub fn unmap_all(&self, blocks: impl IntoIterator<Item = Block>) {
        blocks.into_iter().for_each(|block| self.unmap(block))
    }

    pub fn flush(&self) {
        let _alone = self.flushing.lock().unwrap();
        self.cells.flush()
    }

    pub fn flush_if_asked(&self) {
        if self.hardware.is_flush_wanted.swap(false, SeqCst) {
            self.flush()
        }
    }

    pub fn tables(&self) -> usize {
        let tables = self.hardware.tables.iter();
        tables.filter(|table| table.get().is_some()).count()
    }

    /// Holds that no block has ever had a guard of this one, or a part of it.
    fn record(&self, block: Block) {
        let mut ever = self.ever.lock().unwrap();
        if let Some(earlier) = ever.insert(block.address, (block.end(), true)) {
            assert_eq!(earlier, (block.end(), false), "{block:x?} is taken");
        }
        let below = ever.range(..block.address).next_back();
        assert!(below.map_or(START, |(_, it)| it.0) < block.address);
        let above = ever.range(block.address.plus(1)..).next();
        assert!(above.map_or(true, |(&start, _)| block.end() < start));
    }

    /// Checks the block's entries and its guards, and puts both of its ends in this CPU's TLB.
    fn touch(&self, block: Block) {
        assert_eq!(block.guards().map(|guard| self.walk(guard)), [None; 2]);
        let mut tlb = self.hardware.cpus[CPU.get()].tlb.lock().unwrap();
        for (page, frame) in block.pages() {
            assert_eq!(self.walk(page), Some(self.hardware.mapping(frame)));
            if page == block.address || page.plus(PAGE_SIZE) == block.end() {
                tlb.insert(page, frame);
            }
        }
    }

    /// The entry that maps `page`, if one does.
    fn walk(&self, page: Address) -> Option<u64> {
        let entry = self.hardware.entry(page)?.load(SeqCst);
        (entry & PRESENT != 0).then_some(entry)
    }
}
