// SPDX-License-Identifier: GPL-2.0
//! The results of tests, and their count.

use std::process::ExitCode;

use regex_lite::Regex;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Passed,
    /// With what helps to see why.
    Failed(String),
    /// With the reason.
    Skipped(String),
}

#[derive(Debug, PartialEq)]
pub struct Case {
    /// Within its test; empty if the test has no other case.
    pub name: String,
    pub verdict: Verdict,
}

impl Case {
    pub fn failed(name: &str, why: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            verdict: Verdict::Failed(why.into()),
        }
    }

    pub fn from_result(name: &str, result: anyhow::Result<()>) -> Self {
        match result {
            Ok(()) => Self {
                name: name.to_owned(),
                verdict: Verdict::Passed,
            },
            Err(error) => Self::failed(name, format!("{error:#}")),
        }
    }

    /// A skip that is not `expected` becomes a failure, or a test could stop running unnoticed.
    pub fn skipped_only_if(self, expected: &[Regex]) -> Self {
        match &self.verdict {
            Verdict::Skipped(reason) if !expected.iter().any(|it| it.is_match(&self.name)) => {
                let why = format!(
                    "it was skipped ({reason}), and its manifest's `skips` do not allow that"
                );
                Self::failed(&self.name, why)
            }
            _ => self,
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.verdict, Verdict::Failed(_))
    }
}

#[derive(Default)]
pub struct Tally {
    passed: usize,
    skipped: usize,
    failed: Vec<String>,
}

impl Tally {
    /// Counts a case of `test`, and prints it.
    pub fn record(&mut self, test: &str, case: Case) {
        let name = if case.name.is_empty() {
            test.to_owned()
        } else {
            format!("{test}::{}", case.name)
        };
        match case.verdict {
            Verdict::Passed => {
                self.passed += 1;
                println!("ok    {name}");
            }
            Verdict::Skipped(reason) => {
                self.skipped += 1;
                println!("skip  {name}: {reason}");
            }
            Verdict::Failed(why) => {
                println!("FAIL  {name}");
                why.lines().for_each(|line| println!("      {line}"));
                self.failed.push(name);
            }
        }
    }

    /// Prints the failures again, then the count on a line of its own.
    pub fn finish(self) -> ExitCode {
        println!();
        self.failed
            .iter()
            .for_each(|name| println!("failed: {name}"));
        print!("{} passed, {} failed", self.passed, self.failed.len());
        if self.skipped > 0 {
            print!(", {} skipped", self.skipped);
        }
        println!();
        ExitCode::from(u8::from(!self.failed.is_empty()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_case_may_be_skipped() {
        let skipped = |name: &str| Case {
            name: name.into(),
            verdict: Verdict::Skipped("no NUMA".into()),
        };
        let expected = [Regex::new("^memory\\.").unwrap()];
        let judge = |name| skipped(name).skipped_only_if(&expected);
        assert_eq!(judge("memory.nodes"), skipped("memory.nodes"));
        assert!(
            matches!(judge("cpus.nodes").verdict, Verdict::Failed(why) if why.contains("no NUMA"))
        );
        assert!(!Case::from_result("cpus", Ok(()))
            .skipped_only_if(&[])
            .has_failed());
    }
}
