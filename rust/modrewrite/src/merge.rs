// SPDX-License-Identifier: GPL-2.0

//! Joining all code that moves into one section, so that every distance in it is known.

use std::mem;
use std::ops::Range;

use anyhow::{ensure, Result};
use ironheap_base::PAGE_SIZE;
use ironheap_rerand::plan;
use object::elf;

use crate::elf::{name_of, Module, Place, Reference, Relocation, SectionId};
use crate::mode::Mode;
use crate::refusal::{Reason, Refusals};

pub const INT3: u8 = 0xcc;

/// Code that runs where a wrapper's counters and stacks must not be used.
const UNINSTRUMENTABLE: [&str; 4] = [
    ".kprobes.text",
    ".noinstr.text",
    ".entry.text",
    ".cpuidle.text",
];
/// These never run where they lie. The first is copied over other code, and the second is used only
/// until that has been done.
const PATCHING_AIDS: [&str; 2] = [".altinstr_replacement", ".altinstr_aux"];
/// Tables by which the kernel would run or patch the code at its load address.
const LOAD_ADDRESS_TABLES: [(&str, Reason); 4] = [
    ("__mcount_loc", Reason::Instrumented),
    (".cfi_sites", Reason::Instrumented),
    ("__kcfi_traps", Reason::Instrumented),
    (".BTF_ids", Reason::CalledByName),
];

/// The joined section.
#[derive(Clone)]
pub struct Text {
    pub id: SectionId,
    pub start: Reference,
    /// The functions end here, and the patching aids follow.
    pub functions_end: usize,
    /// The sections that it was made of.
    pub pieces: Vec<Range<usize>>,
}

impl Text {
    pub fn place(&self, offset: usize) -> Place {
        let section = self.id;
        Place { section, offset }
    }

    pub fn reference(&self, offset: usize) -> Reference {
        self.start.plus(offset as i64)
    }
}

pub fn merge_code(module: &mut Module, mode: Mode, refusals: &mut Refusals) -> Result<Text> {
    let (mut functions, mut aids) = (Vec::new(), Vec::new());
    for (id, section) in module.sections.iter().enumerate() {
        let name = section.name.as_str();
        let tie = LOAD_ADDRESS_TABLES.iter().find(|tie| tie.0 == name);
        if let Some(&(_, reason)) = tie.filter(|_| !section.data.is_empty()) {
            refusals.add(name.into(), reason);
        }
        // Init code is soon gone, and Linux aims a trampoline with a relative jump.
        if !section.is_code() || name.starts_with(".init") || name == ".static_call.text" {
            continue;
        }
        if PATCHING_AIDS.contains(&name) {
            aids.push(id);
        } else if !UNINSTRUMENTABLE.contains(&name) {
            functions.push(id);
        } else if mode == Mode::Move && !section.data.is_empty() {
            refusals.add(name.into(), Reason::Uninstrumentable);
        }
    }

    let flags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
    let (id, start) = module.add_section(name_of(plan::TEXT), flags, PAGE_SIZE as u64);
    let mut text = Text {
        id,
        start,
        functions_end: 0,
        pieces: Vec::new(),
    };
    let mut bases = vec![None; module.sections.len()];
    for old in functions {
        bases[old] = Some(append(module, &mut text, old)?);
    }
    text.functions_end = module.sections[id].data.len();
    for old in aids {
        bases[old] = Some(append(module, &mut text, old)?);
    }
    follow(module, &text, &bases);
    Ok(text)
}

/// Returns where the section now starts.
fn append(module: &mut Module, text: &mut Text, old: SectionId) -> Result<usize> {
    let old = &mut module.sections[old];
    let align = old.align as usize;
    ensure!(
        align <= PAGE_SIZE && old.zeros == 0,
        "{} is not an ordinary section of code",
        old.name
    );
    old.is_dropped = true;
    let (data, relocations) = (mem::take(&mut old.data), mem::take(&mut old.relocations));

    let joined = &mut module.sections[text.id];
    let base = joined.data.len().next_multiple_of(align);
    joined.data.resize(base, INT3);
    joined.data.extend(data);
    (joined.relocations).extend(relocations.into_iter().map(|it| Relocation {
        offset: base + it.offset,
        ..it
    }));
    text.pieces.push(base..joined.data.len());
    Ok(base)
}

/// Makes all that named an old section name the joined one.
fn follow(module: &mut Module, text: &Text, bases: &[Option<usize>]) {
    let base_of = |section: Option<SectionId>| bases[section?];
    for section in &mut module.sections {
        if base_of(section.link).is_some() {
            section.link = Some(text.id);
        }
        for relocation in &mut section.relocations {
            let symbol = &module.symbols[relocation.to.symbol];
            if let (Some(base), elf::STT_SECTION) = (base_of(symbol.section), symbol.kind) {
                relocation.to = text.reference(base).plus(relocation.to.addend);
            }
        }
    }
    for symbol in &mut module.symbols {
        if let Some(base) = base_of(symbol.section).filter(|_| symbol.kind != elf::STT_SECTION) {
            symbol.section = Some(text.id);
            symbol.value = symbol.value.wrapping_add(base as u64);
        }
    }
}
