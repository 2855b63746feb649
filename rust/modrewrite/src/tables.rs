// SPDX-License-Identifier: GPL-2.0

//! The tables in which Linux lists places in a module's code. They hold load addresses.

use std::collections::HashMap;

use anyhow::{ensure, Context, Result};
use ironheap_rerand::plan::{self, SITE_TABLES};

use crate::elf::{name_of, Module, Place};

/// Each entry starts with a place and where execution may go from there.
pub const EXCEPTIONS: (&str, usize) = ("__ex_table", 12);
pub const JUMP_LABELS: (&str, usize) = ("__jump_table", 16);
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
