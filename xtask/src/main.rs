// SPDX-License-Identifier: GPL-2.0
//! `cargo xtask`: builds, boots, tests and measures Ironheap kernels.

use std::process::ExitCode;

use anyhow::Result;
use xtask::flags::{Command, Xtask};
use xtask::project::Project;

fn main() -> ExitCode {
    dispatch(Xtask::read()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn dispatch(flags: Xtask) -> Result<ExitCode> {
    let only_builds = matches!(
        flags.command,
        Command::BuildKernel(_) | Command::Dist(_) | Command::Doc
    );
    let project = Project::new(flags.common, !only_builds)?;
    match flags.command {
        Command::QemuBench(flags) => xtask::bench::main(&project, &flags),
        Command::Bench(flags) => xtask::bench::native::main(&project, &flags),
        Command::Dist(flags) => xtask::dist::main(&project, &flags),
        Command::Doc => xtask::doc::main(&project),
        Command::Scorecard(flags) => xtask::scorecard::main(&project, &flags),
        Command::Report(flags) => xtask::report::main(&flags),
        Command::Figures(flags) => xtask::report::manual::main(&project.root, &flags),
        Command::Doctor => xtask::doctor::main(&project),
        Command::Run(flags) => xtask::run::main(&project, flags),
        Command::Test(flags) => xtask::test::main(&project, &flags),
        Command::Lint(flags) => xtask::lint::main(&project, &flags),
        Command::Clean(flags) => xtask::clean::main(&project, &flags),
        Command::BuildKernel(flags) => xtask::kernel::main(&project, &flags),
    }
}
