// SPDX-License-Identifier: GPL-2.0
//! Tests of `cargo xtask qemu-bench` itself, on a real kernel.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{ensure, Context, Result};

use super::run_command::{Check, Runner};
use crate::files;
use crate::results::store::Stored;
use crate::results::{Problem, Results};

pub const CHECKS: [(&str, Check); 3] = [
    ("layers", layers),
    ("failures", failures),
    ("resume", resume),
];

/// It boots once for each layer, on an image of its own.
pub const SLOW: &str = "bench/layers";
pub const UNPROTECTED: &str = "stock+no_mitigations";

/// They need no build of their own, and no feature of the CPU.
const SWITCHES: [&str; 8] = [
    "retpoline",
    "pti_on",
    "page_poisoning",
    "init_on_alloc_free",
    "hardened_usercopy",
    "debug_pagealloc",
    "slub_debug",
    "kfence",
];

/// `qemu-bench` on a suite of `rows`, with `command` as its command.
fn bench(runner: &Runner, profiles: &str, rows: &str, command: &str) -> Result<Command> {
    let suite = format!(
        "description = ''\nunit = 'bytes'\nruns = 1\ncommand = '''{command}'''\n[[boot]]\nrows = {rows}"
    );
    files::write(&runner.file("s.toml"), suite)?;
    let mut xtask = runner.command("qemu-bench")?;
    xtask.args([
        "--clock",
        "instructions",
        "--suites",
        "s.toml",
        "--out",
        ".",
    ]);
    xtask.args(["--profiles", profiles]);
    Ok(xtask)
}

fn finish(runner: &Runner, xtask: &mut Command, status: i32) -> Result<Results> {
    let output = xtask.output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.code() == Some(status),
        "{}:\n{stderr}",
        output.status
    );
    Results::load(&runner.file(Results::FILE))
}

fn problem(results: &Results, profile: &str, row: &str) -> Result<Option<Problem>> {
    let entry = results.entry(profile, &format!("s/{row}"));
    Ok(entry
        .with_context(|| format!("no cell for {row} on {profile}"))?
        .problem
        .clone())
}

/// Each check holds with its layer and fails without, and what has no effect says why.
fn layers(runner: &Runner) -> Result<()> {
    files::write(
        &runner.file("typo.toml"),
        "description = ''\nboot_args = 'page_poisson=1'",
    )?;
    let baseline = UNPROTECTED;
    let idle = [
        ("eibrs", "doesn't have Enhanced"),
        ("mitigations_off", "baseline already has"),
        ("typo", "did you mean `page_poison`"),
    ];
    let added = SWITCHES
        .into_iter()
        .chain(["eibrs", "mitigations_off", "./typo.toml"]);
    let profiles: String = added.map(|layer| format!(",{baseline}+{layer}")).collect();
    let mut xtask = bench(
        runner,
        &format!("{baseline}{profiles}"),
        "['a']",
        "echo a 1",
    )?;
    let results = finish(runner, &mut xtask, 0)?;
    for layer in SWITCHES {
        let found = problem(&results, &format!("{baseline}+{layer}"), "a")?;
        ensure!(found.is_none(), "{layer}: {found:?}");
    }
    for (layer, phrase) in idle {
        let found = problem(&results, &format!("{baseline}+{layer}"), "a")?;
        let says =
            matches!(&found, Some(Problem::NotInEffect { reason }) if reason.contains(phrase));
        ensure!(says, "{layer}: {found:?}");
    }
    Ok(())
}

fn failures(runner: &Runner) -> Result<()> {
    let command =
        r#"for row; do [ "$row" != bad ] || { echo "no luck" >&2; exit 3; }; echo "$row 5"; done"#;
    let odd = "$(reboot -f); \"<b>";
    let mut xtask = bench(
        runner,
        runner.profile,
        &format!("['a', 'bad', '{odd}']"),
        command,
    )?;
    let results = finish(runner, &mut xtask, 1)?;
    for row in ["a", odd] {
        ensure!(
            problem(&results, runner.profile, row)?.is_none(),
            "{row} did not go on"
        );
    }
    let Some(Problem::Failed { log, .. }) = problem(&results, runner.profile, "bad")? else {
        anyhow::bail!("the bad row did not fail");
    };
    ensure!(
        files::read_text(&runner.file(&log))?.contains("no luck"),
        "{log} lacks the cause"
    );
    Ok(())
}

fn resume(runner: &Runner) -> Result<()> {
    const RUNS: usize = 7;
    let command = "echo a $(od -An -N4 -tu4 /dev/urandom)";
    let mut xtask = bench(runner, runner.profile, "['a']", command)?;
    xtask.args(["--runs", &RUNS.to_string()]);
    // At most four guests run at once, so one has ended when the fifth begins.
    let mut first = xtask.stderr(Stdio::piped()).spawn()?;
    let progress = BufReader::new(first.stderr.take().context("no pipe")?);
    let mut lines = progress.lines().map_while(Result::ok);
    lines.find(|line| line.starts_with("[5/"));
    first.kill()?;
    first.wait()?;

    let samples = |results: Results| -> Vec<f64> {
        results
            .results
            .into_iter()
            .flat_map(|entry| entry.samples)
            .collect()
    };
    let saved = samples(Results::load(&runner.file(Results::FILE))?);
    ensure!((1..RUNS).contains(&saved.len()), "it saved {saved:?}");
    let all = samples(finish(runner, &mut xtask, 0)?);
    ensure!(
        all.len() == RUNS && all.starts_with(&saved),
        "{saved:?} became {all:?}"
    );
    Ok(())
}
