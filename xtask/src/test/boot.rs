// SPDX-License-Identifier: GPL-2.0
//! Running one entry of a manifest in a guest of its own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{anyhow, ensure, Result};
use tempfile::TempDir;

use super::ktap;
use super::manifest::{Crash, Entry};
use super::results::Case;
use super::rig::Rig;
use crate::guest::{log, Accelerator, End, Options, Outcome, Streams};
use crate::host::cc;
use crate::{backtrace, files, process};

/// Loads a module of KUnit suites.
const KUNIT_SCRIPT: &str = "tests/common/kunit.sh";
const DEFAULT_TIMEOUT: u64 = 300;
/// Under a soak's load, the guest's heartbeat has to wait its turn.
const SOAK_WATCHDOG: Duration = Duration::from_secs(300);
const SOAK_BOOTS: u32 = 4;

/// `soak` is a duration in seconds; `case` narrows a KUnit entry.
pub fn run(
    rig: &Rig,
    name: &str,
    entry: &Entry,
    soak: Option<u64>,
    case: Option<&str>,
) -> Result<Vec<Case>> {
    let project = rig.project;
    let kernel = rig.kernel(&entry.profile)?;
    rig.make(&entry.folder, entry.make.as_ref())?;
    let emulator = rig.emulator()?;
    let console = project
        .cache
        .logs()
        .join(format!("{}.log", name.replace('/', "-")));
    files::create_dir(&project.cache.logs())?;
    let modules: Vec<_> = entry
        .modules
        .iter()
        .map(|folder| project.root.join(folder))
        .collect();
    let mut options = Options {
        modules: kernel.build_modules(project, &modules)?,
        console: Some(console.clone()),
        ..options_for(&project.root, entry, case)
    };
    let programs = TempDir::with_prefix("ironheap-test-")?;
    for (program, sources) in &entry.sources {
        let locate = |source: &PathBuf| match source.strip_prefix("$KERNEL_TREE") {
            Ok(in_tree) => kernel.tree.join(in_tree),
            Err(_) => entry.folder.join(source),
        };
        let sources: Vec<_> = sources.iter().map(locate).collect();
        cc::compile(project, &sources, &programs.path().join(program), name)?;
    }
    if !entry.script.is_empty() {
        let variables = [
            variable("TEST_PROGRAMS", programs.path()),
            variable("KERNEL_TREE", &kernel.tree),
        ];
        options.command.splice(..0, variables);
        options.command.insert(0, "env".into());
    }
    if let Some(seconds) = soak {
        options.command.push(seconds.to_string().into());
        options.timeout = options
            .timeout
            .map(|margin| margin + Duration::from_secs(seconds));
        options.watchdog = Some(SOAK_WATCHDOG);
        options.parallel_tcg = true;
        options.streams = Streams::CaptureStdout;
    }

    let mut outcome = emulator.boot(&kernel, &options)?;
    for boot in 2..=SOAK_BOOTS {
        if !(options.parallel_tcg
            && (emulator.accelerator == Accelerator::Tcg || options.emulate)
            && hit_stale_breakpoint(&outcome))
        {
            break;
        }
        let saved = console.with_extension(format!("int3-{}.log", boot - 1));
        files::rename(&console, &saved)?;
        eprintln!("QEMU's threads ran a stale int3 (see {}); starting boot {boot} of at most {SOAK_BOOTS}", saved.display());
        outcome = emulator.boot(&kernel, &options)?;
    }

    let mut cases = match (&entry.kunit, entry.crash) {
        (_, Some(Crash::Panic)) => Vec::new(),
        (Some(_), _) => ktap::parse(outcome.console.lines().map(log::message)),
        (None, _) => ktap::parse(outcome.stdout.lines()),
    };
    if cases.is_empty() && entry.crash != Some(Crash::Panic) {
        cases.push(Case::failed("results", "it gave no KTAP result"));
    }
    // A few chosen cases need not make every report that the whole suite does.
    let whole = case.is_none() || entry.kunit.is_none();
    let verdict = judge(entry, &outcome, whole).map_err(|error| {
        let report = format!("{error:#}");
        anyhow!(backtrace::with_sources(
            project,
            &kernel,
            &options.modules,
            &report
        ))
    });
    cases.push(Case::from_result("kernel", verdict));
    for layer in &entry.off {
        match outcome.checks.remove(layer) {
            Some(check) if !check.holds => {}
            _ => cases.push(Case::failed(
                "layers",
                format!("`{layer}` does not say that it is off"),
            )),
        }
    }
    let absent = outcome.not_in_effect(&kernel.profile).into_iter();
    cases.extend(absent.map(|complaint| Case::failed("layers", complaint)));
    if cases.iter().any(Case::has_failed) {
        eprintln!("The kernel's log of {name} is {}", console.display());
    }
    Ok(cases)
}

fn variable(name: &str, folder: &Path) -> OsString {
    let mut assignment = OsString::from(format!("{name}="));
    assignment.push(folder);
    assignment
}

fn options_for(root: &Path, entry: &Entry, case: Option<&str>) -> Options {
    let (command, kunit_argument) = match &entry.kunit {
        Some(kunit) => (
            match &kunit.module {
                Some(module) => vec!["sh".into(), root.join(KUNIT_SCRIPT).into(), module.into()],
                None => vec!["true".into()],
            },
            format!(
                "kunit.filter_glob={}",
                case.map_or(kunit.suites.clone(), |case| glob(&kunit.suites, case))
            ),
        ),
        None => (
            ["sh".into()]
                .into_iter()
                .chain(entry.script.iter().map(OsString::from))
                .collect(),
            "kunit.enable=0".into(),
        ),
    };
    let defaults = Options::default();
    let numa_nodes = entry.numa.unwrap_or(defaults.numa_nodes);
    Options {
        command,
        directory: Some(entry.folder.clone()),
        append: [vec![kunit_argument], entry.boot_args.clone()].concat(),
        cpu: entry.cpu.clone(),
        emulate: entry.emulate,
        parallel_tcg: entry.parallel,
        full_firmware: entry.full_firmware,
        devices: entry.devices.clone(),
        smp: entry.smp.unwrap_or(defaults.smp.max(numa_nodes)),
        numa_nodes,
        memory_mib: entry.memory.unwrap_or(defaults.memory_mib),
        far_memory_mib: entry.far_memory,
        timeout: Some(Duration::from_secs(
            entry.timeout.unwrap_or(DEFAULT_TIMEOUT),
        )),
        ..defaults
    }
}

/// KUnit's filter for `case`, which is `suite.case` or part of a case's name.
fn glob(suites: &str, case: &str) -> String {
    match case.split_once('.') {
        Some((suite, case)) => format!("*{suite}.{case}*"),
        None => format!("{suites}.*{case}*"),
    }
}

/// With a thread for each CPU, QEMU can run a breakpoint that the kernel has
/// already removed while patching a static key. Stock kernels die of it too.
fn hit_stale_breakpoint(outcome: &Outcome) -> bool {
    log::reports(&outcome.console)
        .first()
        .is_some_and(|report| report.headline.starts_with("Oops: int3: "))
}

/// A task that oopses under `rcu_read_lock()` keeps that lock until `exit_rcu()`, and Linux warns
/// if it happens to sleep on the way there.
fn follows_from_an_oops(headline: &str) -> bool {
    headline.starts_with("WARNING: ") && headline.contains(" rcu_note_context_switch+")
}

/// Checks that the boot ended as `entry` expects, with its reports and no others.
fn judge(entry: &Entry, outcome: &Outcome, whole: bool) -> Result<()> {
    let reports = log::reports(&outcome.console);
    let is_the_crash = |headline: &str| match entry.crash {
        Some(Crash::Oops) => {
            headline.starts_with("Oops: ") || headline.starts_with("kernel BUG at ")
        }
        Some(Crash::Panic) => log::is_panic(headline),
        None => false,
    };
    let mut crashed = false;
    for report in &reports {
        crashed |= is_the_crash(&report.headline);
        let expected = is_the_crash(&report.headline)
            || crashed && follows_from_an_oops(&report.headline)
            || entry.reports.iter().any(|it| it.is_match(&report.headline));
        ensure!(expected, "unexpected report:\n{}", report.text);
    }
    let end = if entry.crash == Some(Crash::Panic) {
        End::Stopped
    } else {
        End::Exited(0)
    };
    ensure!(
        outcome.end == end,
        "{}\n{}",
        outcome.end,
        process::tail(&outcome.stderr, 20)
    );
    if whole {
        ensure!(
            crashed == entry.crash.is_some(),
            "the kernel did not crash as it should"
        );
        for pattern in &entry.reports {
            ensure!(
                reports
                    .iter()
                    .any(|report| pattern.is_match(&report.headline)),
                "no report matches `{pattern}`"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(keys: &str, end: End, console: &str) -> bool {
        let entry = toml::from_str(&format!("name = 'a'\nprofile = 'stock'\n{keys}")).unwrap();
        let (stdout, stderr, checks) = Default::default();
        judge(
            &entry,
            &Outcome {
                spans: Default::default(),
                end,
                stdout,
                stderr,
                console: console.into(),
                checks,
            },
            true,
        )
        .is_ok()
    }

    #[test]
    fn reports_must_be_exactly_the_expected_ones() {
        let keys = "reports = ['^ironheap: double free']";
        assert!(accepts(keys, End::Exited(0), "ironheap: double free"));
        assert!(!accepts(keys, End::Exited(0), ""));
        assert!(!accepts(
            keys,
            End::Exited(0),
            "ironheap: double free\nWARNING: CPU: 0"
        ));
        assert!(!accepts(keys, End::Exited(1), "ironheap: double free"));
    }

    #[test]
    fn sleeping_under_rcu_is_excused_only_after_the_expected_oops() {
        let oops = "Oops: invalid opcode\n";
        let slept = "WARNING: CPU: 0 PID: 9 at a.h:1 rcu_note_context_switch+0x1/0x2\n";
        let other = "WARNING: CPU: 0 PID: 9 at a.c:1 do_exit+0x1/0x2\n";
        let accepts = |log: [&str; 2]| accepts("crash = 'oops'", End::Exited(0), &log.concat());
        assert!(accepts([oops, slept]));
        assert!(!accepts([slept, oops]));
        assert!(!accepts([oops, other]));
    }

    #[test]
    fn a_crash_must_be_of_the_expected_kind() {
        assert!(accepts(
            "crash = 'oops'",
            End::Exited(0),
            "kernel BUG at a.c:1!\nOops: invalid opcode"
        ));
        assert!(!accepts("crash = 'oops'", End::Exited(0), ""));
        assert!(!accepts(
            "crash = 'oops'",
            End::Stopped,
            "Oops: 0000\nKernel panic - not syncing"
        ));
        assert!(accepts(
            "crash = 'panic'",
            End::Stopped,
            "Kernel panic - not syncing"
        ));
        assert!(!accepts("crash = 'panic'", End::Stopped, ""));
        assert!(!accepts(
            "crash = 'panic'",
            End::NeverReachedInit,
            "Kernel panic - not syncing"
        ));
    }
}
