// SPDX-License-Identifier: GPL-2.0

//! Finding every way into the code that moves, other than its own direct branches.

use std::collections::BTreeMap;

use crate::code::{Code, Role};
use crate::elf::{Module, Place, Reference, SectionId};
use crate::refusal::{Reason, Refusals};
use crate::tables;

/// A relocation that must lead to a function's wrapper instead.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub section: SectionId,
    pub relocation: usize,
    /// What its addend holds besides the function's address.
    pub bias: i64,
}

/// By the offset of the function that they lead to.
pub type Entries = BTreeMap<usize, Vec<Pointer>>;

pub fn find(module: &Module, code: &Code, refusals: &mut Refusals) -> Entries {
    let mut entries = Entries::new();
    let mut note = |section: SectionId, index: usize, target: Reference| {
        let Some(place) = module.place(target).filter(|&place| code.moves(place)) else {
            return;
        };
        let relocation = &module.sections[section].relocations[index];
        if !code.functions.contains_key(&place.offset) {
            let offset = relocation.offset;
            let holder = module.describe(Place { section, offset });
            return refusals.add(holder, Reason::InnerPointer);
        }
        entries.entry(place.offset).or_default().push(Pointer {
            section,
            relocation: index,
            bias: relocation.to.addend.wrapping_sub(target.addend),
        });
    };

    for (id, section) in module.sections.iter().enumerate() {
        if section.is_loaded() && !section.is_code() && !tables::describes_code(&section.name) {
            for (index, relocation) in section.relocations.iter().enumerate() {
                note(id, index, relocation.to);
            }
        }
    }
    for decoded in code.instructions.iter().filter(|it| it.role != Role::Never) {
        let (section, offset) = (decoded.section, decoded.range().end);
        for &index in &decoded.absolute {
            let target = module.sections[section].relocations[index].to;
            // `_THIS_IP_` is only ever printed or compared.
            if module.place(target) != Some(Place { section, offset }) {
                note(section, index, target);
            }
        }
        if let (Role::Fixed, Some(index), Some(target)) =
            (decoded.role, decoded.relative, decoded.target)
        {
            note(section, index, target);
        }
    }
    entries
}
