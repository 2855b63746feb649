// SPDX-License-Identifier: GPL-2.0
//! A guest with the page tables and variables that the model looks for in Linux.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use ironheap_cycles::{Access, Machine, Ram, Role, Span, Symbol, Symbols, Weights};

const IMAGE: u64 = 0xffff_ffff_8000_0000;
pub const WORK: u64 = IMAGE + 0x1000;
pub const ENTRY: u64 = IMAGE + 0x2000;
pub const SWITCH: u64 = IMAGE + 0x3000;
pub const CALL_OTHERS: u64 = IMAGE + 0x4000;
pub const OPEN_GATE: u64 = IMAGE + 0x7000;
pub const SHUT_GATE: u64 = IMAGE + 0x7100;
const TOP_TABLE: u64 = 0x10000;
const INIT_MM: u64 = 0x11000;
const OFFSETS: u64 = 0x12000;
const PER_CPU: u64 = 0x13000;
const GATE_POINTER: u64 = 0x14000;
const GATE_TABLE: u64 = 0x15000;
const OTHER_MMS: u64 = 0x20000;
const PGD_OFFSET: u64 = 0x78;
/// 128 MiB in large global pages.
pub const DIRECT: u64 = 0xffff_8880_0000_0000;
/// 16 MiB in small global pages.
pub const SMALL: u64 = 0xffff_c900_0000_0000;
/// 1 MiB in each address space, on the same frames.
pub const USER: u64 = 0x40_0000;
/// One page that only the private gate's tables have.
pub const GATED: u64 = 0xffff_fec0_0000_0000;
pub const APIC: u64 = 0xffff_ffff_ff5f_c000;
pub const MIB: u64 = 1 << 20;

pub const NOP: &[u8] = &[0x90];
pub const WRITE_CR3: &[u8] = &[0x0f, 0x22, 0xd8];

#[derive(Clone, Default)]
struct Memory(Rc<RefCell<HashMap<u64, u64>>>);

impl Ram for Memory {
    fn has(&self, physical: u64) -> bool {
        physical < 1 << 30
    }

    fn word(&self, physical: u64) -> Option<u64> {
        Some(self.0.borrow().get(&physical).copied().unwrap_or(0))
    }
}

pub struct Guest {
    machine: Machine<Memory>,
    memory: Memory,
    next_table: u64,
    /// What the next address space says of its flushes.
    pub flushes: u64,
}

impl Guest {
    pub fn new(cpus: usize) -> Self {
        let code = [
            ("work", WORK),
            ("__entry_text_start", ENTRY),
            ("__entry_text_end", ENTRY + 0x100),
            ("switch_mm_irqs_off", SWITCH),
            ("smp_call_function_single", CALL_OTHERS),
            ("ksmap_begin_batch", OPEN_GATE),
            ("ksmap_end_batch", SHUT_GATE),
            ("_etext", IMAGE + 0x8000),
        ];
        let data = [
            ("init_top_pgt", IMAGE + TOP_TABLE),
            ("init_mm", IMAGE + INIT_MM),
            ("__per_cpu_offset", IMAGE + OFFSETS),
            ("cpu_tlbstate", 0),
            ("ksmap_private_tables", IMAGE + GATE_POINTER),
        ];
        let symbols = code.iter().chain(&data).map(|&(name, address)| Symbol {
            name: name.into(),
            address,
            is_code: code.contains(&(name, address)),
        });
        let (symbols, memory) = (Symbols::new(symbols).unwrap(), Memory::default());
        let mut guest = Self {
            machine: Machine::new(Weights::shipped(), cpus, symbols, memory.clone()).unwrap(),
            memory,
            next_table: 512 * MIB,
            flushes: 0,
        };
        guest.map(TOP_TABLE, IMAGE, 0, 2 * MIB, 2 * MIB);
        guest.map(TOP_TABLE, DIRECT, 128 * MIB, 128 * MIB, 2 * MIB);
        guest.map(TOP_TABLE, SMALL, 128 * MIB, 16 * MIB, 4096);
        guest.map(TOP_TABLE, APIC, 0xfee0_0000, 4096, 4096);
        guest.set(INIT_MM + PGD_OFFSET, IMAGE + TOP_TABLE);
        guest.set(GATE_POINTER, IMAGE + GATE_TABLE);
        guest.copy_kernel_half(GATE_TABLE);
        guest.map(GATE_TABLE, GATED, 100 * MIB, 4096, 4096);
        guest.command("+start");
        for cpu in 0..cpus {
            guest.set(OFFSETS + 8 * cpu as u64, IMAGE + PER_CPU + 64 * cpu as u64);
            guest.switch(cpu, 1);
        }
        guest
    }

    fn set(&self, physical: u64, value: u64) {
        self.memory.0.borrow_mut().insert(physical, value);
    }

    fn map(&mut self, root: u64, start: u64, physical: u64, bytes: u64, page: u64) {
        for offset in (0..bytes).step_by(page as usize) {
            let (address, mut table) = (start + offset, root);
            let entry = |table: u64, shift: u32| table + (address >> shift) % 512 * 8;
            for shift in [39, 30, 21].into_iter().filter(|shift| 1 << shift > page) {
                if self.memory.word(entry(table, shift)) == Some(0) {
                    self.next_table += 4096;
                    self.set(entry(table, shift), self.next_table | 1);
                }
                table = self.memory.word(entry(table, shift)).unwrap() & !1;
            }
            let flags = 1 | u64::from(page > 4096) << 7 | u64::from(root == TOP_TABLE) << 8;
            self.set(entry(table, page.ilog2()), (physical + offset) | flags);
        }
    }

    fn copy_kernel_half(&self, root: u64) {
        for entry in (2048..4096).step_by(8) {
            self.set(root + entry, self.memory.word(TOP_TABLE + entry).unwrap());
        }
    }

    /// Points one page of `SMALL` elsewhere.
    pub fn remap(&mut self, address: u64, physical: u64) {
        self.map(TOP_TABLE, address, physical, 4096, 4096);
    }

    /// Switches to the address space with this number, as Linux does.
    pub fn switch(&mut self, cpu: usize, space: u64) {
        let (mm, state) = (OTHER_MMS + space * 8192, PER_CPU + 64 * cpu as u64);
        self.set(mm + PGD_OFFSET, IMAGE + mm + 4096);
        self.map(mm + 4096, USER, 64 * MIB, MIB, 4096);
        self.copy_kernel_half(mm + 4096);
        self.run_at(cpu, SWITCH, &[WRITE_CR3]);
        self.set(state + 32, space);
        self.set(state + 40, self.flushes);
        self.set(state, IMAGE + mm);
        self.run(cpu);
    }

    pub fn run_at(&mut self, cpu: usize, address: u64, code: &[&[u8]]) {
        let code = Vec::from_iter(code.iter().map(|bytes| bytes.to_vec()));
        let block = self.machine.decode(address, &code);
        self.machine.execute(cpu, &block);
    }

    /// Runs one translation several times, and `between` after each.
    pub fn rerun(&mut self, address: u64, times: usize, between: impl Fn(&mut Self)) {
        let block = self.machine.decode(address, &[NOP.to_vec()]);
        for _ in 0..times {
            self.machine.execute(0, &block);
            between(self);
        }
    }

    pub fn run(&mut self, cpu: usize) {
        self.run_at(cpu, WORK, &[NOP]);
    }

    pub fn access(
        &mut self,
        cpu: usize,
        address: u64,
        bytes: u32,
        is_store: bool,
        is_locked: bool,
    ) {
        self.run(cpu);
        let access = Access {
            address,
            bytes,
            is_store,
            role: if is_locked { Role::Locked } else { Role::Plain },
        };
        self.machine.access(cpu, access);
    }

    pub fn load(&mut self, cpu: usize, address: u64) {
        self.access(cpu, address, 8, false, false);
    }

    pub fn store(&mut self, cpu: usize, address: u64) {
        self.access(cpu, address, 8, true, false);
    }

    pub fn command(&mut self, text: &str) -> Option<Span> {
        let bytes = format!("\r{text}\n").into_bytes().into_iter();
        let mut spans = bytes.map(|byte| self.machine.mark(0x1200 + u64::from(byte)).unwrap());
        spans.find_map(|span| span)
    }

    pub fn measure(&mut self, work: impl FnOnce(&mut Self)) -> Span {
        self.command("+it");
        work(self);
        self.command("-it").unwrap()
    }

    /// The second time.
    pub fn measure_warm(&mut self, work: impl Fn(&mut Self)) -> Span {
        work(self);
        self.measure(work)
    }
}

pub fn count(span: &Span, event: &str) -> u64 {
    assert!(Weights::shipped().named(event).is_some(), "{event}");
    span.events.get(event).map_or(0, |cost| cost.count)
}

pub fn cycles(span: &Span, event: &str) -> f64 {
    span.events.get(event).map_or(0.0, |cost| cost.cycles)
}
