// SPDX-License-Identifier: GPL-2.0

//! Whether return addresses can be encrypted.
//!
//! A stub does it on each way into a function and undoes it on each way out, and changes %r11 and
//! the flags. Compiled code allows that. Hand-written code may not.

use std::collections::HashSet;

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, OpAccess, Register};

use crate::code::{Code, Decoded};
use crate::elf::Module;
use crate::refusal::{Reason, Refusal};

/// The first use of a value on some path.
#[derive(PartialEq)]
enum Use {
    Reads,
    Writes,
    Neither,
}

pub fn obstacle(module: &Module, code: &Code) -> Option<Refusal> {
    let refusal = |decoded: &Decoded, reason| {
        let place = module.describe(decoded.place());
        Some(Refusal { place, reason })
    };
    // Where a stub has just run.
    let mut landings: Vec<_> = code.functions.keys().copied().collect();
    for (decoded, _) in code.in_alias() {
        let callee = decoded.target.and_then(|it| code.offset_of(module, it));
        match (decoded.instruction.flow_control(), callee) {
            (FlowControl::Return, _) if !returns_to_itself(&decoded.instruction) => {
                return refusal(decoded, Reason::BareReturn)
            }
            (FlowControl::IndirectBranch, _) => return refusal(decoded, Reason::BareReturn),
            (FlowControl::Call, Some(callee)) if !code.functions.contains_key(&callee) => {
                return refusal(decoded, Reason::InnerCall)
            }
            (FlowControl::Call, Some(_)) => landings.push(decoded.range().end),
            _ => {}
        }
    }
    let mut factory = InstructionInfoFactory::new();
    let reader = first_reader(module, code, &landings, |it| use_of_r11(&mut factory, it))
        .or_else(|| first_reader(module, code, &landings, use_of_flags))?;
    refusal(reader, Reason::OwnConvention)
}

/// As `sync_core()` does, through a frame that it has just pushed.
fn returns_to_itself(instruction: &Instruction) -> bool {
    instruction.code() == iced_x86::Code::Iretq
}

/// An instruction that can be reached from `starts` and reads a value that none has written.
fn first_reader<'a>(
    module: &Module,
    code: &'a Code,
    starts: &[usize],
    mut use_in: impl FnMut(&Instruction) -> Use,
) -> Option<&'a Decoded> {
    let (mut seen, mut pending) = (HashSet::new(), starts.to_vec());
    while let Some(offset) = pending.pop() {
        let Some(decoded) = code.at(offset).filter(|_| seen.insert(offset)) else {
            continue;
        };
        match use_in(&decoded.instruction) {
            Use::Reads => return Some(decoded),
            Use::Writes => continue,
            Use::Neither => {}
        }
        let flow = decoded.instruction.flow_control();
        if matches!(flow, FlowControl::Next | FlowControl::ConditionalBranch) {
            pending.push(decoded.range().end);
        }
        if decoded.is_branch() && flow != FlowControl::Call {
            pending.extend(decoded.target.and_then(|it| code.offset_of(module, it)));
        }
    }
    None
}

fn use_of_r11(factory: &mut InstructionInfoFactory, instruction: &Instruction) -> Use {
    let used = factory.info(instruction).used_registers().iter();
    let mut found = Use::Neither;
    for used in used.filter(|it| it.register().full_register() == Register::R11) {
        match used.access() {
            OpAccess::Write => found = Use::Writes,
            OpAccess::CondWrite | OpAccess::NoMemAccess | OpAccess::None => {}
            _ => return Use::Reads,
        }
    }
    found
}

fn use_of_flags(instruction: &Instruction) -> Use {
    use iced_x86::RflagsBits as Flag;
    const STATUS: u32 = Flag::CF | Flag::PF | Flag::AF | Flag::ZF | Flag::SF | Flag::OF;
    // Linux saves the flags only for the interrupt flag.
    if instruction.rflags_read() & STATUS != 0 && instruction.code() != iced_x86::Code::Pushfq {
        Use::Reads
    } else if instruction.rflags_modified() & STATUS != 0 {
        Use::Writes
    } else {
        Use::Neither
    }
}
