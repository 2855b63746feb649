// SPDX-License-Identifier: GPL-2.0
//! Compiles the suites' programs, once for all profiles.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::suite::Suite;
use crate::files;
use crate::host::cc;
use crate::project::Project;

/// A folder for each suite, removed when this is dropped.
pub struct Programs(TempDir);

impl Programs {
    pub fn compile(project: &Project, suites: &[Suite]) -> Result<Self> {
        let temporary = TempDir::with_prefix("ironheap-bench-");
        let programs = Self(temporary.context("cannot make a temporary folder; check TMPDIR")?);
        for suite in suites {
            let folder = programs.folder(suite);
            files::create_dir(&folder)?;
            for (name, sources) in &suite.programs {
                let owner = format!("suite `{}`", suite.name);
                cc::compile(project, sources, &folder.join(name), &owner)?;
            }
            if let Some(make) = &suite.make {
                make.run(&suite.directory, &[("BENCH_PROGRAMS", &folder)])?;
            }
        }
        Ok(programs)
    }

    pub fn folder(&self, suite: &Suite) -> PathBuf {
        self.0.path().join(&suite.name)
    }
}
