// SPDX-License-Identifier: GPL-2.0

//! Checks the finished file: it is loaded as the kernel would load it, for every set of flags, and
//! no instruction of the alias may then depend on where the alias is.

use anyhow::{anyhow, ensure, Context, Result};
use iced_x86::{Decoder, DecoderOptions, OpKind};
use ironheap_rerand::plan::{self, Plan, RunFlags, Sections};

use crate::code::{Code, Role};
use crate::elf::{name_of, Module, Place, SectionId};

/// Everything but the code lies here, so a reference to it leads out of the alias.
const ELSEWHERE: u64 = 0x7000_0000;

pub fn verify(bytes: &[u8], code: &Code) -> Result<()> {
    let module = Module::parse(bytes)?;
    let needed = |name| module.find(name_of(name))?.context("a section is missing");
    let (text, got, plan) = (needed(plan::TEXT)?, needed(plan::GOT)?, needed(plan::PLAN)?);
    needed(plan::CURRENT)?;
    let describe = |error: plan::PlanError| anyhow!(name_of(error.describe()));
    let plan = Plan::parse(&module.sections[plan].data).map_err(describe)?;

    let address = |id| if id == text { 0 } else { ELSEWHERE };
    let load = |id| module.relocated(id, address, |_| ELSEWHERE);
    let (linked, got) = (load(text), load(got));
    let mut alternatives = (module.find(name_of(plan::ALTERNATIVES))?).map_or(Vec::new(), load);

    let all_flags = (0..=RunFlags::ALL.0).map(RunFlags);
    for flags in all_flags.filter(|&flags| plan.header.grant(flags) == flags) {
        let mut edited = linked.clone();
        let sections = Sections {
            text: &mut edited,
            alternatives: &mut alternatives,
            got: &got,
        };
        plan.apply(flags, sections, |_| true).map_err(describe)?;
        check_alias(&module, text, &edited[..plan.header.code_bytes()], code)?;
    }
    Ok(())
}

fn check_alias(module: &Module, section: SectionId, alias: &[u8], code: &Code) -> Result<()> {
    let key = alias.len() as u64;
    for instruction in Decoder::new(64, alias, DecoderOptions::NONE) {
        let stays_within = if instruction.op0_kind() == OpKind::NearBranch64 {
            instruction.near_branch64() < key
        } else if instruction.is_ip_rel_memory_operand() {
            instruction.ip_rel_memory_address() == key
        } else {
            !instruction.is_invalid()
        };
        let offset = instruction.ip() as usize;
        let never_runs_in_alias = |role| matches!(role, Role::Fixed | Role::Never);
        ensure!(
            stays_within
                || code
                    .at(offset)
                    .is_some_and(|it| never_runs_in_alias(it.role)),
            "{} depends on its address",
            module.describe(Place { section, offset })
        );
    }
    Ok(())
}
