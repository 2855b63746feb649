// SPDX-License-Identifier: GPL-2.0

//! A relocatable x86-64 object, in a form that can be changed.

mod link;
mod read;
mod write;

use std::ffi::CStr;

use anyhow::{ensure, Result};
use object::elf;

/// The index of a section. It stays valid when others are added or dropped.
pub type SectionId = usize;

/// A module's sections and symbols.
///
/// Every index in it is valid, and each relocation lies within its section's data.
pub struct Module {
    /// The tables of symbols, strings and relocations are among them, but dropped.
    pub sections: Vec<Section>,
    /// The first is ELF's null symbol.
    pub symbols: Vec<Symbol>,
}

/// A section, with its relocations.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Section {
    pub name: String,
    pub kind: u32,
    pub flags: u64,
    pub align: u64,
    pub entry_size: u64,
    pub link: Option<SectionId>,
    pub data: Vec<u8>,
    /// The size of a section that has no data in the file.
    pub zeros: u64,
    pub relocations: Vec<Relocation>,
    /// It will not be written, nor will its symbols.
    pub is_dropped: bool,
}

/// A symbol. It is not defined in the module unless it has a section.
#[derive(Clone, Default)]
#[allow(missing_docs)]
pub struct Symbol {
    pub name: String,
    pub kind: u8,
    pub binding: u8,
    pub other: u8,
    pub section: Option<SectionId>,
    /// For one without a section: `SHN_UNDEF`, `SHN_ABS` or the like.
    pub special: u16,
    pub value: u64,
    pub size: u64,
}

/// A symbol's address, plus a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Reference {
    pub symbol: usize,
    pub addend: i64,
}

/// A field that the loader fills.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Relocation {
    pub offset: usize,
    pub kind: u32,
    pub to: Reference,
}

/// A place in the module. It may lie outside its section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Place {
    pub section: SectionId,
    pub offset: usize,
}

/// One of the names in [`ironheap_rerand::plan`], all of which are ASCII.
pub fn name_of(name: &'static CStr) -> &'static str {
    name.to_str().unwrap_or_default()
}

impl Reference {
    pub(crate) fn to(symbol: usize) -> Self {
        Self { symbol, addend: 0 }
    }

    pub(crate) fn plus(self, bytes: i64) -> Self {
        let addend = self.addend.wrapping_add(bytes);
        Self { addend, ..self }
    }
}

impl Relocation {
    /// The bytes that it fills, if it is of a kind that Linux's loader knows.
    fn size_of(kind: u32) -> Option<usize> {
        match kind {
            elf::R_X86_64_64 | elf::R_X86_64_PC64 => Some(8),
            elf::R_X86_64_32 | elf::R_X86_64_32S | elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => {
                Some(4)
            }
            _ => None,
        }
    }

    pub(crate) fn size(&self) -> usize {
        Self::size_of(self.kind).unwrap_or(0)
    }

    pub(crate) fn is_relative(&self) -> bool {
        matches!(
            self.kind,
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 | elf::R_X86_64_PC64
        )
    }
}

impl Section {
    /// Whether the loader gives it memory.
    pub fn is_loaded(&self) -> bool {
        !self.is_dropped && self.flags & u64::from(elf::SHF_ALLOC) != 0
    }

    /// Whether it is loaded and executable.
    pub fn is_code(&self) -> bool {
        self.is_loaded() && self.flags & u64::from(elf::SHF_EXECINSTR) != 0
    }
}

impl Module {
    /// The one section of that name, if there is any.
    pub fn find(&self, name: &str) -> Result<Option<SectionId>> {
        let is_named =
            |&id: &usize| !self.sections[id].is_dropped && self.sections[id].name == name;
        let mut found = (0..self.sections.len()).filter(is_named);
        let first = found.next();
        ensure!(found.next().is_none(), "it has two sections named {name}");
        Ok(first)
    }

    /// Where `reference` leads, unless that is outside the module.
    pub fn place(&self, reference: Reference) -> Option<Place> {
        let symbol = &self.symbols[reference.symbol];
        Some(Place {
            section: symbol.section?,
            offset: symbol.value.wrapping_add_signed(reference.addend) as usize,
        })
    }

    /// The name of the undefined symbol that `reference` is.
    pub(crate) fn import_name(&self, reference: Reference) -> Option<&str> {
        let symbol = &self.symbols[reference.symbol];
        (symbol.section.is_none() && reference.addend == 0).then_some(&symbol.name)
    }

    /// As `symbol+0x1f`.
    pub(crate) fn describe(&self, place: Place) -> String {
        let before = self.symbols.iter().filter(|symbol| {
            symbol.section == Some(place.section)
                && symbol.value <= place.offset as u64
                && !symbol.name.is_empty()
                && !symbol.name.starts_with(".L")
        });
        let (name, start) = (before.max_by_key(|symbol| symbol.value))
            .map_or((&self.sections[place.section].name, 0), |symbol| {
                (&symbol.name, symbol.value as usize)
            });
        match place.offset - start {
            0 => name.clone(),
            offset => format!("{name}+{offset:#x}"),
        }
    }

    /// Adds an empty section, and returns it with a reference to its start.
    pub(crate) fn add_section(
        &mut self,
        name: &str,
        flags: u32,
        align: u64,
    ) -> (SectionId, Reference) {
        let id = self.sections.len();
        self.sections.push(Section {
            name: name.into(),
            kind: elf::SHT_PROGBITS,
            flags: flags.into(),
            align,
            ..Section::default()
        });
        let start = self.add_symbol(Symbol {
            kind: elf::STT_SECTION,
            section: Some(id),
            ..Symbol::default()
        });
        (id, start)
    }

    pub(crate) fn add_symbol(&mut self, symbol: Symbol) -> Reference {
        self.symbols.push(symbol);
        Reference::to(self.symbols.len() - 1)
    }

    /// A symbol of the kernel's, which is added if the module does not use it yet.
    pub(crate) fn import(&mut self, name: &str) -> Reference {
        let known = (self.symbols.iter()).position(|it| it.section.is_none() && it.name == name);
        known.map(Reference::to).unwrap_or_else(|| {
            self.add_symbol(Symbol {
                name: name.into(),
                binding: elf::STB_GLOBAL,
                ..Symbol::default()
            })
        })
    }
}
