// SPDX-License-Identifier: GPL-2.0
//! Compiles the suites' programs, once for all profiles.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{ensure, Context, Result};
use tempfile::TempDir;

use super::suite::Suite;
use crate::files;
use crate::host::{self, Program};
use crate::project::Project;

/// Cargo links with it, so it is there, and so are the C library's headers.
const COMPILER: Program = Program {
    name: "cc",
    apt: "gcc",
    dnf: "gcc",
};

/// A folder for each suite, removed when this is dropped.
pub struct Programs(TempDir);

impl Programs {
    pub fn compile(project: &Project, suites: &[Suite]) -> Result<Self> {
        let temporary = TempDir::with_prefix("ironheap-bench-");
        let programs = Self(temporary.context("cannot make a temporary folder; check TMPDIR")?);
        for suite in suites {
            let folder = programs.folder(suite);
            files::create_dir(&folder)?;
            for (name, sources) in &suite.programs {
                host::require(project, &[COMPILER])?;
                let output = Command::new(COMPILER.name)
                    .args(["-O2", "-Wall", "-Wextra", "-Werror", "-o"])
                    .arg(folder.join(name))
                    .args(sources)
                    .output()
                    .with_context(|| format!("cannot run {}", COMPILER.name))?;
                ensure!(
                    output.status.success(),
                    "program `{name}` of suite `{}` does not compile:\n{}",
                    suite.name,
                    String::from_utf8_lossy(&output.stderr).trim_end()
                );
            }
        }
        Ok(programs)
    }

    pub fn folder(&self, suite: &Suite) -> PathBuf {
        self.0.path().join(&suite.name)
    }
}
