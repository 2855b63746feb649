// SPDX-License-Identifier: GPL-2.0
//! The tests that cargo runs on the host.

use anyhow::Result;
use regex_lite::Regex;

use super::results::{Case, Verdict};
use crate::process::{self, Finished};
use crate::project::Project;

pub fn workspace(project: &Project, case: Option<&str>) -> Result<Vec<Case>> {
    let mut cargo = project.cargo();
    cargo
        .args(["test", "--workspace", "--no-fail-fast", "--"])
        .args(case);
    cases(&process::capture(cargo, "cargo test")?)
}

pub fn loom(project: &Project, case: Option<&str>) -> Result<Vec<Case>> {
    let mut cargo = project.cargo_with_loom();
    cargo
        .args(["test", "--release"])
        .args(project.loom_targets()?)
        .arg("--")
        .args(case);
    cases(&process::capture(cargo, "loom")?)
}

fn cases(cargo: &Finished) -> Result<Vec<Case>> {
    let result = Regex::new(r"^test (.+) \.\.\. (ok|FAILED|ignored)(?:, (.*))?$")?;
    let mut cases = Vec::new();
    for parts in cargo
        .output
        .lines()
        .filter_map(|line| result.captures(line))
    {
        let name = parts[1].trim_end_matches(" - should panic");
        let verdict = match &parts[2] {
            "ok" => Verdict::Passed,
            "ignored" => Verdict::Skipped(
                parts
                    .get(3)
                    .map_or("ignored", |reason| reason.as_str())
                    .to_owned(),
            ),
            _ => Verdict::Failed(output_of(name, &cargo.output).to_owned()),
        };
        cases.push(Case {
            name: name.to_owned(),
            verdict,
        });
    }
    // A compile error, or a test that took its process with it.
    if !cargo.status.success() && !cases.iter().any(Case::has_failed) {
        cases.push(Case::failed("cargo", process::tail(&cargo.output, 60)));
    }
    Ok(cases)
}

/// What the failed test `name` printed.
fn output_of<'a>(name: &str, output: &'a str) -> &'a str {
    let rest = output
        .split_once(&format!("---- {name} stdout ----\n"))
        .map_or("", |(_, rest)| rest);
    let end = ["\n---- ", "\nfailures:\n"]
        .iter()
        .filter_map(|next| rest.find(next))
        .min();
    rest[..end.unwrap_or(rest.len())].trim()
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

    use super::*;

    fn after_failure(output: &str) -> Vec<Case> {
        cases(&Finished {
            status: ExitStatus::from_raw(1 << 8),
            output: output.into(),
        })
        .unwrap()
    }

    #[test]
    fn failures_keep_their_output_and_ignored_tests_are_skips() {
        let output = "test a ... FAILED\ntest b ... ignored, slow\n\n---- a stdout ----\nboom\n\nfailures:\n    a\n";
        let skipped = Case {
            name: "b".into(),
            verdict: Verdict::Skipped("slow".into()),
        };
        assert_eq!(after_failure(output), [Case::failed("a", "boom"), skipped]);
    }

    #[test]
    fn cargo_failing_is_a_failure_although_no_test_did() {
        assert!(after_failure("test a ... ok\nSIGSEGV\n")[1].has_failed());
    }
}
