// SPDX-License-Identifier: GPL-2.0
//! The scripts that run on the host and print KTAP. `docs/testing.md` has the keys of their manifests.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{ensure, Result};
use regex_lite::Regex;
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::ktap;
use super::results::Case;
use super::rig::Rig;
use crate::host::{Make, Need, Program};
use crate::{files, guest, process};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    test: Vec<Script>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    pub name: String,
    #[serde(skip)]
    folder: PathBuf,
    #[serde(default)]
    needs: Vec<Need>,
    make: Option<Make>,
    /// A kernel that it uses, which is built first.
    pub profile: Option<String>,
    script: Vec<String>,
    /// The names of the cases that may be skipped.
    #[serde(default, deserialize_with = "guest::log::patterns")]
    pub skips: Vec<Regex>,
}

pub fn load(folders: &[PathBuf]) -> Result<Vec<Script>> {
    let mut scripts: Vec<Script> = Vec::new();
    for folder in folders {
        for file in files::list_with_extension(folder, "toml")? {
            for mut script in files::read_toml::<Manifest>(&file)?.test {
                ensure!(
                    scripts.iter().all(|other| other.name != script.name),
                    "{}: test `{}` is listed twice; rename one",
                    file.display(),
                    script.name
                );
                script.folder = folder.to_owned();
                scripts.push(script);
            }
        }
    }
    Ok(scripts)
}

impl Script {
    pub fn programs(&self) -> Vec<Program<'_>> {
        self.needs.iter().map(Need::program).collect()
    }

    pub fn run(&self, rig: &Rig) -> Result<Vec<Case>> {
        rig.make(&self.folder, self.make.as_ref())?;
        let mut shell = Command::new("sh");
        shell.args(&self.script).current_dir(&self.folder);
        // By this name it is found even after cargo has replaced the file.
        shell.env("XTASK", format!("/proc/{}/exe", std::process::id()));
        if let Some(source) = &rig.project.kernel_src {
            shell.env("IRONHEAP_KERNEL_SRC", source.canonicalize()?);
        }
        // A copy, as the original may be a pipe that has been read.
        let mut base_config = NamedTempFile::with_prefix("ironheap-config-")?;
        base_config.write_all(rig.project.base_config_text()?.as_bytes())?;
        shell.env("BASE_CONFIG", base_config.path());
        shell.env("ALLOW_OFF", rig.project.allow_off.join(","));
        let finished = process::capture(shell, &self.name)?;
        ensure!(
            finished.status.success(),
            "{}\n{}",
            finished.status,
            process::tail(&finished.output, 40)
        );
        Ok(ktap::parse(finished.output.lines()))
    }
}
