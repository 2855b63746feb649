// SPDX-License-Identifier: GPL-2.0
//! flake8 on all Python, and mypy on the scripts for debuggers.

use std::process::Command;

use anyhow::Result;

use super::linter::pass;
use super::sources::sources;
use crate::files;
use crate::host::{self, Program};
use crate::project::Project;

const SCRIPTS: &str = "kernel-glue/compose/scripts";

pub fn run(project: &Project) -> Result<()> {
    let tools = [("flake8", "python3-flake8"), ("mypy", "python3-mypy")];
    let tools = tools.map(|(name, dnf)| Program {
        name,
        apt: name,
        dnf,
    });
    host::require(project, &tools)?;

    let all = sources(project, &["kernel-glue", "tests"], &["py"])?;
    let mut flake8 = Command::new("flake8");
    flake8.current_dir(&project.root);
    flake8.arg("--max-line-length=100");
    flake8.args(all.iter().map(|file| project.relative(file)));
    pass(flake8, "flake8")?;

    // They are a package by the name of their folder in a Linux tree.
    let folder = tempfile::tempdir()?;
    for file in sources(project, &[SCRIPTS], &["py"])? {
        files::copy(
            &file,
            &folder.path().join("ironheap").join(files::name(&file)),
        )?;
    }
    let mut mypy = Command::new("mypy");
    mypy.current_dir(&folder);
    mypy.args(["--strict", "--package", "ironheap"]);
    // The modules of drgn and gdb exist only inside those.
    mypy.args(["--ignore-missing-imports", "--allow-subclassing-any"]);
    mypy.args(["--no-warn-return-any", "--no-site-packages"]);
    pass(mypy, "mypy")
}
