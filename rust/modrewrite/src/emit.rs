// SPDX-License-Identifier: GPL-2.0

//! Adding code to the joined section, with its symbols and unwind data, and edits to the plan.

use std::collections::BTreeMap;

use anyhow::Result;
use ironheap_rerand::plan::{self, Edit, Header, RunFlags, Target};
use object::elf;

use crate::elf::{name_of, Module, Reference, Relocation, Symbol};
use crate::merge::{Text, INT3};
use crate::orc::{self, State};

pub const CALL: u8 = 0xe8;
pub const JMP: u8 = 0xe9;
pub const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// The field of a relative branch that ends at `end`.
pub fn distance(end: usize, target: usize) -> [u8; 4] {
    (target.wrapping_sub(end) as u32).to_le_bytes()
}

/// `bytes`, and then traps up to `length`.
pub fn padded(bytes: &[u8], length: usize) -> Vec<u8> {
    let mut padded = bytes.to_vec();
    padded.resize(length, INT3);
    padded
}

/// A jump at `offset`.
pub fn jump(offset: usize, target: usize) -> Vec<u8> {
    [&[JMP][..], &distance(offset + 5, target)].concat()
}

/// An edit of the joined section that is always made.
pub fn edit(offset: usize, bytes: &[u8]) -> Edit<'_> {
    Edit {
        target: Target::Text,
        offset: offset as u32,
        when: RunFlags::NONE,
        unless: RunFlags::NONE,
        slot: None,
        bytes,
    }
}

pub struct Emitter<'a> {
    pub module: &'a mut Module,
    pub text: &'a Text,
    states: BTreeMap<usize, State>,
    edits: Vec<u8>,
}

impl<'a> Emitter<'a> {
    pub fn new(module: &'a mut Module, text: &'a Text) -> Self {
        Self {
            module,
            text,
            states: BTreeMap::new(),
            edits: Vec::new(),
        }
    }

    pub fn code(&mut self) -> &mut Vec<u8> {
        &mut self.module.sections[self.text.id].data
    }

    /// The offset of the next byte.
    pub fn here(&self) -> usize {
        self.module.sections[self.text.id].data.len()
    }

    pub fn put(&mut self, bytes: &[u8]) {
        self.code().extend(bytes);
    }

    pub fn align(&mut self, align: usize) {
        let end = self.here().next_multiple_of(align);
        self.code().resize(end, INT3);
    }

    /// A field of four bytes that the loader fills.
    pub fn put_field(&mut self, kind: u32, to: Reference) {
        self.relocate(self.here(), kind, to);
        self.put(&[0; 4]);
    }

    pub fn relocate(&mut self, offset: usize, kind: u32, to: Reference) {
        let relocations = &mut self.module.sections[self.text.id].relocations;
        relocations.push(Relocation { offset, kind, to });
    }

    pub fn put_jump(&mut self, target: usize) {
        self.put(&jump(self.here(), target));
    }

    /// The stack is in `state` from the next byte on.
    pub fn unwind(&mut self, state: State) {
        let here = self.here();
        self.states.remove(&here);
        if self.states.last_key_value().map(|last| *last.1) != Some(state) {
            self.states.insert(here, state);
        }
    }

    /// Adds a symbol for code that [`Emitter::define`] will place.
    pub fn declare(&mut self, name: String) -> Reference {
        self.module.add_symbol(Symbol {
            name,
            kind: elf::STT_FUNC,
            section: Some(self.text.id),
            // Until then, no message must take it for the name of other code.
            value: u64::MAX,
            ..Symbol::default()
        })
    }

    /// The symbol covers all that has been added since `start`.
    pub fn define(&mut self, symbol: Reference, start: usize) {
        let size = self.here() - start;
        let symbol = &mut self.module.symbols[symbol.symbol];
        (symbol.value, symbol.size) = (start as u64, size as u64);
    }

    /// Names all that has been added since `start`, for backtraces.
    pub fn name(&mut self, start: usize, name: String) {
        let symbol = self.declare(name);
        self.define(symbol, start);
    }

    pub fn plan(&mut self, edit: Edit) {
        edit.encode(&mut self.edits);
    }

    pub fn finish(mut self, header: Header) -> Result<()> {
        self.unwind(State::UNKNOWN);
        orc::append(self.module, self.text, &self.states)?;
        let (id, _) = self.module.add_section(name_of(plan::PLAN), 0, 1);
        let plan = &mut self.module.sections[id].data;
        header.encode(plan);
        plan.extend(self.edits);
        Ok(())
    }
}
