// SPDX-License-Identifier: GPL-2.0
//! `vmlinux` or a module, as code and labels at addresses.

use std::collections::HashMap;

use anyhow::{ensure, Context, Result};
use object::elf::SHF_EXECINSTR;
use object::read::elf::{ElfFile64, ElfSection64, SectionHeader};
use object::{
    Architecture, LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationTarget,
    SectionIndex,
};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

pub struct Section<'a> {
    pub name: &'a str,
    pub address: u64,
    pub bytes: &'a [u8],
}

impl Section<'_> {
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.bytes.len() as u64
    }
}

struct Label<'a> {
    name: &'a str,
    address: u64,
    /// Zero if unknown, as for a label inside assembly code.
    size: u64,
}

pub struct Binary<'a> {
    /// The executable sections.
    pub code: Vec<Section<'a>>,
    pub alternatives: Option<Section<'a>>,
    /// Those in `code`, by address.
    labels: Vec<Label<'a>>,
    /// In a module, what the field at each address will refer to.
    relocations: HashMap<u64, u64>,
}

impl<'a> Binary<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let elf = Elf::parse(bytes).context("it is not a whole 64-bit ELF file")?;
        ensure!(
            elf.architecture() == Architecture::X86_64,
            "it is not for x86-64"
        );
        ensure!(elf.symbols().next().is_some(), "it has no symbols");
        let mut binary = Self {
            code: Vec::new(),
            alternatives: None,
            labels: Vec::new(),
            relocations: HashMap::new(),
        };
        for header in elf.sections() {
            let flags = header.elf_section_header().sh_flags(LittleEndian);
            if flags & u64::from(SHF_EXECINSTR) != 0 {
                binary.code.push(read_section(&elf, &header)?);
            } else if header.name()? == ".altinstructions" {
                binary.alternatives = Some(read_section(&elf, &header)?);
            } else {
                continue;
            }
            binary.read_relocations(&elf, &header)?;
        }
        binary.read_labels(&elf)?;
        Ok(binary)
    }

    fn read_relocations(&mut self, elf: &Elf, section: &ElfSection64<LittleEndian>) -> Result<()> {
        if elf.kind() != ObjectKind::Relocatable {
            return Ok(());
        }
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else {
                continue;
            };
            let symbol = elf.symbol_by_index(index)?;
            if let Some(defined_in) = symbol.section_index() {
                let target = place(elf, defined_in, symbol.address());
                self.relocations.insert(
                    place(elf, section.index(), offset),
                    target.wrapping_add_signed(relocation.addend()),
                );
            }
        }
        Ok(())
    }

    fn read_labels(&mut self, elf: &Elf<'a>) -> Result<()> {
        for symbol in elf.symbols() {
            let Some(defined_in) = symbol.section_index() else {
                continue;
            };
            let address = place(elf, defined_in, symbol.address());
            if self.section_at(address).is_none() {
                continue;
            }
            let (name, size) = (symbol.name()?, symbol.size());
            // The compiler's own labels, which some links keep, would cut idioms in two.
            if !name.is_empty() && !name.starts_with(".L") {
                self.labels.push(Label {
                    name,
                    address,
                    size,
                });
            }
        }
        self.labels.sort_by_key(|label| label.address);
        Ok(())
    }

    pub fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        self.code.iter().find(|section| section.contains(address))
    }

    /// What the module loader will make the field at `address` refer to.
    pub fn relocated(&self, address: u64) -> Option<u64> {
        self.relocations.get(&address).copied()
    }

    pub fn label_addresses(&self) -> impl Iterator<Item = u64> + '_ {
        self.labels.iter().map(|label| label.address)
    }

    /// The function that holds `address`, its aliases, and the label that it follows.
    pub fn names_at(&self, address: u64) -> impl Iterator<Item = &str> {
        self.labels_at(address).map(|label| label.name)
    }

    /// Nearest first. A label without a size reaches to the next one.
    fn labels_at(&self, address: u64) -> impl Iterator<Item = &Label<'a>> {
        let start = (self.section_at(address)).map_or(u64::MAX, |section| section.address);
        let count = self.labels.partition_point(|it| it.address <= address);
        let before = &self.labels[..count];
        let nearest = before.last().map(|label| label.address);
        (before.iter().rev())
            .take_while(move |label| label.address >= start)
            .filter(move |label| match label.size {
                0 => Some(label.address) == nearest,
                size => address - label.address < size,
            })
    }

    /// As `function+0x1f`.
    pub fn describe(&self, address: u64) -> String {
        let label = self.labels_at(address).next();
        let (name, start) = (label.map(|label| (label.name, label.address)))
            .or_else(|| (self.section_at(address)).map(|section| (section.name, section.address)))
            .unwrap_or(("0", 0));
        format!("{name}+{:#x}", address - start)
    }
}

fn read_section<'a>(
    elf: &Elf<'a>,
    header: &ElfSection64<'a, '_, LittleEndian>,
) -> Result<Section<'a>> {
    let name = header.name()?;
    let bytes = (header.data()).with_context(|| format!("its section {name} is cut short"))?;
    let address = place(elf, header.index(), header.address());
    ensure!(
        address.checked_add(bytes.len() as u64).is_some(),
        "its section {name} runs past the last address"
    );
    Ok(Section {
        name,
        address,
        bytes,
    })
}

/// A module's sections all start at zero, so each is given 4 GiB of its own.
fn place(elf: &Elf, section: SectionIndex, address: u64) -> u64 {
    match elf.kind() {
        ObjectKind::Relocatable => address.wrapping_add((section.0 as u64) << 32),
        _ => address,
    }
}
