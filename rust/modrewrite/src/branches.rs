// SPDX-License-Identifier: GPL-2.0

//! The edits that send calls, tail calls and returns through stubs.

use iced_x86::FlowControl;
use ironheap_rerand::plan::{Edit, RunFlags};

use crate::code::{Code, Decoded, RETURN_THUNK};
use crate::elf::Reference;
use crate::emit::{distance, edit, padded};
use crate::mode::Mode;
use crate::refusal::{Reason, Refusals};
use crate::stubs::{Exit, Stubs, REGISTERS, RET};

const INDIRECT_THUNK: &str = "__x86_indirect_thunk_";
const THREAD_EXITS: [&str; 4] = [
    "__module_put_and_kthread_exit",
    "do_exit",
    "kthread_complete_and_exit",
    "kthread_exit",
];

pub fn redirect(stubs: &mut Stubs, code: &Code, mode: Mode, refusals: &mut Refusals) {
    for (decoded, runs_at) in code.in_alias().filter(|it| it.0.is_branch()) {
        let Some(target) = decoded.target else {
            continue;
        };
        let outcome = match code.offset_of(stubs.out.module, target) {
            Some(offset) => redirect_within(stubs, code, decoded, offset),
            None => redirect_out(stubs, decoded, target, mode),
        };
        if let Err(reason) = outcome {
            refusals.add(stubs.out.module.describe(code.text.place(runs_at)), reason);
        }
    }
}

fn is_call(decoded: &Decoded) -> bool {
    decoded.instruction.flow_control() == FlowControl::Call
}

/// Every branch that is aimed elsewhere has a field of four bytes at its end.
fn aim(stubs: &mut Stubs, decoded: &Decoded, stub: usize, when: RunFlags) {
    let end = decoded.range().end;
    stubs.out.plan(Edit {
        when,
        ..edit(end - 4, &distance(end, stub))
    });
}

fn redirect_within(
    stubs: &mut Stubs,
    code: &Code,
    decoded: &Decoded,
    target: usize,
) -> Result<(), Reason> {
    // A replacement may branch to its own end, and a function whose end is unreachable to that.
    if code.at(target).is_none() && !code.text.pieces.iter().any(|it| it.end == target) {
        return Err(Reason::StrayBranch);
    }
    let callee = code.functions.get(&target);
    if let Some(name) = callee.filter(|_| stubs.encrypts && is_call(decoded)) {
        let entry = stubs.entry(target, name);
        aim(stubs, decoded, entry, RunFlags::ENCRYPTS);
    }
    Ok(())
}

fn redirect_out(
    stubs: &mut Stubs,
    decoded: &Decoded,
    target: Reference,
    mode: Mode,
) -> Result<(), Reason> {
    let name = stubs.out.module.import_name(target).unwrap_or_default();
    if name == "__fentry__" {
        return Err(Reason::Instrumented);
    }
    if mode == Mode::Move && THREAD_EXITS.contains(&name) {
        return Err(Reason::ThreadExit);
    }
    if name == RETURN_THUNK && !is_call(decoded) {
        redirect_return(stubs, decoded);
        return Ok(());
    }
    let register = name.strip_prefix(INDIRECT_THUNK);
    let register = REGISTERS.iter().position(|&known| Some(known) == register);
    let exit = register.map_or(Exit::Function(target), |it| Exit::Register(it as u8));

    let plain = stubs.exit(exit, false);
    aim(stubs, decoded, plain, RunFlags::NONE);
    if stubs.encrypts && !is_call(decoded) {
        let decrypting = stubs.exit(exit, true);
        aim(stubs, decoded, decrypting, RunFlags::ENCRYPTS);
    }
    Ok(())
}

fn redirect_return(stubs: &mut Stubs, decoded: &Decoded) {
    aim(stubs, decoded, stubs.plain_return, RunFlags::NONE);
    if stubs.encrypts {
        aim(stubs, decoded, stubs.decrypting_return, RunFlags::ENCRYPTS);
    }
    if decoded.instruction.flow_control() == FlowControl::UnconditionalBranch {
        let range = decoded.range();
        stubs.out.plan(Edit {
            unless: RunFlags::ENCRYPTS | RunFlags::RETURN_THUNK,
            ..edit(range.start, &padded(&[RET], range.len()))
        });
    }
}
