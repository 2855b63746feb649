// SPDX-License-Identifier: GPL-2.0

//! What objtool has recorded about the stack at each instruction, for Linux's unwinder.

use std::collections::BTreeMap;

use anyhow::{ensure, Result};
use iced_x86::Register;
use object::elf;

use crate::elf::{Module, Relocation};
use crate::merge::Text;
use crate::tables;

const PLACES: (&str, usize) = (".orc_unwind_ip", 4);
const STATES: &str = ".orc_unwind";

const BASE_BP: u8 = 4;
const BASE_SP: u8 = 5;
const TYPE_MASK: u8 = 7;
const TYPE_CALL: u8 = 2;

/// A `struct orc_entry`.
#[derive(Clone, Copy, PartialEq)]
pub struct State([u8; 6]);

impl State {
    pub const UNKNOWN: Self = Self([0; 6]);

    /// With so many words on top of the return address.
    pub const fn pushed(words: u8) -> Self {
        Self([8 * (words + 1), 0, 0, 0, BASE_SP, TYPE_CALL])
    }

    /// The register and the distance from it at which the stack arguments start.
    pub fn arguments(self) -> Option<(Register, i64)> {
        let [low, high, _, _, bases, kind] = self.0;
        let base = match (kind & TYPE_MASK, bases & 0xf) {
            (TYPE_CALL, BASE_SP) => Register::RSP,
            (TYPE_CALL, BASE_BP) => Register::RBP,
            _ => return None,
        };
        Some((base, i16::from_le_bytes([low, high]).into()))
    }
}

/// The state from each offset of the joined section on.
pub struct Orc(BTreeMap<usize, State>);

impl Orc {
    pub fn read(module: &Module, text: &Text) -> Result<Self> {
        let places = tables::places(module, PLACES)?;
        let data = (module.find(STATES)?).map_or(&[][..], |id| &module.sections[id].data);
        let (entries, rest) = data.as_chunks();
        ensure!(
            entries.len() == places.len() && rest.is_empty(),
            "its two ORC tables differ in length"
        );
        let mut states = BTreeMap::new();
        for ([place], &entry) in places.into_iter().zip(entries) {
            // One section's end marker must not hide the start of the next.
            let is_marker = entry[5] & TYPE_MASK == 0;
            if place.section == text.id && !(is_marker && states.contains_key(&place.offset)) {
                states.insert(place.offset, State(entry));
            }
        }
        Ok(Self(states))
    }

    pub fn at(&self, offset: usize) -> State {
        let latest = self.0.range(..=offset).next_back();
        latest.map_or(State::UNKNOWN, |(_, &state)| state)
    }
}

/// Adds the states of new code, if the module has the tables. The loader sorts them.
pub fn append(module: &mut Module, text: &Text, states: &BTreeMap<usize, State>) -> Result<()> {
    let (Some(places), Some(table)) = (module.find(PLACES.0)?, module.find(STATES)?) else {
        return Ok(());
    };
    for (&offset, state) in states {
        module.sections[table].data.extend(state.0);
        let places = &mut module.sections[places];
        places.relocations.push(Relocation {
            offset: places.data.len(),
            kind: elf::R_X86_64_PC32,
            to: text.reference(offset),
        });
        places.data.extend([0; PLACES.1]);
    }
    Ok(())
}
