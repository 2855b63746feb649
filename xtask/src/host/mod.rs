// SPDX-License-Identifier: GPL-2.0
//! Finding the host's tools, and installing those that are missing.

pub mod cc;
mod distro;
mod install;
pub mod llvm;
mod make;
mod packages;
pub mod qemu;
pub mod rust;
pub mod toolchain;
mod version;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::{access, Access};
use serde::Deserialize;

pub use distro::Distro;
pub use install::{ensure, resolve, Cure, Missing, Probe, Survey};
pub use make::Make;
pub use version::Version;

use crate::files;
use crate::project::Project;

/// A program, or a C header by its whole path, and the package that has it.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub name: &'a str,
    /// On Debian and Ubuntu.
    pub apt: &'a str,
    /// On Fedora.
    pub dnf: &'a str,
}

impl<'a> Program<'a> {
    /// A program whose package has its name everywhere.
    pub const fn packaged_as_itself(name: &'a str) -> Self {
        Self {
            name,
            apt: name,
            dnf: name,
        }
    }

    pub fn find(&self) -> Probe<PathBuf> {
        let path = Path::new(self.name);
        let is_header = path.is_absolute() && files::has_extension(path, &["h"]);
        let found = match is_header {
            true => path.is_file().then(|| path.to_owned()),
            false => which(self.name),
        };
        found.ok_or_else(|| {
            Missing::new(
                format!("{} is not installed", self.name),
                Cure::packages(self.apt, self.dnf),
            )
        })
    }
}

/// A program as a test's or a suite's file asks for it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Need {
    program: String,
    apt: Option<String>,
    dnf: Option<String>,
    /// How to get a program that we must not, or cannot, install.
    pub hint: Option<String>,
}

impl Need {
    pub fn program(&self) -> Program<'_> {
        Program {
            name: &self.program,
            apt: self.apt.as_ref().unwrap_or(&self.program),
            dnf: self.dnf.as_ref().unwrap_or(&self.program),
        }
    }
}

/// Makes sure of `programs`: installs the missing ones, or says how to.
pub fn require(project: &Project, programs: &[Program]) -> Result<()> {
    ensure(project, |survey| {
        survey.programs(programs);
        Some(())
    })
}

/// Makes sure of all that building and booting need, and of `programs`, in one
/// go: nobody should learn of a missing QEMU after a quarter of an hour's build.
pub fn require_for_guests(project: &Project, programs: &[Program]) -> Result<()> {
    ensure(project, |survey| {
        survey_for_guests(project, survey);
        survey.programs(programs);
        Some(())
    })
}

pub fn survey_for_guests(project: &Project, survey: &mut Survey) {
    toolchain::Toolchain::survey(project, survey);
    qemu::Qemu::survey(survey);
}

/// `PATH`, then the folders of administrators' programs, which it often lacks.
pub fn search_path() -> Vec<PathBuf> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    for sbin in ["/usr/sbin", "/sbin"].map(PathBuf::from) {
        if !folders.contains(&sbin) {
            folders.push(sbin);
        }
    }
    folders.retain(|folder| folder.is_absolute());
    folders
}

pub fn which(name: &str) -> Option<PathBuf> {
    which_all(name).into_iter().next()
}

pub fn which_all(name: impl AsRef<Path>) -> Vec<PathBuf> {
    let candidates = search_path().into_iter().map(|folder| folder.join(&name));
    candidates
        .filter(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok())
        .collect()
}
