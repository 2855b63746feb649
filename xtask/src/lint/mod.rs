// SPDX-License-Identifier: GPL-2.0
//! `cargo xtask lint`.

mod kernel_clippy;
mod linter;
mod python;
mod sources;
mod structure;

use std::ffi::OsStr;
use std::fs::File;
use std::process::{Command, ExitCode};

use anyhow::{ensure, Result};

use crate::dist::series;
use crate::host::{self, Program};
use crate::kernel::layers;
use crate::kernel::patches::{self, Fuzz};
use crate::kernel::source::Source;
use crate::project::Project;
use crate::test::results::{Case, Tally};
use crate::{files, flags};
use linter::pass;
use sources::{kbuild_only_rust, sources};

type Check = fn(&Project) -> Result<()>;

const CHECKS: [(&str, Check); 12] = [
    ("cargo-fmt", cargo_fmt),
    ("kernel-rustfmt", kernel_rustfmt),
    ("structure", structure::run),
    ("patches-apply", patches_apply),
    ("series", series::check_round_trip),
    ("shellcheck", shellcheck),
    ("go", go),
    ("python", python::run),
    ("checkpatch", checkpatch),
    ("cargo-clippy", |project| {
        clippy(project.cargo(), &["--workspace", "--all-targets"])
    }),
    ("loom-clippy", |project| {
        let mut targets = project.loom_targets()?;
        targets.push("--lib".into());
        clippy(project.cargo_with_loom(), &targets)
    }),
    ("kernel-clippy", kernel_clippy::run),
];

pub fn main(project: &Project, flags: &flags::Lint) -> Result<ExitCode> {
    let filter = flags.filter.as_deref().unwrap_or_default();
    let checks: Vec<_> = CHECKS
        .iter()
        .filter(|(name, _)| name.contains(filter))
        .collect();
    ensure!(
        !checks.is_empty(),
        "no check matches `{filter}`; they are {}",
        CHECKS.map(|(name, _)| name).join(", ")
    );
    let mut tally = Tally::default();
    for (name, check) in checks {
        tally.record(name, Case::from_result("", check(project)));
    }
    Ok(tally.finish())
}

fn cargo_fmt(project: &Project) -> Result<()> {
    let mut cargo = project.cargo();
    cargo.args(["fmt", "--all", "--check"]);
    pass(cargo, "cargo fmt")
}

fn kernel_rustfmt(project: &Project) -> Result<()> {
    let mut unformatted = Vec::new();
    for file in kbuild_only_rust(project)? {
        // On standard input it does not look for submodules, which may lie elsewhere.
        let mut rustfmt = Command::new("rustfmt");
        rustfmt
            .args(["--edition", "2021"])
            .current_dir(&project.root)
            .stdin(File::open(&file)?);
        if !files::holds(&file, rustfmt.output()?.stdout) {
            unformatted.push(project.relative(&file).display().to_string());
        }
    }
    ensure!(
        unformatted.is_empty(),
        "run: rustfmt --edition 2021 {}",
        unformatted.join(" ")
    );
    Ok(())
}

fn clippy(mut cargo: Command, targets: &[impl AsRef<OsStr>]) -> Result<()> {
    cargo
        .args(["clippy", "--quiet"])
        .args(targets)
        .args(["--", "-D", "warnings"]);
    pass(cargo, "cargo clippy")
}

fn shellcheck(project: &Project) -> Result<()> {
    host::require(
        project,
        &[Program {
            name: "shellcheck",
            apt: "shellcheck",
            dnf: "ShellCheck",
        }],
    )?;
    let scripts = sources(
        project,
        &["kernel-glue", "rust", "samples", "tests", "xtask"],
        &["sh"],
    )?;
    let mut shellcheck = Command::new("shellcheck");
    shellcheck
        .current_dir(&project.root)
        .args(["--format=gcc", ".ci/run"]);
    shellcheck.args(scripts.iter().map(|script| project.relative(script)));
    pass(shellcheck, "shellcheck")
}

/// The tests' Go programs, each of which is one file that calls libmpk.
fn go(project: &Project) -> Result<()> {
    host::require(
        project,
        &[Program {
            name: "go",
            apt: "golang-go",
            dnf: "golang",
        }],
    )?;
    let include = project.root.join("rust/mpk/include");
    for file in sources(project, &["tests"], &["go"])? {
        let mut gofmt = Command::new("gofmt");
        ensure!(
            files::holds(&file, gofmt.arg(&file).output()?.stdout),
            "run: gofmt -w {}",
            project.relative(&file).display()
        );
        let mut vet = Command::new("go");
        vet.arg("vet").arg(&file).env("CPATH", &include);
        pass(vet, "go vet")?;
    }
    Ok(())
}

/// A build allows fuzz, for the sake of other releases. On ours it would mean that the patches of
/// two layers lie too close to each other.
fn patches_apply(project: &Project) -> Result<()> {
    let (source, layers) = (Source::find(project)?, layers::all(project)?);
    let patches = patches::read(project, &layers)?;
    patches::check_combinations(&patches, &layers, &source.path, Fuzz::Refused)
}

fn checkpatch(project: &Project) -> Result<()> {
    let source = Source::find(project)?;
    let patches = patches::read(project, &layers::all(project)?)?;
    let folders = ["kernel-glue", "rust", "samples", "tests"];
    let (exports, c_files): (Vec<_>, Vec<_>) = (sources(project, &folders, &["c", "h"])?)
        .into_iter()
        .partition(|file| file.ends_with("exports.c"));

    let mut findings = String::new();
    for (options, inputs) in [
        ("--file", c_files),
        // These exports cannot follow their functions, which are Rust.
        ("--file --ignore EXPORT_SYMBOL", exports),
        // Some of Linux's own BUG_ON()s and printk()s get new operands.
        (
            "--patch --ignore AVOID_BUG,PREFER_PR_LEVEL",
            patches.into_iter().map(|patch| patch.path).collect(),
        ),
    ] {
        if inputs.is_empty() {
            continue;
        }
        let mut perl = Command::new("perl");
        perl.current_dir(&project.root)
            .arg(source.path.join("scripts/checkpatch.pl"));
        perl.args(["--no-tree", "--terse", "--no-summary", "--show-types"]);
        perl.args(options.split(' '));
        // It takes whatever git tracks for a source file, even a patch.
        perl.env("GIT_DIR", source.path.join(".git"));
        // Signing off and MAINTAINERS are for whoever submits a patch upstream.
        perl.args(["--no-signoff", "--ignore", "FILE_PATH_CHANGES"]);
        perl.args(inputs.iter().map(|input| project.relative(input)));
        if let Err(error) = pass(perl, "checkpatch") {
            findings += &format!("{error:#}\n");
        }
    }
    ensure!(findings.is_empty(), findings);
    Ok(())
}
