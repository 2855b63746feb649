// SPDX-License-Identifier: GPL-2.0
//! Compiling the C programs that benchmarks and tests run in the guest.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{ensure, Context, Result};

use super::Program;
use crate::files;
use crate::project::Project;

/// Cargo links with it, so it is there, and so are the C library's headers.
const COMPILER: Program = Program {
    name: "cc",
    apt: "gcc",
    dnf: "gcc",
};

/// `owner` is what the program belongs to, for the error.
pub fn compile(project: &Project, sources: &[PathBuf], program: &Path, owner: &str) -> Result<()> {
    super::require(project, &[COMPILER])?;
    let output = Command::new(COMPILER.name)
        .args(["-O2", "-Wall", "-Wextra", "-Werror", "-o"])
        .arg(program)
        .args(sources)
        .output()
        .with_context(|| format!("cannot run {}", COMPILER.name))?;
    ensure!(
        output.status.success(),
        "program `{}` of {owner} does not compile:\n{}",
        files::name(program),
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(())
}
