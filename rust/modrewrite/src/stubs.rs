// SPDX-License-Identifier: GPL-2.0

//! The stubs that move with the code. Each is made when it is first asked for.
//!
//! They are written in their safest form, and edits take out what a CPU does not need. None but the
//! cipher changes a register or a flag, as callees such as `__get_user_4` promise not to.

use std::collections::HashMap;

use ironheap_base::PAGE_SIZE;
use ironheap_rerand::plan::{self, Edit, RunFlags};
use object::elf;

use crate::elf::{name_of, Reference, Relocation, SectionId};
use crate::emit::{distance, edit, jump, padded, Emitter, CALL, ENDBR64};
use crate::merge::INT3;
use crate::orc::State;

pub const RET: u8 = 0xc3;
/// By their numbers in an instruction.
pub const REGISTERS: [&str; 16] = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15",
];
const R10: u8 = 10;
const R11: u8 = 11;
const CACHE_LINE: usize = 64;
const STUB_ALIGN: usize = 16;

/// Where a branch out of the alias leads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Exit {
    /// To a function, through a slot of the GOT.
    Function(Reference),
    /// To the address that is stored there.
    Through(Reference),
    /// To the address in a register.
    Register(u8),
}

pub struct Stubs<'a, 'b> {
    pub out: &'a mut Emitter<'b>,
    /// Whether the stubs have ciphers.
    pub encrypts: bool,
    /// Decrypts the return address, and returns.
    pub decrypting_return: usize,
    /// A `ret` in the upper half of a cache line, where ITS cannot steer it.
    pub plain_return: usize,
    got: (SectionId, Reference),
    slots: HashMap<Reference, u32>,
    exits: HashMap<(Exit, bool), usize>,
    entries: HashMap<usize, usize>,
    /// The ends of the instructions that read the key.
    key_readers: Vec<usize>,
}

impl<'a, 'b> Stubs<'a, 'b> {
    pub fn new(out: &'a mut Emitter<'b>, encrypts: bool) -> Self {
        let got = (out.module).add_section(name_of(plan::GOT), elf::SHF_ALLOC, 8);
        // Linux takes a branch to the end of a replacement for one within it, so leave a gap.
        out.align(CACHE_LINE);
        out.put(&[INT3; CACHE_LINE / 2]);
        let mut stubs = Self {
            decrypting_return: out.here(),
            plain_return: 0,
            out,
            encrypts,
            got,
            slots: HashMap::new(),
            exits: HashMap::new(),
            entries: HashMap::new(),
            key_readers: Vec::new(),
        };
        stubs.out.unwind(State::pushed(0));
        if encrypts {
            stubs.put_cipher(R11);
        }
        stubs.plain_return = stubs.out.here();
        stubs.out.put(&[RET, INT3]);
        (stubs.out).name(stubs.decrypting_return, "ironheap.return".into());
        stubs
    }

    fn begin(&mut self) -> usize {
        self.out.align(STUB_ALIGN);
        self.out.unwind(State::pushed(0));
        self.out.here()
    }

    /// XORs the return address with the key, which is never in a register that could be spilled.
    fn put_cipher(&mut self, scratch: u8) {
        let register = (scratch & 7) << 3;
        self.out.put(&[0x4c, 0x8b, register | 4, 0x24]); // mov (%rsp), scratch
        self.out.put(&[0x4c, 0x33, register | 5, 0, 0, 0, 0]); // xor key(%rip), scratch
        self.key_readers.push(self.out.here());
        self.out.put(&[0x4c, 0x89, register | 4, 0x24]); // mov scratch, (%rsp)
    }

    /// Where a wrapper's indirect call lands. It comes before any [`Stubs::entry`] of the function.
    pub fn landing(&mut self, function: usize, name: &str) -> usize {
        let start = self.begin();
        self.out.put(&ENDBR64);
        let entry = self.put_entry(function, start, name);
        if self.encrypts {
            let bytes = padded(&jump(entry, function), self.out.here() - entry);
            self.out.plan(Edit {
                unless: RunFlags::ENCRYPTS,
                ..edit(entry, &bytes)
            });
        }
        start
    }

    /// Encrypts the return address, and goes on to `function`.
    pub fn entry(&mut self, function: usize, name: &str) -> usize {
        self.entries.get(&function).copied().unwrap_or_else(|| {
            let start = self.begin();
            self.put_entry(function, start, name)
        })
    }

    fn put_entry(&mut self, function: usize, start: usize, name: &str) -> usize {
        let entry = self.out.here();
        if self.encrypts {
            self.put_cipher(R11);
        }
        self.out.put_jump(function);
        self.out.name(start, format!("{name}.enter"));
        self.entries.insert(function, entry);
        entry
    }

    /// Leaves the alias. For a tail call it `decrypts` the return address first.
    pub fn exit(&mut self, exit: Exit, decrypts: bool) -> usize {
        if let Some(&known) = self.exits.get(&(exit, decrypts)) {
            return known;
        }
        let start = self.begin();
        if decrypts {
            self.put_cipher(if exit == Exit::Register(R11) {
                R10
            } else {
                R11
            });
        }
        match exit {
            Exit::Function(function) => {
                let slot = self.slot(function);
                let start = self.put_far_jump(self.got.1.plus(8 * i64::from(slot)));
                // The loader looks for an ENDBR before it seals those of the module itself.
                if self.out.module.place(function).is_none() {
                    self.plan_plain_jump(start, Some(slot));
                }
            }
            Exit::Through(pointer) => {
                let start = self.put_far_jump(pointer);
                self.plan_plain_jump(start, None);
            }
            Exit::Register(register) => self.put_retpoline(register),
        }
        let name = match exit {
            Exit::Function(to) | Exit::Through(to) => &self.out.module.symbols[to.symbol].name,
            Exit::Register(register) => REGISTERS[usize::from(register)],
        };
        let name = if name.is_empty() { "module" } else { name };
        let kind = if decrypts { "leave" } else { "plt" };
        self.out.name(start, format!("{name}.{kind}"));
        self.exits.insert((exit, decrypts), start);
        start
    }

    fn slot(&mut self, function: Reference) -> u32 {
        let got = &mut self.out.module.sections[self.got.0];
        *self.slots.entry(function).or_insert_with(|| {
            let offset = got.data.len();
            got.data.extend([0; 8]);
            got.relocations.push(Relocation {
                offset,
                kind: elf::R_X86_64_64,
                to: function,
            });
            (offset / 8) as u32
        })
    }

    /// A retpoline that takes its target from memory. Returns where it starts.
    fn put_far_jump(&mut self, pointer: Reference) -> usize {
        let start = self.out.here();
        self.out.put(&[0xff, 0x34, 0x25]); // push pointer
        self.out.put_field(elf::R_X86_64_32S, pointer);
        self.out.unwind(State::pushed(1));
        self.put_speculation_trap(2);
        self.out.put(&[0x48, 0x8d, 0x64, 0x24, 0x08]); // lea 8(%rsp), %rsp
        self.out.unwind(State::pushed(1));
        self.put_return();
        start
    }

    fn plan_plain_jump(&mut self, start: usize, slot: Option<u32>) {
        for (offset, bytes) in [(1, &[0x24][..]), (7, &[INT3; 5])] {
            // jmp *pointer
            self.out.plan(Edit {
                unless: RunFlags::RETPOLINE,
                slot,
                ..edit(start + offset, bytes)
            });
        }
    }

    fn put_retpoline(&mut self, register: u8) {
        let (start, high, low) = (self.out.here(), register >> 3, register & 7);
        self.put_speculation_trap(1);
        (self.out).put(&[0x48 | high << 2, 0x89, low << 3 | 4, 0x24]); // mov register, (%rsp)
        self.put_return();
        self.out.plan(Edit {
            unless: RunFlags::RETPOLINE,
            ..edit(start, &padded(&[0x40 | high, 0xff, 0xe0 | low], 5)) // jmp *register
        });
    }

    /// A call over a trap, at which the next return is then predicted to land.
    fn put_speculation_trap(&mut self, words_after: u8) {
        self.out.put(&[CALL, 1, 0, 0, 0, INT3]);
        self.out.unwind(State::pushed(words_after));
    }

    fn put_return(&mut self) {
        let start = self.out.here();
        self.out.put_jump(self.plain_return);
        self.out.plan(Edit {
            unless: RunFlags::RETURN_THUNK,
            ..edit(start, &padded(&[RET], 5))
        });
    }

    /// Ends the code that moves, and returns its pages. In an alias, the key follows it.
    pub fn finish(self) -> u32 {
        self.out.unwind(State::UNKNOWN);
        self.out.align(PAGE_SIZE);
        let key = self.out.here();
        for end in self.key_readers {
            self.out.code()[end - 4..end].copy_from_slice(&distance(end, key));
        }
        (key / PAGE_SIZE) as u32
    }
}
