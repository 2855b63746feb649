// SPDX-License-Identifier: GPL-2.0
//! What a reader needs to know to trust or repeat a run.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde::Serialize;

use crate::flags::Clock;

const UNKNOWN: &str = "unknown";

#[derive(Serialize)]
pub struct Meta {
    pub kernel: String,
    pub commit: String,
    pub host_cpu: String,
    pub accelerator: &'static str,
    /// The clock of every timed benchmark whose name does not end in `:wall`.
    pub clock: Clock,
    pub qemu: String,
    pub baseline: String,
    /// The benchmarks that stay out of the means.
    pub controls: Vec<String>,
}

/// The checkout's commit, ending in `-dirty` if it has been edited.
pub fn commit(root: &Path) -> String {
    Command::new("git")
        .args(["describe", "--always", "--dirty", "--abbrev=12"])
        .current_dir(root)
        .output()
        .ok()
        .filter(|output| output.status.success())
        .map_or(UNKNOWN.into(), |output| {
            String::from_utf8_lossy(&output.stdout).trim().into()
        })
}

pub fn host_cpu() -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    model_name(&cpuinfo).unwrap_or(UNKNOWN).into()
}

fn model_name(cpuinfo: &str) -> Option<&str> {
    let line = cpuinfo
        .lines()
        .find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim())
}

#[cfg(test)]
mod tests {
    use super::model_name;

    #[test]
    fn the_model_name_is_not_the_model_number() {
        let cpuinfo = "model\t\t: 85\nmodel name\t: Some CPU @ 2GHz\n";
        assert_eq!(model_name(cpuinfo), Some("Some CPU @ 2GHz"));
        assert_eq!(model_name("processor\t: 0\n"), None);
    }
}
