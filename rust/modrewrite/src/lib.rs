// SPDX-License-Identifier: GPL-2.0

//! Makes a linked Linux module's code able to run from any address.
//!
//! The module is compiled as any other. Its code then forms addresses from absolute constants,
//! which name its load address wherever it runs. That leaves three things to deal with:
//!
//! | What | Becomes | In |
//! |---|---|---|
//! | a pointer to one of its functions | a pointer to a fixed wrapper | `pointers`, `wrappers` |
//! | a relative branch that leaves the module | a branch to a stub | `branches`, `stubs` |
//! | a RIP-relative operand | an absolute one, out of line as it is a byte longer | `operands` |
//!
//! Only the first is done to the code itself. The others are edits in a [plan], so the module can
//! also run at its load address, as Linux patches it.

#![forbid(unsafe_code)]

mod arguments;
mod branches;
mod code;
pub mod elf;
mod emit;
mod encryption;
mod merge;
mod mode;
mod operands;
mod orc;
mod pointers;
mod refusal;
mod sites;
mod stubs;
mod tables;
mod verify;
mod wrappers;

use anyhow::{ensure, Context, Result};
use ironheap_rerand::plan::{self, RunFlags};

use code::Code;
use elf::{name_of, Module};
use emit::Emitter;
pub use mode::Mode;
use refusal::Refusals;
pub use refusal::{Reason, Refusal, Refused};
use stubs::Stubs;

/// A module with a plan.
pub struct Rewritten {
    /// The new `.ko`.
    pub bytes: Vec<u8>,
    /// Why its return addresses cannot be encrypted, if it moves and they cannot.
    pub plain_returns: Option<Refusal>,
}

/// Rewrites the `.ko` in `input`. If its code cannot be made safe, the error is a [`Refused`].
pub fn rewrite(input: &[u8], mode: Mode) -> Result<Rewritten> {
    rewrite_trusting(input, mode, &[])
}

/// As [`rewrite`], on the word that no call to a function in `variadic` has more than 22 arguments.
pub fn rewrite_trusting(input: &[u8], mode: Mode, variadic: &[String]) -> Result<Rewritten> {
    let mut module = Module::parse(input)?;
    ensure!(
        module.find(name_of(plan::PLAN))?.is_none(),
        "it has been rewritten already"
    );
    let mut refusals = Refusals::default();
    let text = merge::merge_code(&mut module, mode, &mut refusals)?;
    let as_linked = Code::decode(&module, &text)?;
    operands::make_addresses_absolute(&mut module, &as_linked);
    let code = Code::decode(&module, &text)?;

    sites::check_pairs(&module, &code, &mut refusals)?;
    let entries = pointers::find(&module, &code, &mut refusals);
    let words = match mode {
        Mode::Move => arguments::count(&module, &code, &entries, variadic, &mut refusals),
        Mode::Place => Default::default(),
    };
    let moves = mode == Mode::Move;
    let plain_returns = moves
        .then(|| encryption::obstacle(&module, &code))
        .flatten();
    let encrypts = moves && plain_returns.is_none();
    let fixed_sites = sites::put_movable_last(&mut module, &code)?;

    let mut emitter = Emitter::new(&mut module, &text);
    let wrappers = wrappers::redirect_pointers(&mut emitter, &code, &entries);
    let mut stubs = Stubs::new(&mut emitter, encrypts);
    let wrappers = wrappers.with_entry_stubs(&mut stubs, &code);
    branches::redirect(&mut stubs, &code, mode, &mut refusals);
    operands::displace(&mut stubs, &code, &mut refusals);
    refusals.into_result()?;
    let code_pages = stubs.finish();
    wrappers.emit(&mut emitter, &words);
    emitter.finish(plan::Header {
        code_pages,
        supported: RunFlags::MOVES.only_if(moves) | RunFlags::ENCRYPTS.only_if(encrypts),
        fixed_sites,
    })?;

    let bytes = module.write()?;
    verify::verify(&bytes, &code).context("the result would not be safe to run")?;
    Ok(Rewritten {
        bytes,
        plain_returns,
    })
}
