// SPDX-License-Identifier: GPL-2.0
//! The TOML files that list guest tests. `docs/testing.md` has the keys.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{ensure, Context, Result};
use regex_lite::Regex;
use serde::Deserialize;

use crate::host::{Make, Need, Program};
use crate::{files, guest};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    test: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub name: String,
    /// The manifest's folder, where the script lies and starts.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Or a layer's file, from `folder`.
    pub profile: String,
    /// Left out without `--all` or a filter.
    #[serde(default)]
    pub slow: bool,
    #[serde(default)]
    pub boot_args: Vec<String>,
    pub cpu: Option<String>,
    #[serde(default)]
    pub emulate: bool,
    /// Emulated CPUs get a thread each, as in a soak.
    #[serde(default)]
    pub parallel: bool,
    #[serde(default)]
    pub full_firmware: bool,
    /// Layers of the profile that must say that they are not in effect.
    #[serde(default)]
    pub off: Vec<String>,
    pub smp: Option<u32>,
    pub numa: Option<u32>,
    #[serde(default, deserialize_with = "guest::mebibytes")]
    pub memory: Option<u64>,
    #[serde(default, deserialize_with = "guest::mebibytes")]
    pub far_memory: Option<u64>,
    #[serde(default)]
    pub devices: Vec<guest::Device>,
    pub timeout: Option<u64>,
    #[serde(default)]
    pub modules: Vec<PathBuf>,
    /// The C sources of each program, from `folder` or from `$KERNEL_TREE`.
    #[serde(default, rename = "programs")]
    pub sources: BTreeMap<String, Vec<PathBuf>>,
    pub make: Option<Make>,
    #[serde(default)]
    needs: Vec<Need>,
    pub kunit: Option<Kunit>,
    #[serde(default)]
    pub script: Vec<String>,
    #[serde(default, deserialize_with = "guest::log::patterns")]
    pub reports: Vec<Regex>,
    pub crash: Option<Crash>,
    /// The names of the cases that may be skipped.
    #[serde(default, deserialize_with = "guest::log::patterns")]
    pub skips: Vec<Regex>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kunit {
    /// A glob.
    pub suites: String,
    /// `None` if the suites are built in.
    pub module: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Crash {
    Oops,
    Panic,
}

impl Entry {
    pub fn programs(&self) -> Vec<Program<'_>> {
        self.needs.iter().map(Need::program).collect()
    }

    fn validate(&self) -> Result<()> {
        ensure!(
            self.kunit.is_some() == self.script.is_empty(),
            "give it either `kunit` or `script`"
        );
        if let Some(script) = self.script.first() {
            ensure!(
                self.folder.join(script).is_file(),
                "there is no {script} in the manifest's folder"
            );
        }
        Ok(())
    }
}

pub fn load(folders: &[PathBuf]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for folder in folders {
        for file in files::list_with_extension(folder, "toml")? {
            add_entries(folder, &file, &mut entries)?;
        }
    }
    Ok(entries)
}

fn add_entries(folder: &Path, file: &Path, entries: &mut Vec<Entry>) -> Result<()> {
    for entry in files::read_toml::<Manifest>(file)?.test {
        let own_layer = folder.join(&entry.profile);
        let entry = Entry {
            folder: folder.to_owned(),
            profile: match own_layer.is_file() {
                true => own_layer.to_string_lossy().into_owned(),
                false => entry.profile,
            },
            ..entry
        };
        let place = format!("{}: test `{}`", file.display(), entry.name);
        ensure!(
            entries.iter().all(|other| other.name != entry.name),
            "{place} is listed twice; rename one"
        );
        entry.validate().context(place)?;
        entries.push(entry);
    }
    Ok(())
}
