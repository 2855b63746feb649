// SPDX-License-Identifier: GPL-2.0
//! Finding the instructions that can set AC.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use serde::Deserialize;

use super::binary::Section;

const MAX_INSTRUCTION_BYTES: usize = 15;

/// An instruction that can leave the CPU in kernel mode with AC set.
///
/// `sysret` and `eretu` load the flag too, but always arrive in user mode.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Setter {
    Stac,
    Popf,
    Iret,
    Erets,
    Uiret,
    Rsm,
}

impl Setter {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        Some(match instruction.mnemonic() {
            Mnemonic::Stac => Self::Stac,
            Mnemonic::Popf | Mnemonic::Popfd | Mnemonic::Popfq => Self::Popf,
            Mnemonic::Iret | Mnemonic::Iretd | Mnemonic::Iretq => Self::Iret,
            Mnemonic::Erets => Self::Erets,
            Mnemonic::Uiret => Self::Uiret,
            Mnemonic::Rsm => Self::Rsm,
            _ => return None,
        })
    }
}

/// Where the last opcode of a [`Setter`] may be in `bytes`. None has an operand,
/// and prefixes only go before an opcode, so none can be missed.
fn last_possible_opcode(mut bytes: &[u8]) -> Option<usize> {
    loop {
        match bytes {
            [.., 0x9d | 0xcf] | [.., 0x0f, 0xaa] | [.., 0x0f, 0x01, 0xca | 0xcb | 0xec] => {
                return Some(bytes.len() - 1)
            }
            [rest @ .., _] => bytes = rest,
            [] => return None,
        }
    }
}

pub struct Found<'a> {
    pub setter: Setter,
    pub instruction: Instruction,
    /// What precedes it, from the last label on.
    pub before: Vec<Instruction>,
    section: &'a Section<'a>,
}

impl Found<'_> {
    /// What follows it, to the end of the section.
    pub fn after(&self) -> impl Iterator<Item = Instruction> + '_ {
        let offset = self.instruction.next_ip() - self.section.address;
        decode_from(self.section, offset as usize)
    }
}

/// Decodes `section` afresh from each of the addresses `starts`, so that data or
/// padding before a label cannot hide what follows it.
pub fn setters_in<'a>(section: &'a Section, starts: impl Iterator<Item = u64>) -> Vec<Found<'a>> {
    let length = section.bytes.len();
    let mut offsets: Vec<_> = starts
        .filter(|&start| section.contains(start))
        .map(|start| (start - section.address) as usize)
        .chain([0, length])
        .collect();
    offsets.sort();
    offsets.dedup();

    let mut found = Vec::new();
    for (&start, &end) in offsets.iter().zip(&offsets[1..]) {
        // The last instruction may reach over the next label.
        let reach = length.min(end + MAX_INSTRUCTION_BYTES - 1);
        let Some(last) = last_possible_opcode(&section.bytes[start..reach]) else {
            continue;
        };
        let limit = section.address + end.min(start + last + 1) as u64;
        let mut before = Vec::new();
        for instruction in decode_from(section, start).take_while(|it| it.ip() < limit) {
            if let Some(setter) = Setter::of(&instruction) {
                found.push(Found {
                    setter,
                    instruction,
                    before: before.clone(),
                    section,
                });
            }
            before.push(instruction);
        }
    }
    found
}

fn decode_from<'a>(section: &'a Section, offset: usize) -> impl Iterator<Item = Instruction> + 'a {
    let decoder_at = |offset: usize| {
        let address = section.address + offset as u64;
        Decoder::with_ip(64, &section.bytes[offset..], address, DecoderOptions::NONE)
    };
    let mut decoder = decoder_at(offset);
    std::iter::from_fn(move || {
        let instruction = decoder.can_decode().then(|| decoder.decode())?;
        if instruction.is_invalid() {
            // Its length means nothing, and must not swallow what comes next.
            decoder = decoder_at((instruction.ip() - section.address) as usize + 1);
        }
        Some(instruction)
    })
}

pub fn name(instruction: &Instruction) -> String {
    format!("{:?}", instruction.mnemonic()).to_lowercase()
}
