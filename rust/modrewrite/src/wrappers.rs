// SPDX-License-Identifier: GPL-2.0

//! The wrappers, which do not move, and stand for a function wherever its address is needed.
//!
//! ```text
//! as linked            in a module that moves          in one that is placed
//! endbr64
//! jmp  function        mov $landing, %r11d             mov $landing, %r11d
//!                      mov current, %r10               mov current, %r10
//!                      jmp ironheap_call_N             nop
//!                                                      jmp ironheap_call_placed
//! ```

use std::collections::BTreeMap;

use ironheap_rerand::plan::{self, Edit, RunFlags};
use object::elf;

use crate::code::Code;
use crate::elf::{name_of, Reference};
use crate::emit::{edit, Emitter, ENDBR64, JMP};
use crate::merge::INT3;
use crate::orc::State;
use crate::pointers::Entries;
use crate::stubs::Stubs;

/// Call-depth tracking expects this before every function.
const PADDING: [u8; 16] = [0x90; 16];
const NOP5: [u8; 5] = [0x0f, 0x1f, 0x44, 0x00, 0x00];

struct Wrapper {
    function: usize,
    symbol: Reference,
    landing: usize,
}

pub struct Wrappers(Vec<Wrapper>);

/// Makes each pointer lead to a wrapper, which has yet to be emitted.
pub fn redirect_pointers(out: &mut Emitter, code: &Code, entries: &Entries) -> Wrappers {
    let wrappers = entries.iter().map(|(&function, pointers)| {
        let symbol = out.declare(format!("{}.wrapper", code.functions[&function]));
        for pointer in pointers {
            let relocations = &mut out.module.sections[pointer.section].relocations;
            relocations[pointer.relocation].to = symbol.plus(pointer.bias);
        }
        Wrapper {
            function,
            symbol,
            landing: 0,
        }
    });
    Wrappers(wrappers.collect())
}

impl Wrappers {
    pub fn with_entry_stubs(mut self, stubs: &mut Stubs, code: &Code) -> Self {
        for wrapper in &mut self.0 {
            wrapper.landing = stubs.landing(wrapper.function, &code.functions[&wrapper.function]);
        }
        self
    }

    /// `words` says how many stack arguments each function has, if the module can move.
    pub fn emit(self, out: &mut Emitter, words: &BTreeMap<usize, usize>) {
        let (id, current) = (out.module).add_section(name_of(plan::CURRENT), elf::SHF_ALLOC, 8);
        out.module.sections[id].data.extend([0; 8]);

        out.unwind(State::pushed(0));
        for wrapper in self.0 {
            out.put(&PADDING);
            let start = out.here();
            out.put(&ENDBR64);

            let load = [&[0x41, 0xbb][..], &(wrapper.landing as u32).to_le_bytes()].concat();
            out.plan(edit(out.here(), &load));
            out.put_jump(wrapper.function);
            out.put(&[INT3]);

            out.put(&[0x4c, 0x8b, 0x15]);
            out.put_field(elf::R_X86_64_PC32, current.plus(-4));
            if let Some(words) = words.get(&wrapper.function) {
                out.plan(Edit {
                    unless: RunFlags::MOVES,
                    ..edit(out.here(), &NOP5)
                });
                put_jump_to_kernel(out, &format!("ironheap_call_{words}"));
            }
            put_jump_to_kernel(out, "ironheap_call_placed");
            out.define(wrapper.symbol, start);
            out.align(PADDING.len());
        }
    }
}

fn put_jump_to_kernel(out: &mut Emitter, name: &str) {
    let function = out.module.import(name);
    out.put(&[JMP]);
    out.put_field(elf::R_X86_64_PLT32, function.plus(-4));
}
