// SPDX-License-Identifier: GPL-2.0
//! What came of a boot.

use std::collections::BTreeMap;

use ironheap_cycles::Span;

use super::{log, Check, End};
use crate::process;
use crate::profile::Profile;

pub struct Outcome {
    pub end: End,
    pub stdout: String,
    pub stderr: String,
    /// The kernel's log.
    pub console: String,
    /// By layer. It lacks those that nothing is known of.
    pub checks: BTreeMap<String, Check>,
    /// By name, if the boot had a model.
    pub spans: BTreeMap<String, Span>,
}

impl Outcome {
    /// A sentence for each of `profile`'s layers that did not take effect.
    pub fn not_in_effect(&self, profile: &Profile) -> Vec<String> {
        let failed = profile.layers.iter().filter_map(|layer| {
            let check = self.checks.get(&layer.name).filter(|check| !check.holds)?;
            Some(check.complaint(&layer.name))
        });
        failed.collect()
    }

    /// All that it printed, for a log file.
    pub fn transcript(&self) -> String {
        format!(
            "{}\n\n== standard output\n{}\n== standard error\n{}\n== the kernel's log\n{}",
            self.end, self.stdout, self.stderr, self.console
        )
    }

    /// The command's status, unless the kernel crashed, warned, hung or failed to boot.
    pub fn status(&self) -> Result<u8, Failure> {
        let reports = log::incidents(&self.console);
        let problems = match reports.len() {
            1 => "a problem".into(),
            count => format!("{count} problems"),
        };
        let summary = match (&self.end, reports.is_empty()) {
            (End::Exited(status), true) => return Ok(*status),
            (End::Exited(_), false) => format!("the kernel reported {problems}."),
            (end, false) => format!("{end}. The kernel reported {problems}."),
            (end, true) if self.console.is_empty() => format!("{end}. The kernel printed nothing."),
            (end, true) => format!(
                "{end}. The kernel's log ends:\n{}",
                process::tail(&self.console, 10)
            ),
        };
        Err(Failure { summary, reports })
    }
}

pub struct Failure {
    pub summary: String,
    pub reports: Vec<log::Report>,
}
