// SPDX-License-Identifier: GPL-2.0

//! Reading a `.ko`, and checking everything that later steps take for granted.

use anyhow::{bail, ensure, Context, Result};
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::LittleEndian as LE;

use super::{Module, Reference, Relocation, Section, Symbol};

type Header = FileHeader64<LE>;

const SIGNATURE_MARK: &[u8] = b"~Module signature appended~\n";
const SHT_LLVM_ADDRSIG: u32 = 0x6fff_4c03;
/// Offsets then fit in the 32 bits of a displacement, with space for stubs.
const LARGEST_FILE: usize = 1 << 30;

impl Module {
    /// Reads a relocatable x86-64 object.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        ensure!(
            !bytes.ends_with(SIGNATURE_MARK),
            "it is signed; rewrite it before it is signed"
        );
        ensure!(bytes.len() <= LARGEST_FILE, "it is larger than 1 GiB");
        let header = (Header::parse(bytes).ok())
            .filter(|header| header.is_little_endian())
            .context("it is not a 64-bit little-endian ELF file")?;
        ensure!(
            header.e_type(LE) == elf::ET_REL && header.e_machine(LE) == elf::EM_X86_64,
            "it is not a relocatable object for x86-64"
        );
        read(header, bytes).context("it is damaged")
    }
}

fn read(header: &Header, bytes: &[u8]) -> Result<Module> {
    let table = header.sections(LE, bytes)?;
    let stored = table.iter().filter_map(|it| it.file_range(LE));
    ensure!(
        stored.fold(0, |sum: u64, (_, size)| sum.saturating_add(size)) <= bytes.len() as u64,
        "its sections are larger than the file"
    );
    let symbols = table.symbols(LE, bytes, elf::SHT_SYMTAB)?;
    ensure!(!symbols.is_empty(), "it has no symbols");

    let sections = table.iter().map(|it| read_section(&table, it, bytes));
    let mut module = Module {
        sections: sections.collect::<Result<_>>()?,
        symbols: Vec::new(),
    };
    module.symbols = read_symbols(&module, &symbols)?;
    for header in table.iter() {
        if let Some((relocations, _)) = header.rela(LE, bytes)? {
            add_relocations(&mut module, header.sh_info(LE) as usize, relocations)?;
        }
    }
    Ok(module)
}

fn name(bytes: &[u8]) -> Result<String> {
    String::from_utf8(bytes.to_vec()).context("a name is not text")
}

fn read_section(
    table: &SectionTable<Header>,
    header: &SectionHeader64<LE>,
    bytes: &[u8],
) -> Result<Section> {
    let (kind, flags) = (header.sh_type(LE), header.sh_flags(LE));
    let name = name(table.section_name(LE, header)?)?;
    let (align, link) = (header.sh_addralign(LE).max(1), header.sh_link(LE) as usize);
    ensure!(
        align.is_power_of_two(),
        "{name} has an impossible alignment"
    );
    ensure!(link < table.len(), "{name} is linked to no section");
    ensure!(
        kind != elf::SHT_REL,
        "{name} has relocations without addends"
    );
    Ok(Section {
        kind,
        flags: flags & !u64::from(elf::SHF_GROUP),
        align,
        entry_size: header.sh_entsize(LE),
        link: (flags & u64::from(elf::SHF_LINK_ORDER) != 0).then_some(link),
        data: (header.data(LE, bytes).map(<[u8]>::to_vec))
            .with_context(|| format!("{name} is cut short"))?,
        zeros: header.sh_size(LE) * u64::from(kind == elf::SHT_NOBITS),
        relocations: Vec::new(),
        // These hold indices, which change. Only a linker reads the last two.
        is_dropped: matches!(
            kind,
            elf::SHT_NULL
                | elf::SHT_SYMTAB
                | elf::SHT_SYMTAB_SHNDX
                | elf::SHT_STRTAB
                | elf::SHT_RELA
                | elf::SHT_GROUP
                | SHT_LLVM_ADDRSIG
        ),
        name,
    })
}

fn read_symbols(module: &Module, table: &SymbolTable<Header>) -> Result<Vec<Symbol>> {
    let mut symbols = vec![Symbol::default()];
    for (index, symbol) in table.enumerate().skip(1) {
        let name = name(table.symbol_name(LE, symbol)?)?;
        let section = table.symbol_section(LE, symbol, index)?.map(|it| it.0);
        ensure!(
            section.is_none_or(|id| id < module.sections.len()),
            "the symbol `{name}` lies in no section"
        );
        symbols.push(Symbol {
            name,
            kind: symbol.st_type(),
            binding: symbol.st_bind(),
            other: symbol.st_other(),
            section,
            special: symbol.st_shndx(LE),
            value: symbol.st_value(LE),
            size: symbol.st_size(LE),
        });
    }
    Ok(symbols)
}

fn add_relocations(module: &mut Module, id: usize, entries: &[elf::Rela64<LE>]) -> Result<()> {
    let section = module.sections.get(id);
    let section = section.context("some relocations belong to no section")?;
    let (name, mut relocations) = (&section.name, Vec::new());
    for entry in entries {
        let (kind, symbol) = (entry.r_type(LE, false), entry.r_sym(LE, false) as usize);
        let offset = entry.r_offset(LE) as usize;
        // objtool leaves these where it has put a no-op.
        if kind == elf::R_X86_64_NONE {
            continue;
        }
        let Some(target) = module.symbols.get(symbol) else {
            bail!("a relocation at {name}+{offset:#x} names no symbol");
        };
        ensure!(
            (target.section).is_none_or(|id| !module.sections[id].is_dropped),
            "a relocation at {name}+{offset:#x} leads into a table of the linker's"
        );
        if section.is_loaded() {
            let size = Relocation::size_of(kind).with_context(|| {
                format!("Linux does not load the relocation of type {kind} at {name}+{offset:#x}")
            })?;
            ensure!(
                offset.saturating_add(size) <= section.data.len(),
                "a relocation at {name}+{offset:#x} lies outside the section"
            );
        }
        let addend = entry.r_addend(LE);
        let to = Reference { symbol, addend };
        relocations.push(Relocation { offset, kind, to });
    }
    module.sections[id].relocations.extend(relocations);
    Ok(())
}
