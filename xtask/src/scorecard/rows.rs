// SPDX-License-Identifier: GPL-2.0
//! The `rows.toml` of each `scorecard` folder in `tests`: the mistakes, and how a detection looks in the log.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{ensure, Result};
use regex_lite::Regex;
use serde::Deserialize;

use super::verdict::Verdict;
use crate::project::Project;
use crate::{files, guest, suggest, test_folders};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rows {
    /// Holds the module and `run.sh`.
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(default, deserialize_with = "guest::log::patterns")]
    pub detectors: Vec<Regex>,
    #[serde(default, rename = "row")]
    pub rows: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    /// The folder of `tests/` that it is from.
    #[serde(skip)]
    pub part: String,
    pub name: String,
    pub class: String,
    pub mistake: String,
    /// What is looked for.
    pub harm: String,
    pub cpus: Option<u32>,
    /// After the profile's.
    #[serde(default)]
    pub boot_args: Vec<String>,
    /// `ksmap` stops the mistake only under `ironheap.ksmap=all`.
    #[serde(default)]
    pub needs_ksmap_all: bool,
    /// By profile, for `cargo xtask test`.
    #[serde(default)]
    pub expect: BTreeMap<String, Expected>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Expected {
    One(Verdict),
    AnyOf(Vec<Verdict>),
}

impl Expected {
    pub fn verdicts(&self) -> &[Verdict] {
        match self {
            Self::One(verdict) => std::slice::from_ref(verdict),
            Self::AnyOf(verdicts) => verdicts,
        }
    }
}

impl Rows {
    /// Those of the checkout at `root`, in the order of the table.
    pub fn read(root: &Path) -> Result<Self> {
        let mut all = Self {
            folder: root.join(test_folders::SCORECARD),
            ..Self::default()
        };
        for folder in test_folders::of_kind(root, "scorecard")? {
            let further = files::list_with_extension(&folder.join("rows"), "toml")?;
            for file in [folder.join("rows.toml")].iter().chain(&further) {
                let part: Self = files::read_toml(file)?;
                all.detectors.extend(part.detectors);
                for mut row in part.rows {
                    ensure!(
                        all.rows.iter().all(|other| other.name != row.name),
                        "{}: row `{}` is listed twice; rename one",
                        file.display(),
                        row.name
                    );
                    let owner = folder.parent().and_then(Path::file_name);
                    row.part = owner.unwrap_or_default().to_string_lossy().into();
                    all.rows.push(row);
                }
            }
        }
        Ok(all)
    }

    /// The named rows and those of the named parts, or all if there are no names.
    pub fn load(project: &Project, names: &[String]) -> Result<Self> {
        let mut all = Self::read(&project.root)?;
        let mut known: Vec<_> = all.rows.iter().map(|row| row.part.as_str()).collect();
        known.dedup();
        known.extend(all.rows.iter().map(|row| row.name.as_str()));
        for name in names {
            ensure!(
                known.contains(&name.as_str()),
                "unknown row `{name}`{}; the parts and rows are: {}",
                suggest::did_you_mean(name, known.iter().copied()),
                known.join(", ")
            );
        }
        all.rows.retain(|row| {
            names.is_empty() || names.contains(&row.name) || names.contains(&row.part)
        });
        Ok(all)
    }
}
