// SPDX-License-Identifier: GPL-2.0
//! Layers, suites and presets: TOML files that are named by their stem or their path.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure, Context, Result};

use crate::project::Project;
use crate::{files, suggest};

/// The folder of `configs` that holds one kind of file.
pub struct Shelf {
    kind: &'static str,
    folder: PathBuf,
}

impl Shelf {
    pub fn new(root: &Path, kind: &'static str) -> Self {
        Self {
            kind,
            folder: root.join(format!("configs/{kind}s")),
        }
    }

    pub fn of(project: &Project, kind: &'static str) -> Self {
        Self::new(&project.root, kind)
    }

    pub fn all(&self) -> Result<Vec<PathBuf>> {
        files::list_with_extension(&self.folder, "toml")
    }

    /// The file that `reference` names. A relative path starts at `base`.
    pub fn find(&self, reference: &str, base: &Path) -> Result<PathBuf> {
        let (kind, reference) = (self.kind, reference.trim());
        if is_path(reference) {
            ensure!(
                !reference.contains(char::is_control),
                "{reference:?} cannot name a {kind}: it holds a control character"
            );
            let file = base.join(reference);
            file.metadata()
                .with_context(|| format!("cannot open the {kind} {}", file.display()))?;
            return Ok(std::path::absolute(file)?);
        }
        let names: Vec<_> = self.all()?.iter().map(|file| files::stem(file)).collect();
        if !names.iter().any(|name| name == reference) {
            bail!(
                "unknown {kind} `{reference}`{}; give the path of a .toml file, or one of these: {}",
                suggest::did_you_mean(reference, names.iter().map(String::as_str)),
                names.join(", ")
            );
        }
        Ok(self.folder.join(format!("{reference}.toml")))
    }
}

pub fn is_path(reference: &str) -> bool {
    reference.contains('/') || reference.ends_with(".toml")
}

/// Results know a file by its name alone, so two files must not share one.
pub fn refuse_namesakes(kind: &str, first: &Path, second: &Path) -> Result<()> {
    let name = files::stem(first);
    ensure!(
        name != files::stem(second) || files::read(first)? == files::read(second)?,
        "two {kind}s are called `{name}`: {} and {}; rename one",
        first.display(),
        second.display()
    );
    Ok(())
}
