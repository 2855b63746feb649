// SPDX-License-Identifier: GPL-2.0

//! What running cannot show: Linux's tables, and the branches that speculation could follow.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};
use ironheap_rerand::plan::{self, Plan, RunFlags, Sections};
use modrewrite::elf::{name_of, Module, Place, Section};
use modrewrite::{rewrite, Mode};

use crate::compile::DRIVER;

fn rewritten() -> Module {
    Module::parse(&rewrite(&DRIVER, Mode::Move).unwrap().bytes).unwrap()
}

fn id(module: &Module, name: &str) -> usize {
    module.find(name).unwrap().unwrap()
}

fn section<'a>(module: &'a Module, name: &str) -> &'a Section {
    &module.sections[id(module, name)]
}

fn plan_of(module: &Module) -> Plan<'_> {
    Plan::parse(&section(module, name_of(plan::PLAN)).data).unwrap()
}

/// Where each entry of a table leads, in the order of the table.
fn places(module: &Module, table: &str) -> Vec<Place> {
    let mut relocations = section(module, table).relocations.clone();
    relocations.sort_by_key(|it| it.offset);
    let place = |it: &modrewrite::elf::Relocation| module.place(it.to).unwrap();
    relocations.iter().map(place).collect()
}

/// The instructions of the alias.
fn alias(module: &Module, flags: RunFlags, may_branch: bool) -> Vec<Instruction> {
    let load = |name| module.relocated(id(module, name_of(name)), |_| 0, |_| 0);
    let (mut text, plan) = (load(plan::TEXT), plan_of(module));
    let sections = Sections {
        text: &mut text,
        alternatives: &mut load(plan::ALTERNATIVES),
        got: &load(plan::GOT),
    };
    plan.apply(flags, sections, |_| may_branch).unwrap();
    let code = &text[..plan.header.code_bytes()];
    Vec::from_iter(Decoder::new(64, code, DecoderOptions::NONE))
}

fn is_indirect(instruction: &&Instruction) -> bool {
    use FlowControl::{IndirectBranch, IndirectCall};
    matches!(instruction.flow_control(), IndirectBranch | IndirectCall)
}

#[test]
fn retpolines_leave_no_indirect_branch() {
    let module = rewritten();
    let count = |flags, may_branch| {
        alias(&module, flags, may_branch)
            .iter()
            .filter(is_indirect)
            .count()
    };
    assert_eq!(count(RunFlags::RETPOLINE, true), 0);
    assert_eq!(count(RunFlags::ALL, true), 0);
    // Under IBT, those through a register or through pv_ops remain.
    assert!((1..count(RunFlags::NONE, true)).contains(&count(RunFlags::NONE, false)));
}

#[test]
fn the_return_thunk_leaves_one_return_in_the_upper_half_of_its_line() {
    let module = rewritten();
    let returns = |flags| {
        let all = alias(&module, flags, true).into_iter();
        Vec::from_iter(
            all.filter(|it| it.mnemonic() == Mnemonic::Ret)
                .map(|it| it.ip() % 64 >= 32),
        )
    };
    assert_eq!(returns(RunFlags::RETURN_THUNK), [true]);
    assert_eq!(returns(RunFlags::ALL), [true]);
    assert!(returns(RunFlags::NONE).len() > 10);
}

#[test]
fn only_sites_that_do_not_move_are_left_to_linux() {
    let module = rewritten();
    let table = (plan::SITE_TABLES.iter()).position(|it| it.0 == c".return_sites");
    let fixed = plan_of(&module).header.fixed_sites[table.unwrap()] as usize;
    let sites = places(&module, ".return_sites");
    let sections: Vec<_> = (sites.iter().map(|it| &module.sections[it.section].name)).collect();
    assert_eq!(sections[..fixed], [".init.text"]);
    assert!(sections[fixed..].iter().all(|&name| name == ".text"));
    assert_eq!(
        sites.len(),
        places(&Module::parse(&DRIVER).unwrap(), ".return_sites").len()
    );
}

#[test]
fn the_unwinder_can_follow_every_stub() {
    let module = rewritten();
    let (text, states) = (id(&module, ".text"), &section(&module, ".orc_unwind").data);
    let mut entries: Vec<_> = places(&module, ".orc_unwind_ip")
        .into_iter()
        .zip(states.chunks(6))
        .collect();
    entries.retain(|(place, _)| place.section == text);
    entries.sort_by_key(|(place, state)| (place.offset, state[5] != 0));
    let depth_at = |offset: u64| {
        let found = entries.iter().rfind(|it| it.0.offset as u64 <= offset);
        i32::from(found.unwrap().1[0])
    };

    let instructions = alias(&module, RunFlags::ALL, true);
    let is_stub = |name: &str| {
        [".plt", ".leave", ".enter", ".return"]
            .iter()
            .any(|it| name.ends_with(it))
    };
    let stubs: Vec<_> = module
        .symbols
        .iter()
        .filter(|it| is_stub(&it.name))
        .collect();
    assert!(stubs.len() > 20);
    for stub in stubs {
        let mut depth = 8;
        let range = stub.value..stub.value + stub.size;
        for instruction in instructions.iter().filter(|it| range.contains(&it.ip())) {
            if instruction.mnemonic() != Mnemonic::Int3 {
                assert_eq!(depth_at(instruction.ip()), depth, "in {}", stub.name);
            }
            depth += match instruction.mnemonic() {
                Mnemonic::Push | Mnemonic::Call => 8,
                Mnemonic::Lea => -8,
                _ => 0,
            };
        }
    }
}

#[test]
fn a_wrapper_forwards_no_more_than_it_must() {
    let module = rewritten();
    let called_by = |function: &str| {
        let name = format!("{function}.wrapper");
        let wrapper = module.symbols.iter().find(|it| it.name == name).unwrap();
        let relocations = section(&module, ".text").relocations.iter();
        let within =
            relocations.filter(|it| (it.offset as u64).wrapping_sub(wrapper.value) < wrapper.size);
        let mut names = within.map(|it| module.symbols[it.to.symbol].name.as_str());
        names
            .find_map(|name| name.strip_prefix("ironheap_call_"))
            .unwrap()
    };
    let functions = [
        "use_data",
        "hand_on_eight",
        "weigh_with_frame",
        "tail_call_hook",
    ];
    assert_eq!(functions.map(called_by), ["0", "2", "2", "8"]);
}
