// SPDX-License-Identifier: GPL-2.0
//! `qemu-bench`: runs suites on several profiles and compares them with the first.

mod figures;
mod machine;
mod meta;
mod programs;
mod results;
mod schedule;
mod series;
mod stats;
mod suite;
mod table;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{ensure, Context, Result};

use self::machine::{Machine, Subject};
use self::meta::Meta;
use self::programs::Programs;
use self::results::Results;
use self::series::{Clocks, Series};
use self::suite::Suite;
use self::table::Table;
use crate::files;
use crate::flags::QemuBench;
use crate::guest::{Accelerator, Emulator};
use crate::profile::Profile;
use crate::project::Project;

pub fn main(project: &Project, flags: &QemuBench) -> Result<ExitCode> {
    // What can be refused is refused before the long builds.
    refuse_repeats("--profiles", &flags.profiles)?;
    refuse_repeats("--suites", &flags.suites)?;
    let mut suites = Suite::load_named(&project.root.join("configs/suites"), &flags.suites)?;
    for suite in &mut suites {
        suite.runs = flags.runs.unwrap_or(suite.runs);
    }
    let profiles = (flags.profiles.iter())
        .map(|name| Profile::resolve(project, name))
        .collect::<Result<Vec<_>>>()?;
    files::create_dir(&flags.out)
        .and_then(|()| Ok(tempfile::tempfile_in(&flags.out)?))
        .with_context(|| {
            format!(
                "cannot write in {}; choose another --out",
                flags.out.display()
            )
        })?;
    let emulator = Emulator::find(project)?;
    let programs = Programs::compile(project, &suites)?;

    let subjects = (profiles.iter())
        .map(|profile| Subject::build(project, profile, &suites))
        .collect::<Result<Vec<_>>>()?;
    let clocks = Clocks::choose(flags.clock, emulator.accelerator);
    let plan = Series::plan(&suites, clocks);
    let meta = Meta {
        kernel: subjects[0].kernel.release.clone(),
        commit: meta::commit(&project.root),
        host_cpu: meta::host_cpu(),
        accelerator: match clocks.accelerator(emulator.accelerator) {
            Accelerator::Kvm => "kvm",
            Accelerator::Tcg => "tcg",
        },
        clock: clocks.main,
        qemu: emulator.version.clone(),
        baseline: flags.profiles[0].clone(),
        controls: plan.iter().flat_map(Series::controls).collect(),
    };
    let machine = Machine {
        emulator: &emulator,
        programs: &programs,
        out: &flags.out,
    };
    let results = schedule::measure(&machine, &subjects, &plan)?;

    // If one of the two fails, the other still has the figures.
    let printed = print_tables(flags, &meta, &plan, &results);
    if let Some(earlier) = results.save(&meta, &flags.out)? {
        eprintln!("Kept the earlier results as {}", earlier.display());
    }
    eprintln!("Wrote {}", flags.out.join("results.json").display());
    printed.context("cannot print the table")?;
    Ok(ExitCode::SUCCESS)
}

fn refuse_repeats(flag: &str, names: &[String]) -> Result<()> {
    for (index, name) in names.iter().enumerate() {
        ensure!(
            !names[..index].contains(name),
            "{flag} names `{name}` twice; name it once, and use --runs to repeat"
        );
    }
    Ok(())
}

fn print_tables(flags: &QemuBench, meta: &Meta, plan: &[Series], results: &Results) -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(
        out,
        "Linux {}, QEMU {} ({}) on {}\nFigures are medians; ratios are against {}.",
        meta.kernel, meta.qemu, meta.accelerator, meta.host_cpu, meta.baseline
    )?;
    for series in plan {
        let table = Table {
            series,
            profiles: &flags.profiles,
            results,
        };
        write!(out, "\n{}", table.render())?;
    }
    if plan.iter().any(|series| series.beside) {
        writeln!(
            out,
            "\nEmulated wall time is noisy and is not a real CPU's: compare instructions."
        )?;
    }
    Ok(())
}
