// SPDX-License-Identifier: GPL-2.0

//! Counting the words of stack arguments that a function's wrapper must forward.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{FlowControl, Instruction, Mnemonic, Register};
use ironheap_rerand::plan::FORWARDED_WORDS;

use crate::code::{Code, Decoded, RETURN_THUNK};
use crate::elf::Module;
use crate::orc::State;
use crate::pointers::Entries;
use crate::refusal::{Reason, Refusals};

/// A tail call can hand arguments on without touching them, and a callee outside the module cannot
/// be looked at. This covers 14 arguments; a tracepoint's probe, with 13, has the most in Linux.
const UNSEEN_WORDS: usize = 8;
const MOST_WORDS: usize = FORWARDED_WORDS[FORWARDED_WORDS.len() - 1];

#[derive(Default)]
struct Needs {
    words: usize,
    obstacle: Option<Reason>,
    tail_calls: Vec<usize>,
}

/// For each of `functions`, one of [`FORWARDED_WORDS`].
pub fn count(
    module: &Module,
    code: &Code,
    entries: &Entries,
    variadic: &[String],
    refusals: &mut Refusals,
) -> BTreeMap<usize, usize> {
    let mut needs = BTreeMap::<usize, Needs>::new();
    for (decoded, runs_at) in code.in_alias() {
        if let Some((start, name)) = code.function_around(runs_at) {
            let needs = needs.entry(start).or_default();
            match words_reached(&decoded.instruction, code.orc.at(runs_at)) {
                Ok(words) => needs.words = needs.words.max(words),
                Err(Reason::ArgumentsByAddress) if variadic.iter().any(|it| it == name) => {
                    needs.words = needs.words.max(MOST_WORDS)
                }
                Err(reason) => needs.obstacle = Some(reason),
            }
            note_tail_call(module, code, decoded, needs);
        }
    }
    let mut counts = BTreeMap::new();
    for &function in entries.keys() {
        match forwarded_words(&needs, function) {
            Ok(words) => drop(counts.insert(function, words)),
            Err(reason) => refusals.add(code.functions[&function].clone(), reason),
        }
    }
    counts
}

fn words_reached(instruction: &Instruction, state: State) -> Result<usize, Reason> {
    let base = instruction.memory_base();
    let Some((register, start)) = state.arguments() else {
        return match base {
            Register::RSP | Register::RBP => Err(Reason::NoUnwindData),
            _ => Ok(0),
        };
    };
    if base != register {
        return Ok(0);
    }
    let offset = (instruction.memory_displacement64() as i64).wrapping_sub(start);
    let Ok(offset) = usize::try_from(offset) else {
        return Ok(0);
    };
    if instruction.mnemonic() == Mnemonic::Lea || instruction.memory_index() != Register::None {
        return Err(Reason::ArgumentsByAddress);
    }
    Ok((offset + instruction.memory_size().size()).div_ceil(8))
}

fn note_tail_call(module: &Module, code: &Code, decoded: &Decoded, needs: &mut Needs) {
    let is_unseen = match (decoded.instruction.flow_control(), decoded.target) {
        (FlowControl::IndirectBranch, _) => true,
        (FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch, Some(target)) => {
            match code.offset_of(module, target) {
                Some(offset) if offset < code.text.functions_end => {
                    let callee = code.function_around(offset);
                    needs.tail_calls.extend(callee.map(|(start, _)| start));
                    false
                }
                Some(_) => false,
                None => module.import_name(target) != Some(RETURN_THUNK),
            }
        }
        _ => false,
    };
    if is_unseen {
        needs.words = needs.words.max(UNSEEN_WORDS);
    }
}

fn forwarded_words(needs: &BTreeMap<usize, Needs>, function: usize) -> Result<usize, Reason> {
    let (mut most, mut seen, mut pending) = (0, BTreeSet::new(), vec![function]);
    while let Some(next) = pending.pop() {
        if let Some(needs) = needs.get(&next).filter(|_| seen.insert(next)) {
            match needs.obstacle {
                // Such a callee says as little of its arguments as one outside the module.
                Some(Reason::ArgumentsByAddress) if next != function => {
                    most = most.max(UNSEEN_WORDS)
                }
                Some(reason) => return Err(reason),
                None => {}
            }
            most = most.max(needs.words);
            pending.extend(&needs.tail_calls);
        }
    }
    let enough = FORWARDED_WORDS.into_iter().find(|&words| words >= most);
    enough.ok_or(Reason::TooManyArguments)
}
