// SPDX-License-Identifier: GPL-2.0
//! `cargo xtask dist`: the patch series and the packages.

mod boot_defaults;
mod deb;
mod dkms;
mod identity;
mod kernel;
pub mod series;
mod userland;

use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::{ensure, Result};

use crate::flags::{Dist, Part};
use crate::host;
use crate::profile::Profile;
use crate::project::Project;
use crate::results::store::Store;

pub fn main(project: &Project, flags: &Dist) -> Result<ExitCode> {
    if let Some(folder) = &flags.import {
        ensure!(
            flags.parts == [Part::Series],
            "--import is for the series alone; write `dist series --import DIR`"
        );
        series::import(project, folder, flags.dry_run)?;
        return Ok(ExitCode::SUCCESS);
    }
    let wants = |part| flags.parts.is_empty() || flags.parts.contains(&part);
    ensure!(
        flags.check.is_empty() || wants(Part::Series),
        "--check is for the series; name `series` too"
    );
    let resolve = || boot_defaults::built_into(project, Profile::resolve(project, &flags.profile)?);
    let profile = wants(Part::Kernel).then(resolve).transpose()?;
    let mut programs = Vec::new();
    programs.extend(wants(Part::Series).then_some(series::GIT));
    if [Part::Kernel, Part::Mpk, Part::Tool].into_iter().any(wants) {
        programs.extend(deb::PROGRAMS);
    }
    host::require(project, &programs)?;
    let store = Store::open(&flags.out)?;
    let out = path::absolute(&store.folder)?;

    let show = |made: Vec<PathBuf>| made.iter().for_each(|it| println!("{}", it.display()));
    if wants(Part::Series) {
        show(vec![series::make(project, &out, &flags.check)?]);
    }
    if let Some(profile) = profile {
        show(kernel::packages(project, &profile, &out)?);
    }
    if wants(Part::Mpk) {
        show(userland::mpk_packages(project, &out)?);
    }
    if wants(Part::Tool) {
        show(vec![userland::tool_package(project, &out)?]);
    }
    if wants(Part::Bundle) {
        show(vec![userland::bundle(project, &out)?]);
    }
    Ok(ExitCode::SUCCESS)
}
