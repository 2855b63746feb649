// SPDX-License-Identifier: GPL-2.0
//! Running a linter.

use std::process::Command;

use anyhow::{ensure, Result};

use crate::process;

/// Fails with the output of `command` if it does.
pub fn pass(command: Command, activity: &str) -> Result<()> {
    let finished = process::capture(command, activity)?;
    ensure!(finished.status.success(), finished.output);
    Ok(())
}
