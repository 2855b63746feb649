// SPDX-License-Identifier: GPL-2.0

//! The tables in which Linux lists places in a module's code. They keep their home addresses.

use std::collections::HashMap;
use std::mem;

use anyhow::{ensure, Context, Result};
use ironheap_rerand::plan::{self, SITE_TABLES};

use crate::code::{Code, Role};
use crate::elf::{name_of, Module, Place};
use crate::refusal::{Reason, Refusals};

/// Each entry starts with a place and where execution may go from there.
const EXCEPTIONS: (&str, usize) = ("__ex_table", 12);
const JUMP_LABELS: (&str, usize) = ("__jump_table", 16);
const OTHERS: [&str; 5] = [
    "__bug_table",
    "_kprobe_blacklist",
    "__patchable_function_entries",
    ".ibt_endbr_seal",
    ".orc_unwind_ip",
];

// The layout of `struct alt_instr`.
const ALTERNATIVE_BYTES: usize = 14;
const FLAGS: usize = 10;
const REPLACEMENT_LENGTH: usize = 13;

pub struct Alternative {
    pub site: Place,
    pub replacement: Place,
    /// Of the replacement.
    pub length: usize,
    pub flags: u8,
    /// Where those are in the table.
    pub flags_offset: usize,
}

/// Whether the section's references to code are only descriptions of it, which nobody calls.
pub fn describes_code(name: &str) -> bool {
    [EXCEPTIONS.0, JUMP_LABELS.0, name_of(plan::ALTERNATIVES)].contains(&name)
        || OTHERS.contains(&name)
        || SITE_TABLES.iter().any(|table| name_of(table.0) == name)
}

/// The first `N` words of each entry of a table, which are places. It may have no such table.
pub fn places<const N: usize>(module: &Module, table: (&str, usize)) -> Result<Vec<[Place; N]>> {
    let (name, entry_size) = table;
    let Some(id) = module.find(name)? else {
        return Ok(Vec::new());
    };
    let section = &module.sections[id];
    ensure!(
        section.is_loaded() && section.data.len().is_multiple_of(entry_size),
        "{name} is not made of Linux 6.12's {entry_size}-byte entries"
    );
    let targets: HashMap<_, _> = (section.relocations.iter())
        .filter_map(|it| Some((it.offset, module.place(it.to)?)))
        .collect();
    let entries = (0..section.data.len()).step_by(entry_size).map(|entry| {
        let words = (0..N).map(|word| targets.get(&(entry + 4 * word)).copied());
        let words = words.collect::<Option<Vec<_>>>();
        (words.and_then(|words| words.try_into().ok()))
            .with_context(|| format!("the entry at {name}+{entry:#x} names no place in the module"))
    });
    entries.collect()
}

pub fn alternatives(module: &Module) -> Result<Vec<Alternative>> {
    let name = name_of(plan::ALTERNATIVES);
    let data = (module.find(name)?).map_or(&[][..], |id| &module.sections[id].data);
    let entries = places(module, (name, ALTERNATIVE_BYTES))?.into_iter();
    let entries = entries.zip((0..).step_by(ALTERNATIVE_BYTES));
    Ok(entries
        .map(|([site, replacement], entry)| Alternative {
            site,
            replacement,
            length: data[entry + REPLACEMENT_LENGTH].into(),
            flags: data[entry + FLAGS],
            flags_offset: entry + FLAGS,
        })
        .collect())
}

/// The kernel goes from one place of a pair to the other by their distance.
pub fn check(module: &Module, code: &Code, refusals: &mut Refusals) -> Result<()> {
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
pub fn put_moving_sites_last(module: &mut Module, code: &Code) -> Result<[u32; SITE_TABLES.len()]> {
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
