// SPDX-License-Identifier: GPL-2.0
//! All that the model knows of Linux. A plugin cannot read CR3, so it asks the kernel's variables.

use std::ops::Range;

use crate::paging::{walk, Mapping, Ram};
use crate::symbols::Symbols;

/// `__START_KERNEL_map`: under `nokaslr`, the image's addresses are this far above their memory.
const IMAGE_OFFSET: u64 = 0xffff_ffff_8000_0000;
const SWITCH: &str = "switch_mm_irqs_off";
const FOUR_LEVEL_SHIFT: u32 = 39;
const LOADED_MM_SWITCHING: u64 = 1;
/// `ctxs[0].ctx_id` in `struct tlb_state`. The emulated CPU has no PCIDs, so Linux uses no other.
const CONTEXT_ID_OFFSET: u64 = 32;
/// Its `tlb_gen`, which counts the flushes of that address space.
const FLUSHES_OFFSET: u64 = 40;
/// More than the size of `struct mm_struct`.
const MM_BYTES: u64 = 4096;

/// Why a function writes to CR3, which the emulated CPU answers with a flush in every case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reload {
    /// Page-table isolation, on the way into or out of the kernel.
    Isolation,
    Switch,
    /// ksmap's private gate, whose PCID is flushed as it opens. The one that it leaves is not.
    OpenGate,
    ShutGate,
    Flush,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Space {
    /// No other address space has had it.
    pub id: u64,
    /// How many flushes of it, on any CPU, this CPU has caught up with.
    pub flushes: u64,
    /// The default has only the kernel's own tables.
    root: Option<u64>,
    /// Whether the CPU has the private gate's tables for now.
    pub(crate) is_in_gate: bool,
}

pub struct Linux {
    top_table: u64,
    top_shift: Option<u64>,
    init_mm: u64,
    per_cpu_offsets: u64,
    tlb_state: u64,
    entry_code: Range<u64>,
    switch: u64,
    gate_tables: Option<u64>,
}

impl Linux {
    pub fn new(symbols: &Symbols) -> Result<Self, String> {
        Ok(Self {
            top_table: symbols.address("init_top_pgt")?,
            // A kernel that is built for four levels has no such variable.
            top_shift: symbols.address("pgdir_shift").ok(),
            switch: symbols.address(SWITCH)?,
            gate_tables: symbols.address("ksmap_private_tables").ok(),
            init_mm: symbols.address("init_mm")?,
            per_cpu_offsets: symbols.address("__per_cpu_offset")?,
            tlb_state: symbols.address("cpu_tlbstate")?,
            entry_code: symbols.address("__entry_text_start")?
                ..symbols.address("__entry_text_end")?,
        })
    }

    pub fn reload_at(&self, address: u64, function: &str) -> Reload {
        match function {
            _ if self.entry_code.contains(&address) => Reload::Isolation,
            SWITCH => Reload::Switch,
            "ksmap_begin_batch" | "ksmap_resume_window" => Reload::OpenGate,
            "ksmap_end_batch" | "ksmap_suspend_window" | "ksmap_abandon_window" => Reload::ShutGate,
            _ => Reload::Flush,
        }
    }

    pub fn starts_switch(&self, address: u64) -> bool {
        address == self.switch
    }

    /// Whether this function waits for the CPUs to which it has just sent an interrupt.
    pub fn waits_for_ipi(function: &str) -> bool {
        function.starts_with("smp_call_function") && !function.ends_with("_async")
    }

    pub fn mapping(&self, ram: &impl Ram, space: Space, address: u64) -> Option<Mapping> {
        let root = match space.is_in_gate {
            true => self.physical(ram, self.read(ram, self.gate_tables?)?)?,
            false => space.root.unwrap_or(self.top_table - IMAGE_OFFSET),
        };
        let top_shift = match self.top_shift {
            Some(variable) => {
                (ram.word((variable - IMAGE_OFFSET) & !7)? >> (variable % 8 * 8)) as u32
            }
            None => FOUR_LEVEL_SHIFT,
        };
        walk(ram, root, top_shift, address)
    }

    fn physical(&self, ram: &impl Ram, address: u64) -> Option<u64> {
        let mapping = self.mapping(ram, Space::default(), address)?;
        Some(mapping.physical(address))
    }

    fn read(&self, ram: &impl Ram, address: u64) -> Option<u64> {
        ram.word(self.physical(ram, address)?)
    }

    /// Where `pgd` lies in a `struct mm_struct`, which depends on the configuration.
    pub fn find_pgd_offset(&self, ram: &impl Ram) -> Option<u64> {
        let is_pgd = |offset: &u64| self.read(ram, self.init_mm + offset) == Some(self.top_table);
        (0..MM_BYTES).step_by(8).find(is_pgd)
    }

    /// There is none while `cpu` is in the middle of a switch.
    pub fn space_of(&self, ram: &impl Ram, pgd_offset: u64, cpu: usize) -> Option<Space> {
        let area = self.read(ram, self.per_cpu_offsets + 8 * cpu as u64)?;
        let state = area.wrapping_add(self.tlb_state);
        let mm = (self.read(ram, state)).filter(|mm| *mm > LOADED_MM_SWITCHING)?;
        Some(Space {
            id: self.read(ram, state + CONTEXT_ID_OFFSET)?,
            flushes: self.read(ram, state + FLUSHES_OFFSET)?,
            root: Some(self.physical(ram, self.read(ram, mm + pgd_offset)?)?),
            is_in_gate: false,
        })
    }
}
