// SPDX-License-Identifier: GPL-2.0

//! The module's instructions: where each runs, and what it refers to.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use iced_x86::{ConstantOffsets, Decoder, DecoderOptions, Instruction, OpKind};
use object::elf;

use crate::elf::{Module, Place, Reference, SectionId};
use crate::merge::Text;
use crate::orc::Orc;
use crate::refusal::{Reason, Refusal, Refused};
use crate::tables::{self, Alternative};

pub const RETURN_THUNK: &str = "__x86_return_thunk";

/// Where an instruction runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// In the alias, at this offset. It lies elsewhere if it is an alternative's replacement.
    Moves(usize),
    /// At the load address.
    Fixed,
    Never,
}

pub struct Decoded {
    /// Its `ip` is its offset in the section.
    pub instruction: Instruction,
    pub fields: ConstantOffsets,
    pub section: SectionId,
    pub role: Role,
    /// Where its relative branch or RIP-relative operand leads. In code that is not in the joined
    /// section, only if it has a relocation.
    pub target: Option<Reference>,
    /// The indices of its section's relocations for that target, and for its absolute constants.
    pub relative: Option<usize>,
    pub absolute: Vec<usize>,
}

impl Decoded {
    pub fn range(&self) -> Range<usize> {
        self.instruction.ip() as usize..self.instruction.next_ip() as usize
    }

    pub fn place(&self) -> Place {
        Place {
            section: self.section,
            offset: self.range().start,
        }
    }

    pub fn is_branch(&self) -> bool {
        self.instruction.op0_kind() == OpKind::NearBranch64
    }

    /// Where in the instruction its relative field is, if it has one.
    fn relative_field(&self) -> Option<Range<usize>> {
        let (start, size) = if self.is_branch() {
            (self.fields.immediate_offset(), self.fields.immediate_size())
        } else if self.instruction.is_ip_rel_memory_operand() {
            (self.fields.displacement_offset(), 4)
        } else {
            return None;
        };
        Some(start..start + size)
    }
}

pub struct Code {
    pub text: Text,
    /// Those of every executable section, in order of place.
    pub instructions: Vec<Decoded>,
    /// The name of the function that starts at each offset of the joined section.
    pub functions: BTreeMap<usize, String>,
    pub alternatives: Vec<Alternative>,
    pub orc: Orc,
}

fn refuse(module: &Module, place: Place, reason: Reason) -> anyhow::Error {
    let place = module.describe(place);
    Refused(vec![Refusal { place, reason }]).into()
}

impl Code {
    pub fn decode(module: &Module, text: &Text) -> Result<Self> {
        let mut code = Self {
            text: text.clone(),
            instructions: Vec::new(),
            functions: BTreeMap::new(),
            alternatives: tables::alternatives(module)?,
            orc: Orc::read(module, text)?,
        };
        let sections = module.sections.iter().enumerate();
        for (id, section) in sections.filter(|(_, section)| section.is_code()) {
            if id == text.id {
                for piece in &text.pieces {
                    code.decode_piece(module, id, piece.clone())?;
                }
            } else {
                code.decode_piece(module, id, 0..section.data.len())?;
            }
            code.attach_relocations(module, id)?;
        }
        for symbol in &module.symbols {
            let offset = symbol.value as usize;
            let is_function = symbol.kind == elf::STT_FUNC && symbol.section == Some(text.id);
            // An empty function may be the last thing in its section.
            if is_function && code.at(offset).is_some() {
                (code.functions.entry(offset)).or_insert_with(|| symbol.name.clone());
            } else if is_function && symbol.size != 0 {
                return Err(refuse(module, text.place(offset), Reason::NotCode));
            }
        }
        Ok(code)
    }

    fn decode_piece(&mut self, module: &Module, id: SectionId, piece: Range<usize>) -> Result<()> {
        let bytes = &module.sections[id].data[piece.clone()];
        let mut decoder = Decoder::with_ip(64, bytes, piece.start as u64, DecoderOptions::NONE);
        while decoder.can_decode() {
            let instruction = decoder.decode();
            let mut decoded = Decoded {
                instruction,
                fields: decoder.get_constant_offsets(&instruction),
                section: id,
                role: Role::Fixed,
                target: None,
                relative: None,
                absolute: Vec::new(),
            };
            if instruction.is_invalid() {
                return Err(refuse(module, decoded.place(), Reason::NotCode));
            }
            if id == self.text.id {
                decoded.role = self.role_in_text(decoded.range().start);
                decoded.target = decoded.relative_field().map(|_| match decoded.is_branch() {
                    true => self.text.reference(instruction.near_branch64() as usize),
                    false => (self.text).reference(instruction.ip_rel_memory_address() as usize),
                });
            }
            self.instructions.push(decoded);
        }
        Ok(())
    }

    fn role_in_text(&self, offset: usize) -> Role {
        if offset < self.text.functions_end {
            return Role::Moves(offset);
        }
        let copied = self.alternatives.iter().find_map(|alternative| {
            let within = offset.checked_sub(alternative.replacement.offset)?;
            (alternative.replacement.section == self.text.id && within < alternative.length)
                .then_some((alternative.site, within))
        });
        match copied {
            Some((site, within)) if self.moves(site) => Role::Moves(site.offset + within),
            Some(_) => Role::Fixed,
            None => Role::Never,
        }
    }

    fn attach_relocations(&mut self, module: &Module, section: SectionId) -> Result<()> {
        for (index, relocation) in module.sections[section].relocations.iter().enumerate() {
            let place = Place {
                section,
                offset: relocation.offset,
            };
            let stray = || refuse(module, place, Reason::StrayRelocation);
            let holder = self.index_of(place).ok_or_else(stray)?;
            let holder = &mut self.instructions[holder];
            let start = relocation.offset - holder.range().start;
            let (field, fields) = (start..start + relocation.size(), holder.fields);
            let is_at = |start: usize, size: usize| field == (start..start + size);
            let is_relative_field = holder.relative_field() == Some(field.clone());
            if relocation.is_relative() && is_relative_field && holder.relative.is_none() {
                // The CPU counts from the end of the instruction, and the loader from the field.
                let rest = holder.instruction.len() - start;
                holder.target = Some(relocation.to.plus(rest as i64));
                holder.relative = Some(index);
            } else if !relocation.is_relative()
                && !is_relative_field
                && (is_at(fields.immediate_offset(), fields.immediate_size())
                    || is_at(fields.displacement_offset(), fields.displacement_size()))
            {
                holder.absolute.push(index);
            } else {
                return Err(stray());
            }
        }
        Ok(())
    }

    /// Of the instruction that holds `place`.
    fn index_of(&self, place: Place) -> Option<usize> {
        let after = self.instructions.partition_point(|it| it.place() <= place);
        let found = &self.instructions[after.checked_sub(1)?];
        (found.section == place.section && found.range().contains(&place.offset)).then(|| after - 1)
    }

    /// The instruction that starts at `offset` of the joined section.
    pub fn at(&self, offset: usize) -> Option<&Decoded> {
        let found = &self.instructions[self.index_of(self.text.place(offset))?];
        (found.range().start == offset).then_some(found)
    }

    /// Whether `place` is among the functions that move.
    pub fn moves(&self, place: Place) -> bool {
        place.section == self.text.id && place.offset < self.text.functions_end
    }

    /// Each instruction that runs in the alias, with the offset that it runs at.
    pub fn in_alias(&self) -> impl Iterator<Item = (&Decoded, usize)> {
        (self.instructions.iter()).filter_map(|decoded| match decoded.role {
            Role::Moves(runs_at) => Some((decoded, runs_at)),
            _ => None,
        })
    }

    /// The offset that `reference` leads to, if that is in the joined section.
    pub fn offset_of(&self, module: &Module, reference: Reference) -> Option<usize> {
        let place = module.place(reference)?;
        (place.section == self.text.id).then_some(place.offset)
    }

    /// The start and the name of the function that holds `offset`.
    pub fn function_around(&self, offset: usize) -> Option<(usize, &str)> {
        let (&start, name) = self.functions.range(..=offset).next_back()?;
        Some((start, name))
    }
}
