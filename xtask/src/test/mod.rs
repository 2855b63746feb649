// SPDX-License-Identifier: GPL-2.0
//! `cargo xtask test`.

mod bench_command;
mod boot;
mod cargo;
mod compile_fail;
mod filter;
mod ktap;
mod manifest;
mod profiles;
pub mod results;
mod rig;
mod run_command;
mod scorecard;
mod script;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use anyhow::{ensure, Result};
use regex_lite::Regex;

pub use profiles::EVERY_LAYER;

use crate::host::toolchain::Toolchain;
use crate::host::{self, Program, Survey};
use crate::project::Project;
use crate::{files, flags, parallel, test_folders};
use filter::Filter;
use manifest::Entry;
use profiles::LAYERS_OFF;
use results::{Case, Tally};
use rig::Rig;
use run_command::Runner;
use scorecard::Extent;
use script::Script;

struct Test {
    name: String,
    kind: Kind,
}

enum Kind {
    Workspace,
    Loom,
    Script(Script),
    CompileFail(PathBuf),
    Guest(Box<Entry>),
    RunCommand(run_command::Check),
    /// With its profile.
    Scorecard(&'static str, Extent),
}

pub fn main(project: &Project, flags: &flags::Test) -> Result<ExitCode> {
    let text = flags.filter.as_deref().unwrap_or_default();
    let filter = Filter::new(text);
    let mut tests = if flags.soak {
        let mut tests = guest_tests(project, "soak")?;
        tests.extend(scripts(project, "system")?);
        tests.retain(|test| flags.filter.is_some() || !test.is_slow());
        tests
    } else if flags.all || flags.filter.is_some() {
        all_tests(project, Extent::EveryRow)?
    } else {
        let mut tests = all_tests(project, Extent::OneOfEachClass)?;
        tests.retain(|test| !test.is_slow());
        eprintln!("Without the slow tests and most rows of the scorecard; --all runs those too");
        tests
    };
    filter.select(&mut tests, |test| &test.name)?;
    ensure!(
        !tests.is_empty(),
        "no test matches `{text}`; --list prints their names"
    );
    if flags.list {
        tests.iter().for_each(|test| println!("{}", test.name));
        return Ok(ExitCode::SUCCESS);
    }

    let rig = Rig::new(project, flags.profile.as_deref());
    for profile in tests.iter().filter_map(Test::profile) {
        rig.profile(profile)?;
    }
    host::ensure(project, |survey| {
        survey_for(&tests, project, survey);
        Some(())
    })?;

    // No guest should have to share the host with a build.
    let build = |test: &Test| {
        drop(test.profile().map(|profile| rig.kernel(profile)));
        if let Kind::Guest(entry) = &test.kind {
            drop(rig.make(&entry.folder, entry.make.as_ref()));
        }
    };
    let (on_host, in_guests): (Vec<_>, Vec<_>) =
        tests.iter().partition(|it| it.profile().is_none());
    let tally = Mutex::new(Tally::default());
    for group in [on_host, in_guests] {
        group.iter().copied().for_each(build);
        // A soak has a thread for each of its CPUs.
        let at_once = if flags.soak { 1 } else { parallel::guests() };
        parallel::map(&group, at_once, |test| {
            eprintln!("Running {}", test.name);
            let started = Instant::now();
            let cases = match test.run(&rig, flags.soak.then_some(flags.duration), filter.case) {
                Ok(cases) if cases.is_empty() => vec![Case::failed("", "it ran no case")],
                Ok(cases) => cases,
                Err(error) => vec![Case::from_result("", Err(error))],
            };
            let duration = started.elapsed();
            let mut tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
            for case in cases {
                tally.record(&test.name, case.skipped_only_if(test.skips()));
            }
            println!("time  {}: {:.1} s", test.name, duration.as_secs_f64());
            Ok(())
        })?;
    }
    Ok(tally.into_inner()?.finish())
}

/// The quickest come first.
fn all_tests(project: &Project, extent: Extent) -> Result<Vec<Test>> {
    let mut tests = vec![
        Test {
            name: "host/workspace".into(),
            kind: Kind::Workspace,
        },
        Test {
            name: "host/loom".into(),
            kind: Kind::Loom,
        },
    ];
    tests.extend(scripts(project, "host")?);
    for folder in test_folders::of_kind(&project.root, "compile-fail")? {
        for file in files::list_with_extension(&folder, "rs")? {
            let name = format!("compile-fail/{}", files::stem(&file));
            ensure!(
                tests.iter().all(|other| other.name != name),
                "{}: there is another `{name}`; rename one",
                file.display()
            );
            let kind = Kind::CompileFail(file);
            tests.push(Test { name, kind });
        }
    }
    tests.extend(guest_tests(project, "guest")?);
    let profiles = scorecard::PROFILES
        .into_iter()
        .chain(scorecard::GATE_PROFILES)
        .chain(scorecard::SLOW_PROFILES);
    tests.extend(profiles.map(|profile| Test {
        name: format!("scorecard/{profile}"),
        kind: Kind::Scorecard(profile, extent),
    }));
    for (group, checks) in [
        ("run", &run_command::CHECKS[..]),
        ("bench", &bench_command::CHECKS[..]),
    ] {
        tests.extend(checks.iter().map(|(name, check)| Test {
            name: format!("{group}/{name}"),
            kind: Kind::RunCommand(*check),
        }));
    }
    Ok(tests)
}

fn scripts(project: &Project, group: &str) -> Result<Vec<Test>> {
    let scripts = script::load(&test_folders::of_kind(&project.root, group)?)?.into_iter();
    Ok(scripts
        .map(|script| Test {
            name: format!("{group}/{}", script.name),
            kind: Kind::Script(script),
        })
        .collect())
}

fn guest_tests(project: &Project, group: &str) -> Result<Vec<Test>> {
    let entries = manifest::load(&test_folders::of_kind(&project.root, group)?)?.into_iter();
    Ok(entries
        .map(|entry| Test {
            name: format!("{group}/{}", entry.name),
            kind: Kind::Guest(entry.into()),
        })
        .collect())
}

fn survey_for(tests: &[Test], project: &Project, survey: &mut Survey) {
    let boots =
        |test: &Test| test.profile().is_some() && !matches!(test.kind, Kind::CompileFail(_));
    if tests.iter().any(boots) {
        host::survey_for_guests(project, survey);
    } else if tests.iter().any(|test| test.profile().is_some()) {
        Toolchain::survey(project, survey);
    }
    for test in tests {
        match &test.kind {
            Kind::Workspace => {
                survey.programs(&["git", "make", "patch"].map(Program::packaged_as_itself))
            }
            Kind::Script(script) => survey.programs(&script.programs()),
            Kind::Guest(entry) => survey.programs(&entry.programs()),
            _ => {}
        }
    }
}

impl Test {
    fn is_slow(&self) -> bool {
        match &self.kind {
            Kind::Guest(entry) => entry.slow,
            Kind::Scorecard(profile, _) => !scorecard::PROFILES.contains(profile),
            _ => self.name == bench_command::SLOW,
        }
    }

    /// The cases that it may skip.
    fn skips(&self) -> &[Regex] {
        match &self.kind {
            Kind::Guest(entry) => &entry.skips,
            Kind::Script(script) => &script.skips,
            _ => &[],
        }
    }

    fn profile(&self) -> Option<&str> {
        match &self.kind {
            Kind::Workspace | Kind::Loom => None,
            Kind::Script(script) => script.profile.as_deref(),
            Kind::CompileFail(_) => Some(EVERY_LAYER),
            Kind::Guest(entry) => Some(&entry.profile),
            Kind::Scorecard(profile, _) => Some(scorecard::kernel_for(profile)),
            Kind::RunCommand(_) if self.is_slow() => Some(bench_command::UNPROTECTED),
            Kind::RunCommand(_) => Some(LAYERS_OFF),
        }
    }

    fn run(&self, rig: &Rig, soak: Option<u64>, case: Option<&str>) -> Result<Vec<Case>> {
        let project = rig.project;
        let result = match &self.kind {
            Kind::Workspace => return cargo::workspace(project, case),
            Kind::Loom => return cargo::loom(project, case),
            Kind::Script(script) => return script.run(rig),
            Kind::Guest(entry) => return boot::run(rig, &self.name, entry, soak, case),
            Kind::Scorecard(profile, extent) => return scorecard::run(rig, profile, *extent, case),
            Kind::CompileFail(file) => compile_fail::run(project, &*rig.kernel(EVERY_LAYER)?, file),
            Kind::RunCommand(check) => {
                let kernel = rig.kernel(self.profile().unwrap_or(LAYERS_OFF))?;
                check(&Runner::new(project, &kernel.profile.name)?)
            }
        };
        Ok(vec![Case::from_result("", result)])
    }
}
