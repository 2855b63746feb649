// SPDX-License-Identifier: GPL-2.0
//! Finding the host's tools, and installing those that are missing.

use anyhow::Result;

use crate::project::Project;

/// A program, and the package that has it.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub name: &'a str,
    /// On Debian and Ubuntu.
    pub apt: &'a str,
    /// On Fedora.
    pub dnf: &'a str,
}

/// Makes sure of `programs`: installs the missing ones, or says how to.
pub fn require(_project: &Project, _programs: &[Program]) -> Result<()> {
    anyhow::bail!("not written yet")
}
