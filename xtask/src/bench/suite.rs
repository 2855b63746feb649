// SPDX-License-Identifier: GPL-2.0
//! Suite files: what to build, what to run in the guest and which rows it prints.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure, Context, Result};
use serde::{Deserialize, Serialize};

use crate::files;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    #[serde(skip)]
    pub name: String,
    /// What one figure stands for.
    pub description: String,
    /// Without a unit, figures are nanoseconds on the guest's clock.
    pub unit: Option<String>,
    #[serde(default)]
    pub better: Better,
    #[serde(default = "default_runs")]
    pub runs: NonZeroU16,
    /// Where the command runs, and the base of the paths below. Absolute once loaded.
    #[serde(default)]
    pub directory: PathBuf,
    #[serde(default)]
    pub modules: Vec<PathBuf>,
    /// The C sources of each program.
    #[serde(default)]
    pub programs: BTreeMap<String, Vec<PathBuf>>,
    pub command: String,
    #[serde(rename = "boot")]
    pub boots: Vec<Boot>,
}

/// Rows that are measured together in one fresh guest.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Boot {
    pub cpus: Option<NonZeroU32>,
    #[serde(default)]
    pub rows: Vec<String>,
    /// Rows that should not move, and stay out of the mean.
    #[serde(default)]
    pub controls: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

impl Boot {
    pub fn all_rows(&self) -> impl Iterator<Item = &String> {
        self.rows.iter().chain(&self.controls)
    }
}

impl Suite {
    /// Loads the named suites from `folder`, or all of them if no name is given.
    pub fn load_named(folder: &Path, names: &[String]) -> Result<Vec<Self>> {
        let paths = files::list_with_extension(folder, "toml")?;
        let known: Vec<_> = paths.iter().map(|path| files::stem(path)).collect();
        let names = if names.is_empty() { &known } else { names };
        let load = |name: &String| {
            ensure!(
                known.contains(name),
                "unknown suite `{name}`; choose from {}, or add {name}.toml to {}",
                known.join(", "),
                folder.display()
            );
            let file = folder.join(format!("{name}.toml"));
            let mut suite = Self {
                name: name.clone(),
                ..files::read_toml(&file)?
            };
            suite
                .check_names()
                .and_then(|()| suite.locate_paths(folder))
                .with_context(|| file.display().to_string())?;
            Ok(suite)
        };
        names.iter().map(load).collect()
    }

    fn locate_paths(&mut self, folder: &Path) -> Result<()> {
        self.directory = locate(folder, &self.directory)?;
        let sources = self.programs.values_mut().flatten();
        for path in self.modules.iter_mut().chain(sources) {
            *path = locate(&self.directory, path)?;
        }
        Ok(())
    }

    fn check_names(&self) -> Result<()> {
        check_name("suite", &self.name)?;
        ensure!(!self.boots.is_empty(), "it has no [[boot]]; add one");
        let mut seen = BTreeSet::new();
        for boot in &self.boots {
            ensure!(
                boot.all_rows().next().is_some(),
                "a [[boot]] measures nothing; give it `rows` or `controls`"
            );
            for row in boot.all_rows() {
                check_name("row", row)?;
                ensure!(seen.insert(row), "row `{row}` is listed twice; remove one");
            }
        }
        for program in self.programs.keys() {
            check_name("program", program)?;
        }
        Ok(())
    }
}

fn default_runs() -> NonZeroU16 {
    const { NonZeroU16::new(3).unwrap() }
}

fn check_name(kind: &str, name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if name.is_empty() || !name.chars().all(allowed) {
        bail!("{name:?} cannot name a {kind}; use letters, digits, `_` and `-`");
    }
    Ok(())
}

fn locate(base: &Path, path: &Path) -> Result<PathBuf> {
    base.join(path).canonicalize().with_context(|| {
        let (path, base) = (path.display(), base.display());
        format!("cannot find `{path}`; give a path relative to {base}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL: &str =
        "description = 'd'\ncommand = '''\na\nb'''\n[[boot]]\nrows = ['x']\ncontrols = ['y']\n";

    fn load(text: &str) -> Result<Suite> {
        let folder = tempfile::tempdir()?;
        files::write(&folder.path().join("s.toml"), text)?;
        Ok(Suite::load_named(folder.path(), &[])?.remove(0))
    }

    fn refusal(text: &str) -> String {
        format!("{:#}", load(text).unwrap_err())
    }

    fn shipped() -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../configs/suites")
    }

    #[test]
    fn crlf_and_byte_order_mark_change_nothing() {
        let windows = format!("\u{feff}{}", SMALL.replace('\n', "\r\n"));
        let suite = load(&windows).unwrap();
        assert_eq!(suite.command, "a\nb");
        assert!(suite.boots[0].all_rows().eq(["x", "y"]));
    }

    #[test]
    fn mistakes_are_named() {
        let misspelt = refusal(&SMALL.replace("controls", "control"));
        assert!(misspelt.contains("line 7") && misspelt.contains("`control`"));
        assert!(refusal(&SMALL.replace("'y'", "'x'")).contains("`x` is listed twice"));
        assert!(refusal(&SMALL.replace("'y'", "'y z'")).contains("cannot name a row"));
        assert!(refusal(&format!("{SMALL}[[boot]]")).contains("measures nothing"));
        assert!(refusal(&format!("{SMALL}cpus = 0")).contains("nonzero"));
    }

    #[test]
    fn a_missing_source_is_named() {
        let error = refusal(&format!("programs.p = ['gone.c']\n{SMALL}"));
        assert!(error.contains("s.toml") && error.contains("cannot find `gone.c`"));
    }

    #[test]
    fn an_unknown_suite_lists_the_known() {
        let error = Suite::load_named(&shipped(), &["slub".into()]).unwrap_err();
        assert!(error.to_string().contains("slab, "), "{error}");
    }

    #[test]
    fn the_shipped_suites_load() {
        let suites = Suite::load_named(&shipped(), &[]).unwrap();
        let slab = suites.iter().find(|suite| suite.name == "slab").unwrap();
        assert!(slab.modules[0].join("Kbuild").is_file());
    }
}
