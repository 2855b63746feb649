// SPDX-License-Identifier: GPL-2.0
//! Versions of tools.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use regex_lite::Regex;

use crate::process;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// The first `N.N` or `N.N.N` in `text`.
    pub fn find_in(text: &str) -> Option<Self> {
        let numbers = Regex::new(r"(\d+)\.(\d+)(?:\.(\d+))?")
            .ok()?
            .captures(text)?;
        let number = |index| {
            numbers
                .get(index)
                .map_or(Some(0), |found| found.as_str().parse().ok())
        };
        Some(Self(number(1)?, number(2)?, number(3)?))
    }

    pub fn of(program: &Path) -> Result<Self> {
        let text = process::stdout(Command::new(program).arg("--version"))?;
        Self::find_in(&text)
            .with_context(|| format!("{} does not tell its version", program.display()))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}
