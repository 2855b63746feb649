// SPDX-License-Identifier: GPL-2.0

//! Writing a `.ko`. Its symbol and string tables are made anew.

use anyhow::{ensure, Result};
use ironheap_base::PAGE_SIZE;
use object::elf;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::write::StringId;
use object::Endianness;

use super::{Module, Section};

/// A section's places in the file.
struct Slot<'a> {
    section: &'a Section,
    index: SectionIndex,
    name: StringId,
    offset: usize,
    relocations: Option<(StringId, usize)>,
}

fn file_alignment(section: &Section) -> usize {
    (section.align as usize).min(PAGE_SIZE)
}

impl Module {
    /// The symbols to write, the local ones first as ELF wants it.
    fn symbol_order(&self) -> Vec<usize> {
        let is_written = |id: usize| !self.sections[id].is_dropped;
        let mut order: Vec<_> = (1..self.symbols.len())
            .filter(|&index| self.symbols[index].section.is_none_or(is_written))
            .collect();
        order.sort_by_key(|&index| self.symbols[index].binding != elf::STB_LOCAL);
        order
    }

    pub(crate) fn write(&self) -> Result<Vec<u8>> {
        let relocation_names: Vec<_> = (self.sections.iter())
            .map(|section| format!(".rela{}", section.name))
            .collect();
        let mut bytes = Vec::new();
        let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
        writer.reserve_file_header();

        let (mut slots, mut indices) = (Vec::new(), vec![None; self.sections.len()]);
        let sections = self.sections.iter().enumerate();
        for (id, section) in sections.filter(|(_, section)| !section.is_dropped) {
            let index = writer.reserve_section_index();
            indices[id] = Some(index);
            slots.push(Slot {
                section,
                index,
                name: writer.add_section_name(section.name.as_bytes()),
                offset: writer.reserve(section.data.len(), file_alignment(section)),
                relocations: (!section.relocations.is_empty()).then(|| {
                    writer.reserve_section_index();
                    (
                        writer.add_section_name(relocation_names[id].as_bytes()),
                        writer.reserve_relocations(section.relocations.len(), true),
                    )
                }),
            });
        }
        let symbol_table = writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        let last = writer.reserve_shstrtab_section_index();
        ensure!(
            last.0 < elf::SHN_LORESERVE.into(),
            "it has more sections than Linux loads"
        );

        let (mut symbols, mut numbers) = (Vec::new(), vec![0; self.symbols.len()]);
        for index in self.symbol_order() {
            let symbol = &self.symbols[index];
            let section = symbol.section.and_then(|id| indices[id]);
            numbers[index] = writer.reserve_symbol_index(section).0;
            symbols.push(Sym {
                name: (!symbol.name.is_empty()).then(|| writer.add_string(symbol.name.as_bytes())),
                section,
                st_info: symbol.binding << 4 | symbol.kind,
                st_other: symbol.other,
                st_shndx: symbol.special,
                st_value: symbol.value,
                st_size: symbol.size,
            });
        }
        writer.reserve_symtab();
        writer.reserve_strtab();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();

        writer.write_file_header(&FileHeader {
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            e_type: elf::ET_REL,
            e_machine: elf::EM_X86_64,
            e_entry: 0,
            e_flags: 0,
        })?;
        for slot in &slots {
            write_contents(&mut writer, slot, &numbers);
        }
        writer.write_null_symbol();
        for symbol in &symbols {
            writer.write_symbol(symbol);
        }
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        for slot in &slots {
            let link = slot.section.link.and_then(|id| indices[id]);
            write_headers(&mut writer, slot, link, symbol_table);
        }
        let locals = (symbols.iter()).filter(|it| it.st_info >> 4 == elf::STB_LOCAL);
        writer.write_symtab_section_header(1 + locals.count() as u32);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(bytes)
    }
}

fn write_contents(writer: &mut Writer, slot: &Slot, symbol_numbers: &[u32]) {
    writer.pad_until(slot.offset);
    writer.write(&slot.section.data);
    if slot.relocations.is_some() {
        writer.write_align_relocation();
    }
    for relocation in &slot.section.relocations {
        let entry = Rel {
            r_offset: relocation.offset as u64,
            r_sym: symbol_numbers[relocation.to.symbol],
            r_type: relocation.kind,
            r_addend: relocation.to.addend,
        };
        writer.write_relocation(true, &entry);
    }
}

fn write_headers(
    writer: &mut Writer,
    slot: &Slot,
    link: Option<SectionIndex>,
    symbol_table: SectionIndex,
) {
    let section = slot.section;
    writer.write_section_header(&SectionHeader {
        name: Some(slot.name),
        sh_type: section.kind,
        sh_flags: section.flags,
        sh_addr: 0,
        sh_offset: slot.offset as u64,
        sh_size: section.zeros.max(section.data.len() as u64),
        sh_link: link.map_or(0, |index| index.0),
        sh_info: 0,
        sh_addralign: section.align,
        sh_entsize: section.entry_size,
    });
    if let Some((name, offset)) = slot.relocations {
        let count = section.relocations.len();
        writer.write_relocation_section_header(name, slot.index, symbol_table, offset, count, true);
    }
}
