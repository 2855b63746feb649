// SPDX-License-Identifier: GPL-2.0
//! The code that Linux patches in at boot, according to the CPU's features.

use std::ops::Range;

use anyhow::{ensure, Result};

use super::binary::Binary;

// The layout of `struct alt_instr`.
const SITE: usize = 0;
const REPLACEMENT: usize = 4;
const CONDITION: usize = 8;
const SITE_LENGTH: usize = 12;
const REPLACEMENT_LENGTH: usize = 13;
const ENTRY_BYTES: usize = 14;

const X86_FEATURE_SMAP: u32 = 9 * 32 + 20;

struct Alternative {
    site: Range<u64>,
    replacement: Range<u64>,
    /// A feature, and above it flags such as `ALT_FLAG_NOT`.
    condition: u32,
}

pub struct Alternatives(Vec<Alternative>);

impl Alternatives {
    pub fn of(binary: &Binary) -> Result<Self> {
        let Some(table) = &binary.alternatives else {
            return Ok(Self(Vec::new()));
        };
        ensure!(
            table.bytes.len() % ENTRY_BYTES == 0,
            "its .altinstructions is not made of Linux 6.12's {ENTRY_BYTES}-byte entries"
        );
        let mut alternatives = Vec::new();
        for (index, entry) in table.bytes.chunks_exact(ENTRY_BYTES).enumerate() {
            let word = |field: usize| std::array::from_fn(|byte| entry[field + byte]);
            let range = |field: usize, length: usize| {
                let address = table.address + (index * ENTRY_BYTES + field) as u64;
                let linked = address.wrapping_add_signed(i32::from_le_bytes(word(field)).into());
                let start = binary.relocated(address).unwrap_or(linked);
                start..start.saturating_add(entry[length].into())
            };
            let replacement = range(REPLACEMENT, REPLACEMENT_LENGTH);
            // Anywhere else it would be run without having been decoded.
            ensure!(
                replacement.is_empty() || binary.section_at(replacement.start).is_some(),
                "entry {index} of its .altinstructions has a replacement outside its code"
            );
            alternatives.push(Alternative {
                site: range(SITE, SITE_LENGTH),
                replacement,
                condition: u32::from_le_bytes(word(CONDITION)),
            });
        }
        Ok(Self(alternatives))
    }

    /// Where replacements start and end, since they have no labels.
    pub fn boundaries(&self) -> impl Iterator<Item = u64> + '_ {
        (self.0.iter())
            .filter(|it| !it.replacement.is_empty())
            .flat_map(|it| [it.replacement.start, it.replacement.end])
    }

    /// Whether `address` is in a replacement that only SMAP's presence selects.
    pub fn is_for_smap_only(&self, address: u64) -> bool {
        let mut users = self.using(address).peekable();
        users.peek().is_some() && users.all(|it| it.condition == X86_FEATURE_SMAP)
    }

    /// Where the replacement that holds `address` is copied to.
    pub fn site_patched_with(&self, address: u64) -> Option<u64> {
        self.using(address).next().map(|it| it.site.start)
    }

    /// Whether any of them overwrites a part of `code`.
    pub fn patch(&self, code: &Range<u64>) -> bool {
        (self.0.iter()).any(|it| it.site.start < code.end && code.start < it.site.end)
    }

    fn using(&self, address: u64) -> impl Iterator<Item = &Alternative> {
        (self.0.iter()).filter(move |it| it.replacement.contains(&address))
    }
}
