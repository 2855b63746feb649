// SPDX-License-Identifier: GPL-2.0

//! What becomes of the entries of Linux's tables that lie in code that moves.

use std::mem;

use anyhow::{ensure, Result};
use ironheap_rerand::plan::SITE_TABLES;

use crate::code::{Code, Role};
use crate::elf::{name_of, Module, Place};
use crate::refusal::{Reason, Refusals};
use crate::tables::{places, EXCEPTIONS, JUMP_LABELS};

/// The kernel goes from one place of a pair to the other by their distance.
pub fn check_pairs(module: &Module, code: &Code, refusals: &mut Refusals) -> Result<()> {
    for table in [EXCEPTIONS, JUMP_LABELS] {
        for [from, to] in places(module, table)? {
            // Such an instruction runs out of line, where the table would not find it.
            let is_displaced = (code.at(from.offset))
                .is_some_and(|decoded| decoded.instruction.is_ip_rel_memory_operand());
            if code.moves(from) != code.moves(to) {
                refusals.add(module.describe(from), Reason::SplitPair);
            } else if code.moves(from) && is_displaced {
                refusals.add(module.describe(from), Reason::Operand);
            }
        }
    }
    Ok(())
}

/// Returns how many entries come first in each of [`SITE_TABLES`].
pub fn put_movable_last(module: &mut Module, code: &Code) -> Result<[u32; SITE_TABLES.len()]> {
    let mut counts = [0; SITE_TABLES.len()];
    for (count, (name, size)) in counts.iter_mut().zip(SITE_TABLES) {
        let name = name_of(name);
        let Some(id) = module.find(name)? else {
            continue;
        };
        let moves = |&[site]: &[Place; 1]| {
            let in_text = code.at(site.offset).filter(|it| it.place() == site);
            code.moves(site) || in_text.is_some_and(|it| it.role != Role::Fixed)
        };
        let moves: Vec<_> = places(module, (name, size))?.iter().map(moves).collect();
        *count = moves.iter().filter(|&&moves| !moves).count() as u32;

        let mut order: Vec<_> = (0..moves.len()).collect();
        order.sort_by_key(|&entry| moves[entry]);
        let section = &mut module.sections[id];
        let (old, mut new_index) = (mem::take(&mut section.data), vec![0; order.len()]);
        for (index, &entry) in order.iter().enumerate() {
            section.data.extend(&old[entry * size..][..size]);
            new_index[entry] = index;
        }
        for relocation in &mut section.relocations {
            let (entry, within) = (relocation.offset / size, relocation.offset % size);
            ensure!(
                within + relocation.size() <= size,
                "a relocation spans two entries of {name}"
            );
            relocation.offset = new_index[entry] * size + within;
        }
    }
    Ok(counts)
}
