// SPDX-License-Identifier: GPL-2.0
//! Building kernels and modules.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, Result};

use crate::flags;
use crate::profile::Profile;
use crate::project::Project;

/// A built kernel. Its image and modules stay as they are while this lives.
pub struct Kernel {
    pub profile: Profile,
    pub image: PathBuf,
    /// The build tree, which a later build may change.
    pub tree: PathBuf,
    /// As `uname -r` prints it.
    pub release: String,
}

pub fn main(project: &Project, flags: &flags::BuildKernel) -> Result<ExitCode> {
    let kernel = build(project, &Profile::resolve(project, &flags.profile)?)?;
    println!("{}", kernel.image.display());
    Ok(ExitCode::SUCCESS)
}

pub fn build(_project: &Project, _profile: &Profile) -> Result<Kernel> {
    bail!("not written yet")
}

impl Kernel {
    /// Builds the out-of-tree module in `source` without writing there, and
    /// returns its `.ko` files. Call it soon after [`build`].
    pub fn build_module(&self, _project: &Project, _source: &Path) -> Result<Vec<PathBuf>> {
        bail!("not written yet")
    }
}
