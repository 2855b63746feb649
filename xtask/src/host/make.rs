// SPDX-License-Identifier: GPL-2.0
//! Building what a test or a suite needs, where one call of the C compiler is not enough.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;

use crate::process;

/// A target of a Makefile, as a test's or a suite's file asks for it.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Make {
    folder: PathBuf,
    target: String,
}

impl Make {
    /// The folder is relative to `base`.
    pub fn run(&self, base: &Path, variables: &[(&str, &Path)]) -> Result<()> {
        let mut make = Command::new("make");
        make.args(["--silent", "--directory"])
            .arg(base.join(&self.folder))
            .args(["--", &self.target])
            .envs(variables.iter().copied());
        process::succeed(make, &format!("make {}", self.target))
    }
}
