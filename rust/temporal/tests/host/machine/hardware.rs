// SPDX-License-Identifier: GPL-2.0

//! The memory of page tables, and the MMUs that walk them.
//!
//! A real TLB may keep or drop any translation. These keep every one that they have seen since
//! their last flush and walk again as well, so an access shows all that it could come to.

use ironheap_base::{Address, Frame, PAGE_SHIFT};
use ironheap_temporal::Table;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub const CPUS: usize = 3;
pub const PRESENT: u64 = 1;
pub const FRAME_MASK: u64 = 0x000f_ffff_ffff_f000;
const KEY_SHIFT: u32 = 59;
/// How much of an address lies below the index into a top and a middle table.
const LINK_SHIFTS: [u32; 2] = [30, 21];

#[derive(Default)]
struct Cpu {
    rights: u32,
    /// Present entries, by page.
    tlb: BTreeMap<usize, Vec<u64>>,
    /// For each of [`LINK_SHIFTS`], the tables that it has been led to.
    links: [BTreeMap<usize, Frame>; 2],
}

pub struct Hardware {
    pub top: &'static Table,
    /// How many more requests for a table succeed.
    pub tables_left: usize,
    /// By frame, with whether it is in use.
    tables: Vec<(&'static Table, bool)>,
    cpus: [Cpu; CPUS],
}

fn leak_table() -> &'static Table {
    Box::leak(Box::new(std::array::from_fn(|_| AtomicU64::new(0))))
}

fn frame_in(entry: u64) -> Option<Frame> {
    (entry & PRESENT != 0).then_some(Frame(((entry & FRAME_MASK) >> PAGE_SHIFT) as usize))
}

fn place_in(table: &Table, address: Address, shift: u32) -> &AtomicU64 {
    &table[(address.0 >> shift) % 512]
}

impl Hardware {
    pub(super) fn new(rights: u32) -> Self {
        Self {
            top: leak_table(),
            tables_left: usize::MAX,
            tables: Vec::new(),
            cpus: std::array::from_fn(|_| Cpu {
                rights,
                ..Cpu::default()
            }),
        }
    }

    pub fn tables_held(&self) -> usize {
        self.tables.iter().filter(|(_, used)| *used).count()
    }

    pub(super) fn new_table(&mut self) -> Option<Frame> {
        self.tables_left = self.tables_left.checked_sub(1)?;
        let Some(frame) = self.tables.iter().position(|(_, used)| !used) else {
            self.tables.push((leak_table(), true));
            return Some(Frame(self.tables.len() - 1));
        };
        let (table, used) = &mut self.tables[frame];
        table.iter().for_each(|place| place.store(0, Relaxed));
        *used = true;
        Some(Frame(frame))
    }

    pub(super) fn table_at(&self, frame: Frame) -> &'static Table {
        let (table, used) = self.tables[frame.0];
        assert!(used, "a table was used after it was freed");
        table
    }

    pub(super) fn free_table(&mut self, frame: Frame) {
        let mut links = self.cpus.iter().flat_map(|cpu| &cpu.links);
        let is_cached = links.any(|links| links.values().any(|&cached| cached == frame));
        assert!(!is_cached, "a table was freed while a CPU had a link to it");
        let was_used = std::mem::take(&mut self.tables[frame.0].1);
        assert!(was_used, "a table was freed twice");
    }

    pub fn flush(&mut self, cpu: usize) {
        self.cpus[cpu].tlb.clear();
        self.cpus[cpu].links = Default::default();
    }

    pub(super) fn load_rights(&mut self, cpu: usize, rights: u32) {
        self.cpus[cpu].rights = rights;
    }

    /// Where the entry of `address` is, whatever the CPUs have cached.
    pub fn entry_place(&self, address: Address) -> Option<&'static AtomicU64> {
        let leaf = LINK_SHIFTS.iter().try_fold(self.top, |table, &shift| {
            Some(self.table_at(frame_in(place_in(table, address, shift).load(Relaxed))?))
        })?;
        Some(place_in(leaf, address, PAGE_SHIFT))
    }

    /// The frame that the tables map `address` to, whatever its key.
    pub fn mapped_frame(&self, address: Address) -> Option<Frame> {
        frame_in(self.entry_place(address)?.load(Relaxed))
    }

    /// Shows each frame that an access on `cpu` could reach, and `None` if it could fault.
    pub fn access(&mut self, cpu: usize, address: Address, mut outcome: impl FnMut(Option<Frame>)) {
        let walked = self.walk(cpu, address).filter(|entry| entry & PRESENT != 0);
        let Cpu { rights, tlb, .. } = &mut self.cpus[cpu];
        let cached = tlb.entry(address.0 >> PAGE_SHIFT).or_default();
        match walked {
            None => outcome(None),
            Some(entry) if !cached.contains(&entry) => cached.push(entry),
            Some(_) => (),
        }
        for &entry in cached.iter() {
            let is_open = *rights >> (2 * (entry >> KEY_SHIFT & 0xf)) & 0b11 == 0;
            outcome(frame_in(entry).filter(|_| is_open));
        }
    }

    /// Prefers a cached link to the one in the table.
    fn walk(&mut self, cpu: usize, address: Address) -> Option<u64> {
        let mut table = self.top;
        for (level, shift) in LINK_SHIFTS.into_iter().enumerate() {
            let links = &mut self.cpus[cpu].links[level];
            let frame = match links.get(&(address.0 >> shift)) {
                Some(&cached) => cached,
                None => {
                    let frame = frame_in(place_in(table, address, shift).load(Relaxed))?;
                    *links.entry(address.0 >> shift).or_insert(frame)
                }
            };
            table = self.table_at(frame);
        }
        Some(place_in(table, address, PAGE_SHIFT).load(Relaxed))
    }
}
