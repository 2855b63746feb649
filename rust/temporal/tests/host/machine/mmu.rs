// SPDX-License-Identifier: GPL-2.0

//! The kernel's page tables, and the CPUs that walk them.
//!
//! A CPU's TLB caches each page's entry with its dirty bit, and its paging-structure cache has the
//! links on the way. It keeps both until it is told otherwise, and marks only what it walks anew.

use super::{memory, metadata, Config, TIB};
use foldhash::HashMap;
use ironheap_base::{Address, Frame, PAGE_SHIFT, PAGE_SIZE};
use ironheap_temporal::{EntryBits, Method, Table};
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub const PRESENT: u64 = 1;
const WRITABLE: u64 = 1 << 1;
const USER: u64 = 1 << 2;
const ACCESSED: u64 = 1 << 5;
const DIRTY: u64 = 1 << 6;
const LARGE: u64 = 1 << 7;
const WAS_ACCESSED: u64 = 1 << 11;
const FRAME_MASK: u64 = 0x000f_ffff_ffff_f000;
const KEY_SHIFT: u32 = 59;

const LINK: u64 = PRESENT | WRITABLE | ACCESSED | DIRTY;
const PAGE: u64 = LINK | 1 << 63;

pub const DIRECT_MAP: Address = Address(0xffff_8880_0000_0000);

/// A CPU that has cached so many entries drops them all.
const CAPACITY: usize = 1024;

/// What a CPU's registers hold.
pub type Registers = [usize; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    NotPresent,
    ClosedKey,
}

#[derive(Default)]
pub struct Cpu {
    pub registers: Registers,
    pub is_stopped: bool,
    pub(super) rights: u32,
    /// By [`tag`].
    tlb: HashMap<usize, u64>,
    /// The same, with the generation of the table that each leads to.
    links: HashMap<usize, (Frame, u32)>,
}

#[derive(Default)]
pub struct Mmu {
    top: usize,
    levels: u32,
    pub cpus: Vec<Cpu>,
}

thread_local! {
    static MMU: RefCell<Mmu> = RefCell::default();
}

pub fn with<R>(work: impl FnOnce(&mut Mmu) -> R) -> R {
    MMU.with_borrow_mut(work)
}

pub(super) fn entry_bits(method: Method) -> EntryBits {
    EntryBits {
        page: PAGE | if method == Method::Pku { USER } else { 0 },
        link: LINK | USER,
        frame_mask: FRAME_MASK,
    }
}

/// The direct map gets the largest pages that fit.
pub(super) fn reset(config: &Config) {
    let cpu = |_| Cpu {
        rights: config.method.first_rights(),
        ..Cpu::default()
    };
    let mmu = Mmu {
        top: metadata::take(0).unwrap().0,
        levels: config.levels,
        cpus: Vec::from_iter((0..config.cpus).map(cpu)),
    };
    let level = if config.ram >> shift(2) == 0 { 1 } else { 2 };
    for offset in (0..config.ram).step_by(1 << shift(level)) {
        (mmu.make_entry(DIRECT_MAP.plus(offset), level))
            .store(offset as u64 | PAGE | LARGE, Relaxed)
    }
    MMU.set(mmu)
}

fn shift(level: u32) -> u32 {
    PAGE_SHIFT + 9 * level
}

fn tag(address: Address, level: u32) -> usize {
    address.0 >> shift(level) << 3 | level as usize
}

fn frame_in(entry: u64) -> Frame {
    Frame(((entry & FRAME_MASK) >> PAGE_SHIFT) as usize)
}

fn bits_of(frame: Frame) -> u64 {
    (frame.0 as u64) << PAGE_SHIFT
}

fn is_link(entry: u64, level: u32) -> bool {
    level != 0 && entry & (PRESENT | LARGE) == PRESENT
}

pub(super) fn table_at(frame: Frame) -> &'static Table {
    // SAFETY: It is a page of metadata, which stays until the next boot.
    unsafe { &*(metadata::address_of(frame).0 as *const Table) }
}

fn entry_in(table: Frame, address: Address, level: u32) -> &'static AtomicU64 {
    &table_at(table)[(address.0 >> shift(level)) % 512]
}

/// Where the tables lead for one address.
pub struct End {
    pub table: Frame,
    pub entry: &'static AtomicU64,
    pub level: u32,
}

impl Cpu {
    pub fn flush(&mut self) {
        self.tlb.clear();
        self.links.clear();
    }

    /// Drops what it has cached of `address` below `levels`.
    pub fn evict(&mut self, address: Address, levels: u32) {
        for tag in (0..levels).map(|level| tag(address, level)) {
            self.tlb.remove(&tag);
            self.links.remove(&tag);
        }
    }

    fn allows(&self, entry: u64) -> bool {
        self.rights >> (2 * (entry >> KEY_SHIFT & 0xf)) & 0b11 == 0
    }
}

impl Mmu {
    pub(super) fn top(&self) -> Frame {
        Frame(self.top)
    }

    /// The table at `level` for `address`. It and those above it are made if need be.
    pub(super) fn make_table(&self, address: Address, level: u32) -> Frame {
        (level + 1..self.levels).rfold(self.top(), |table, level| {
            let link = entry_in(table, address, level);
            if link.load(Relaxed) == 0 {
                link.store(bits_of(metadata::take(0).unwrap()) | LINK, Relaxed);
            }
            frame_in(link.load(Relaxed))
        })
    }

    fn make_entry(&self, address: Address, level: u32) -> &'static AtomicU64 {
        entry_in(self.make_table(address, level), address, level)
    }

    pub(super) fn map(&self, address: Address, frame: Option<Frame>) {
        let entry = frame.map_or(0, |frame| bits_of(frame) | PAGE);
        self.make_entry(address, 0).store(entry, Relaxed)
    }

    /// As if every CPU had come by way of copies of them.
    pub(super) fn unmark_upper_links(&self, address: Address) {
        for level in 2..self.levels {
            (self.make_entry(address, level)).fetch_and(!ACCESSED, Relaxed);
        }
    }

    /// It marks nothing, and goes by no cache.
    pub fn end_of(&self, address: Address) -> End {
        let (mut table, mut level) = (self.top(), self.levels - 1);
        loop {
            let entry = entry_in(table, address, level);
            if !is_link(entry.load(Relaxed), level) {
                return End {
                    table,
                    entry,
                    level,
                };
            }
            (table, level) = (frame_in(entry.load(Relaxed)), level - 1);
        }
    }

    /// The frame that the tables map `address` to, whatever its key.
    pub fn frame_of(&self, address: Address) -> Option<Frame> {
        let end = self.end_of(address);
        let entry = end.entry.load(Relaxed);
        (entry & PRESENT != 0).then(|| Frame(physical(entry, end.level, address) / PAGE_SIZE))
    }

    /// As Linux does, it goes on until `address` itself has a small page.
    pub(super) fn split(&self, address: Address) {
        loop {
            let End { entry, level, .. } = self.end_of(address);
            if level == 0 {
                return;
            }
            let table = metadata::take(0).unwrap();
            let first = entry.load(Relaxed) & FRAME_MASK | PAGE | if level > 1 { LARGE } else { 0 };
            for (part, index) in table_at(table).iter().zip(0..) {
                part.store(first + (index << shift(level - 1)), Relaxed);
            }
            entry.store(bits_of(table) | LINK, Relaxed);
        }
    }

    /// See [`super::Flaw::LinksForget`].
    pub(super) fn clear_software_bits(table: Frame, level: u32) {
        for link in table_at(table) {
            if is_link(link.load(Relaxed), level) {
                let entry = link.fetch_and(!WAS_ACCESSED, Relaxed);
                Self::clear_software_bits(frame_in(entry), level - 1);
            }
        }
    }

    /// The physical address that `cpu` gets. If that is none, this has been a prefetch.
    pub fn translate(
        &mut self,
        cpu: usize,
        address: Address,
        is_write: bool,
    ) -> Result<usize, Fault> {
        let tlb = &self.cpus[cpu].tlb;
        let sizes = if address.offset_from(DIRECT_MAP) < 64 * TIB {
            3
        } else {
            1
        };
        let cached = (0..sizes).find_map(|level| Some((*tlb.get(&tag(address, level))?, level)));
        let is_enough = |entry| !is_write || entry & DIRTY != 0 || !self.cpus[cpu].allows(entry);
        let (entry, level) = match cached.filter(|&(entry, _)| is_enough(entry)) {
            Some(cached) => cached,
            None => self.walk(cpu, address, is_write)?,
        };
        match self.cpus[cpu].allows(entry) {
            true => Ok(physical(entry, level, address)),
            false => Err(Fault::ClosedKey),
        }
    }

    fn walk(&mut self, cpu: usize, address: Address, is_write: bool) -> Result<(u64, u32), Fault> {
        let (top, cpu) = (self.levels - 1, &mut self.cpus[cpu]);
        if cpu.tlb.len() >= CAPACITY {
            cpu.flush();
        }
        let cached = (1..=top).find_map(|level| {
            let &(table, generation) = cpu.links.get(&tag(address, level))?;
            let is_same = metadata::generation(table) == generation;
            assert!(is_same, "a page of metadata is used after its free");
            Some((table, level - 1))
        });
        let (mut table, mut level) = cached.unwrap_or((Frame(self.top), top));
        loop {
            let place = entry_in(table, address, level);
            let mut entry = place.load(Relaxed);
            if entry & PRESENT == 0 {
                return Err(Fault::NotPresent);
            }
            if !is_link(entry, level) {
                entry |= ACCESSED
                    | if is_write && cpu.allows(entry) {
                        DIRTY
                    } else {
                        0
                    };
                place.store(entry, Relaxed);
                cpu.tlb.insert(tag(address, level), entry);
                return Ok((entry, level));
            }
            // At the top it marks the copy of the process.
            place.store(entry | if level == top { 0 } else { ACCESSED }, Relaxed);
            table = frame_in(entry);
            (cpu.links).insert(tag(address, level), (table, metadata::generation(table)));
            level -= 1;
        }
    }

    /// An access that must succeed.
    pub(super) fn access(&mut self, cpu: usize, address: Address, is_write: bool) -> usize {
        let outcome = self.translate(cpu, address, is_write);
        outcome.unwrap_or_else(|fault| panic!("memory in use is out of reach: {fault:?}"))
    }
}

fn physical(entry: u64, level: u32, address: Address) -> usize {
    frame_in(entry).0 * PAGE_SIZE + address.0 % (1 << shift(level))
}

pub fn direct_address(frame: Frame) -> Address {
    DIRECT_MAP.plus(frame.0 * PAGE_SIZE)
}

/// Where the byte at `address` is in the direct map.
pub fn direct_alias(address: Address) -> Address {
    direct_address(with(|mmu| mmu.frame_of(address)).unwrap()).plus(address.0 % PAGE_SIZE)
}

pub fn read(cpu: usize, address: Address) -> usize {
    let place = with(|mmu| mmu.access(cpu, address, false));
    memory::with(|memory| memory.load(place))
}

pub fn write(cpu: usize, address: Address, word: usize) {
    let place = with(|mmu| mmu.access(cpu, address, true));
    memory::with(|memory| memory.store(place, word))
}

/// Swaps the registers of `cpu` with the words at `address`, so that no copy is left.
pub fn exchange(cpu: usize, address: Address) {
    let mut registers = with(|mmu| mmu.cpus[cpu].registers);
    for (index, register) in registers.iter_mut().enumerate() {
        let word = read(cpu, address.plus(8 * index));
        write(cpu, address.plus(8 * index), *register);
        *register = word;
    }
    with(|mmu| mmu.cpus[cpu].registers = registers)
}
