// SPDX-License-Identifier: GPL-2.0

//! Making RIP-relative operands absolute, so that an alias needs to map no data.
//!
//! All of the kernel and its per-CPU offsets lie within a signed 32-bit constant.

use iced_x86::{Code as Opcode, Decoder, DecoderOptions, FlowControl, Mnemonic, Register};
use ironheap_rerand::plan::{Edit, Target};
use object::elf;

use crate::code::{Code, Decoded};
use crate::elf::{Module, Reference, Relocation};
use crate::emit::{distance, edit, jump, padded, CALL};
use crate::refusal::{Reason, Refusals};
use crate::stubs::{Exit, Stubs};

const CS_PREFIX: u8 = 0x2e;
const ALT_FLAG_NOT: u8 = 1;
const ALT_FLAG_DIRECT_CALL: u8 = 2;

/// Turns `lea x(%rip), %reg` into `mov $x, %reg`, which is as long and is right at any address.
pub fn make_addresses_absolute(module: &mut Module, code: &Code) {
    let section = &mut module.sections[code.text.id];
    for (decoded, _) in code.in_alias() {
        let bytes = &mut section.data[decoded.range()];
        let (&[rex @ (0x48 | 0x4c), 0x8d, modrm, _, _, _, _], Some(to)) = (&*bytes, decoded.target)
        else {
            continue;
        };
        let (high, low) = (rex >> 2 & 1, modrm >> 3 & 7);
        bytes.copy_from_slice(&[0x48 | high, 0xc7, 0xc0 | low, 0, 0, 0, 0]);
        let relocation = Relocation {
            offset: decoded.range().start + 3,
            kind: elf::R_X86_64_32S,
            to,
        };
        match decoded.relative {
            Some(index) => section.relocations[index] = relocation,
            None => section.relocations.push(relocation),
        }
    }
}

/// Plans a jump in place of each other such instruction, to a copy that jumps back.
pub fn displace(stubs: &mut Stubs, code: &Code, refusals: &mut Refusals) {
    for (decoded, runs_at) in code.in_alias().filter(|it| !it.0.is_branch()) {
        let Some(target) = decoded.target else {
            continue;
        };
        let outcome = match decoded.instruction.code() {
            Opcode::Call_rm64 => redirect_call(stubs, code, decoded, target),
            _ => put_copy(stubs, code, decoded, runs_at, target),
        };
        if outcome.is_none() {
            let place = stubs.out.module.describe(code.text.place(runs_at));
            refusals.add(place, Reason::Operand);
        }
    }
}

/// For `call *x(%rip)`, which is how paravirt calls are compiled.
fn redirect_call(stubs: &mut Stubs, code: &Code, decoded: &Decoded, to: Reference) -> Option<()> {
    let range = Some(decoded.range()).filter(|range| range.len() == 6)?;
    let stub = stubs.exit(Exit::Through(to), false);
    let bytes = [&[CS_PREFIX, CALL][..], &distance(range.end, stub)].concat();
    stubs.out.plan(edit(range.start, &bytes));

    // Linux would make it a relative call, on a condition that always holds. Invert that.
    let alternatives = code.alternatives.iter();
    for alternative in alternatives.filter(|it| it.site == decoded.place()) {
        if alternative.flags & ALT_FLAG_DIRECT_CALL != 0 {
            stubs.out.plan(Edit {
                target: Target::Alternatives,
                ..edit(alternative.flags_offset, &[ALT_FLAG_NOT])
            });
        }
    }
    Some(())
}

fn put_copy(
    stubs: &mut Stubs,
    code: &Code,
    decoded: &Decoded,
    runs_at: usize,
    target: Reference,
) -> Option<()> {
    let (out, range) = (&mut *stubs.out, decoded.range());
    let bytes = absolute_form(decoded, &out.code()[range.clone()])?;
    let (start, resumes_at) = (out.here(), runs_at + range.len());

    out.unwind(code.orc.at(runs_at));
    out.put(&bytes);
    let field = start + decoded.fields.displacement_offset() + 1;
    out.relocate(field, elf::R_X86_64_32S, target);
    for &index in &decoded.absolute {
        let constant = out.module.sections[decoded.section].relocations[index];
        let field = start + constant.offset - range.start + 1;
        out.relocate(field, constant.kind, constant.to);
    }
    if decoded.instruction.is_stack_instruction() {
        out.unwind(code.orc.at(resumes_at));
    }
    out.put_jump(resumes_at);
    let function = code.function_around(runs_at);
    let (entry, name) = function.unwrap_or((0, "text"));
    out.name(start, format!("{name}.at_{:#x}", runs_at - entry));
    out.plan(edit(
        range.start,
        &padded(&jump(range.start, start), range.len()),
    ));
    Some(())
}

/// The instruction with a SIB byte that names no register, and a displacement of zero.
fn absolute_form(decoded: &Decoded, bytes: &[u8]) -> Option<Vec<u8>> {
    let (old, field) = (&decoded.instruction, decoded.fields.displacement_offset());
    let modrm = bytes[field - 1] & 0x38 | 4;
    let bytes = [
        &bytes[..field - 1],
        &[modrm, 0x25, 0, 0, 0, 0],
        &bytes[field + 4..],
    ]
    .concat();
    let new = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
    // Any `lea` that is left could make a pointer to code that no wrapper stands for.
    let is_plain = old.flow_control() == FlowControl::Next && old.mnemonic() != Mnemonic::Lea;
    let is_same = new.code() == old.code() && old.memory_base() == Register::RIP;
    let is_absolute = new.memory_base() == Register::None && new.memory_index() == Register::None;
    (is_plain && is_same && is_absolute).then_some(bytes)
}
