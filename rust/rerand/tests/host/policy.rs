// SPDX-License-Identifier: GPL-2.0

//! What the boot arguments and the CPU make of modules.

use ironheap_rerand::plan::RunFlags;
use ironheap_rerand::policy::{Arguments, Cpu, Demand, Mode, Policy, ReturnThunk, StartError};

/// For the default arguments on a CPU that needs no mitigation, after `change`.
fn choose(change: impl FnOnce(&mut Arguments, &mut Cpu)) -> Result<Option<Policy>, StartError> {
    let mut arguments = Arguments {
        mode: Mode::Move,
        encrypt: true,
        switch_stacks: true,
        allow_bare_returns: false,
    };
    let mut cpu = Cpu {
        is_xen_pv: false,
        has_nx: true,
        tracks_call_depth: false,
        uses_retpolines: false,
        uses_its_thunks: false,
        return_thunk: ReturnThunk::None,
    };
    change(&mut arguments, &mut cpu);
    Policy::choose(arguments, cpu)
}

fn policy(change: impl FnOnce(&mut Arguments, &mut Cpu)) -> Policy {
    choose(change).unwrap().unwrap()
}

#[test]
fn only_the_three_modes_parse() {
    let modes = [c"off", c"place", c"move"].map(|name| Mode::parse(name).unwrap());
    assert_eq!(modes, [Mode::Off, Mode::Place, Mode::Move]);
    assert_eq!([c"", c"idle", c"moves"].map(Mode::parse), [None; 3]);
}

#[test]
fn encryption_and_stacks_each_need_their_argument_and_moves() {
    let gives = |change: fn(&mut Arguments)| {
        let policy = policy(|arguments, _| change(arguments));
        (policy.flags, policy.switches_stacks)
    };
    let encrypted = RunFlags::MOVES | RunFlags::ENCRYPTS;
    assert_eq!(gives(|_| {}), (encrypted, true));
    assert_eq!(gives(|it| it.encrypt = false), (RunFlags::MOVES, true));
    assert_eq!(gives(|it| it.switch_stacks = false), (encrypted, false));
    assert_eq!(gives(|it| it.mode = Mode::Place), (RunFlags::NONE, false));
}

#[test]
fn an_unfit_cpu_is_an_error_only_if_the_layer_was_asked_for() {
    let check = |change: fn(&mut Cpu), error| {
        let outcomes = [Mode::Off, Mode::Place, Mode::Move].map(|mode| {
            choose(|arguments, cpu| {
                arguments.mode = mode;
                change(cpu);
            })
        });
        assert_eq!(outcomes, [Ok(None), Err(error), Err(error)]);
    };
    check(|it| it.is_xen_pv = true, StartError::XenPv);
    check(|it| it.has_nx = false, StartError::NoNx);
    check(
        |it| it.tracks_call_depth = true,
        StartError::CallDepthTracking,
    );
    check(
        |it| it.return_thunk = ReturnThunk::Trained,
        StartError::TrainedReturnThunk,
    );
}

#[test]
fn returns_are_bare_only_where_a_trained_thunk_is_bypassed() {
    let thunks = [ReturnThunk::None, ReturnThunk::Its, ReturnThunk::Trained];
    let are_bare = thunks.map(|thunk| {
        policy(|arguments, cpu| (arguments.allow_bare_returns, cpu.return_thunk) = (true, thunk))
            .has_bare_returns
    });
    assert_eq!(are_bare, [false, false, true]);
}

#[test]
fn an_alias_has_the_mitigations_of_the_kernel() {
    let needs = |change: fn(&mut Cpu)| {
        let policy = policy(|arguments, cpu| {
            arguments.mode = Mode::Place;
            change(cpu);
        });
        policy.flags
    };
    let its = RunFlags::RETPOLINE | RunFlags::RETURN_THUNK;
    assert_eq!(needs(|it| it.uses_retpolines = true), RunFlags::RETPOLINE);
    assert_eq!(needs(|it| it.uses_its_thunks = true), its);
    assert_eq!(needs(|it| it.return_thunk = ReturnThunk::Its), its);
}

#[test]
fn sysfs_claims_no_more_than_is_done() {
    let policies = [Mode::Off, Mode::Place, Mode::Move]
        .map(|mode| choose(|arguments, _| arguments.mode = mode).unwrap());
    let demand = Demand::none();
    let shown = |period_ms| policies.map(|policy| demand.status(policy, period_ms));
    assert_eq!(shown(20), [c"off", c"idle", c"idle"]);
    demand.raise(Mode::of(RunFlags::RETPOLINE));
    assert_eq!(shown(20), [c"off", c"place", c"place"]);
    demand.raise(Mode::of(RunFlags::MOVES));
    demand.raise(Mode::Place);
    assert_eq!(shown(20), [c"off", c"place", c"move"]);
    assert_eq!(shown(0), [c"off", c"place", c"place"]);
}
