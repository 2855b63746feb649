// SPDX-License-Identifier: GPL-2.0

//! Random calls, moves, loads and unloads, with memory that runs out at random.

use ironheap_base::{Address, Frame};
use ironheap_rerand::plan::RunFlags;
use ironheap_rerand::{Code, Stack};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::machine::{base_of, give_back, module, start, Call, CPUS, STACK};

#[derive(Clone, Debug)]
enum Step {
    Load(usize),
    Unload(Index),
    Enter(Index, usize),
    Leave(Index, usize),
    Move,
    Poll,
    Limit(Option<usize>),
}

struct Task {
    code: Code,
    call: Call,
    key: u64,
    stack: Option<(&'static Stack, Address, Frame)>,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        2 => (1..8usize).prop_map(Step::Load),
        1 => any::<Index>().prop_map(Step::Unload),
        6 => (any::<Index>(), 0..CPUS).prop_map(|(module, cpu)| Step::Enter(module, cpu)),
        5 => (any::<Index>(), 0..CPUS).prop_map(|(task, cpu)| Step::Leave(task, cpu)),
        4 => Just(Step::Move),
        1 => Just(Step::Poll),
        2 => proptest::option::of(0..8usize).prop_map(Step::Limit),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    /// In the small region, mappings share tables and often ask for a place that is taken.
    #[test]
    fn exactly_what_is_current_or_in_use_is_mapped(
        (levels, bits) in prop_oneof![Just((4, 12)), Just((4, 31)), Just((5, 38))],
        steps in prop::collection::vec(step(), 1..80),
    ) {
        let (host, mut mover) = start(levels, bits, true);
        let (mut modules, mut tasks) = (Vec::<Code>::new(), Vec::<Task>::new());
        let mut seen = Vec::<(Code, Address)>::new();
        for (number, step) in steps.into_iter().enumerate() {
            let has_polled = matches!(step, Step::Move | Step::Poll);
            match step {
                Step::Load(pages) => {
                    let code = module(number, pages, RunFlags::MOVES);
                    modules.extend(mover.add(code).map(|()| code));
                }
                Step::Unload(index) if !modules.is_empty() => {
                    let code = modules.swap_remove(index.index(modules.len()));
                    tasks.retain(|task| task.code.module_id != code.module_id);
                    mover.remove(code.module_id);
                }
                Step::Enter(index, cpu) if !modules.is_empty() => {
                    let code = *index.get(&modules);
                    let call = host.enter(&code, cpu);
                    let key = host.key(&code, call.base);
                    let stack = host.take_stack(cpu);
                    let stack = stack.map(|(it, top)| (it, top, host.access(top).unwrap().0));
                    tasks.push(Task { code, call, key, stack });
                }
                Step::Leave(index, cpu) if !tasks.is_empty() => {
                    let task = tasks.swap_remove(index.index(tasks.len()));
                    task.stack.inspect(|it| give_back(it.0));
                    host.leave(task.call, cpu);
                }
                Step::Move => mover.move_all(),
                Step::Poll => drop(mover.work(None)),
                Step::Limit(allowance) => host.allowance.set(allowance),
                _ => {}
            }

            for task in &tasks {
                prop_assert!(host.runs(&task.code, task.call.base));
                prop_assert_eq!(host.key(&task.code, task.call.base), task.key);
                if let Some((_, top, frame)) = task.stack {
                    prop_assert_eq!(host.access(top), Some((frame, STACK)));
                }
            }
            let mut needed: Vec<_> = modules.iter().map(|it| (it.module_id, base_of(it))).collect();
            needed.extend(tasks.iter().map(|task| (task.code.module_id, task.call.base)));
            seen.extend(modules.iter().map(|&code| (code, base_of(&code))));
            seen.sort_by_key(|(code, base)| (code.module_id.0, *base));
            seen.dedup_by_key(|(code, base)| (code.module_id, *base));
            for (code, base) in &seen {
                let is_needed = needed.contains(&(code.module_id, *base));
                let is_loaded = modules.iter().any(|it| it.module_id == code.module_id);
                if is_needed || has_polled || !is_loaded {
                    prop_assert_eq!(host.runs(code, *base), is_needed);
                }
            }
        }
    }
}
