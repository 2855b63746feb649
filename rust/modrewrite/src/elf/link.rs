// SPDX-License-Identifier: GPL-2.0

//! Relocating a section as Linux's loader does, to see the bytes that would run.

use super::{Module, SectionId};

impl Module {
    /// The data of a loaded section, given the address of each section and each undefined symbol.
    pub fn relocated(
        &self,
        id: SectionId,
        section_address: impl Fn(SectionId) -> u64,
        import_address: impl Fn(&str) -> u64,
    ) -> Vec<u8> {
        let section = &self.sections[id];
        let mut data = section.data.clone();
        for relocation in section.relocations.iter().filter(|_| section.is_loaded()) {
            let symbol = &self.symbols[relocation.to.symbol];
            let base =
                (symbol.section).map_or_else(|| import_address(&symbol.name), &section_address);
            let mut value =
                (base.wrapping_add(symbol.value)).wrapping_add_signed(relocation.to.addend);
            if relocation.is_relative() {
                value = value.wrapping_sub(section_address(id) + relocation.offset as u64);
            }
            let size = relocation.size();
            data[relocation.offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        data
    }
}
