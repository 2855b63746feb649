// SPDX-License-Identifier: GPL-2.0
//! `modrewrite`, which Kbuild runs on the modules that are to move.

use std::path::Path;

use anyhow::{ensure, Result};

use crate::files::{self, Digest};
use crate::process;
use crate::project::Project;

/// Kbuild's default, so that a plain `make M=` in the tree finds it too.
const IN_TREE: &str = "scripts/modrewrite";

/// Whether a kernel with this configuration needs the tool.
pub fn is_needed(config: &str) -> bool {
    config
        .lines()
        .any(|line| line == "CONFIG_IRONHEAP_RERAND=y")
}

/// Changes with the tool's source. The format that it writes is among the kernel's files.
pub fn hash(project: &Project) -> Result<String> {
    let mut digest = Digest::default();
    for file in files::walk(&project.root.join("rust/modrewrite/src"))? {
        digest.add(files::read(&file)?);
    }
    Ok(digest.finish())
}

/// Builds it, and copies it into `tree` if it has changed, as every module is then linked again.
pub fn install(project: &Project, tree: &Path) -> Result<()> {
    let mut cargo = project.cargo();
    cargo.args([
        "build",
        "--release",
        "--package",
        "modrewrite",
        "--target-dir",
    ]);
    cargo.arg(project.target());
    let finished = process::capture(cargo, "building modrewrite")?;
    ensure!(
        finished.status.success(),
        "modrewrite does not build:\n{}",
        finished.output.trim_end()
    );
    let tool = files::read(&project.target().join("release/modrewrite"))?;
    if !files::holds(&tree.join(IN_TREE), &tool) {
        files::write_with_mode(&tree.join(IN_TREE), &tool, 0o755)?;
    }
    Ok(())
}
