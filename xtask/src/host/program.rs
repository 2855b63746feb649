// SPDX-License-Identifier: GPL-2.0
//! The programs that a command, a test or a suite needs.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{which, Cure, Missing, Probe};
use crate::files;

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
        let is_data = path.is_absolute() && files::has_extension(path, &["h", "xz"]);
        let found = match is_data {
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
