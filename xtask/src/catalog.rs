// SPDX-License-Identifier: GPL-2.0
//! Layer files, suites and presets: TOML files that are named by their stem or their path.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure, Context, Result};

use crate::project::Project;
use crate::{files, suggest};

/// The files of one kind in `configs`. Subfolders group them, and are no part of their names.
pub struct Catalog {
    kind: &'static str,
    folder: PathBuf,
}

impl Catalog {
    pub fn new(root: &Path, kind: &'static str) -> Self {
        Self {
            kind,
            folder: root.join(format!("configs/{kind}s")),
        }
    }

    pub fn of(project: &Project, kind: &'static str) -> Self {
        Self::new(&project.root, kind)
    }

    /// By folder, and then by name.
    pub fn all(&self) -> Result<Vec<PathBuf>> {
        let mut all = files::list_with_extension(&self.folder, "toml")?;
        for group in groups(&self.folder)? {
            all.extend(files::list_with_extension(&group, "toml")?);
        }
        for (index, file) in all.iter().enumerate() {
            let same_name = |it: &&PathBuf| it.file_name() == file.file_name();
            if let Some(earlier) = all[..index].iter().find(same_name) {
                bail!(name_clash(self.kind, earlier, file));
            }
        }
        Ok(all)
    }

    /// The file that `reference` names. A relative path starts at `base`.
    pub fn find(&self, reference: &str, base: &Path) -> Result<PathBuf> {
        let (kind, reference) = (self.kind, reference.trim());
        if is_path(reference) {
            ensure!(
                !reference.contains(char::is_control),
                "{reference:?} cannot name a {kind}: it holds a control character"
            );
            let file = self.locate(&base.join(reference));
            file.metadata()
                .with_context(|| format!("cannot open the {kind} {}", file.display()))?;
            return Ok(std::path::absolute(file)?);
        }
        let all = self.all()?;
        let names: Vec<_> = all.iter().map(|file| files::stem(file)).collect();
        match names.iter().position(|name| name == reference) {
            Some(index) => Ok(all[index].clone()),
            None => bail!(
                "unknown {kind} `{reference}`{}; give the path of a .toml file, or one of these:{}",
                suggest::did_you_mean(reference, names.iter().map(String::as_str)),
                self.listing(&all)
            ),
        }
    }

    /// Where the file `path` is. A path into the catalog of any checkout may leave out the group.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let in_a_group = || {
            let folder = std::path::absolute(path).ok()?.parent()?.to_owned();
            let catalog = format!("configs/{}s", self.kind);
            if path.exists() || !folder.canonicalize().ok()?.ends_with(catalog) {
                return None;
            }
            let name = path.file_name()?;
            let groups = groups(&folder).ok()?.into_iter();
            groups.map(|it| it.join(name)).find(|it| it.is_file())
        };
        in_a_group().unwrap_or_else(|| path.to_owned())
    }

    /// A line of names for each folder.
    fn listing(&self, all: &[PathBuf]) -> String {
        let lines = all.chunk_by(|a, b| a.parent() == b.parent()).map(|group| {
            let names: Vec<_> = group.iter().map(|file| files::stem(file)).collect();
            let heading = (group[0].parent().filter(|folder| *folder != self.folder))
                .map_or(String::new(), |folder| {
                    format!("{}/: ", files::name(folder))
                });
            format!("\n  {heading}{}", names.join(", "))
        });
        lines.collect()
    }
}

fn groups(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut groups = files::list(folder)?;
    groups.retain(|path| path.is_dir());
    Ok(groups)
}

pub fn is_path(reference: &str) -> bool {
    reference.contains('/') || reference.ends_with(".toml")
}

/// Results know a file by its name alone, so two files that differ must not share one.
pub fn refuse_name_clash(kind: &str, first: &Path, second: &Path) -> Result<()> {
    ensure!(
        files::stem(first) != files::stem(second) || files::read(first)? == files::read(second)?,
        name_clash(kind, first, second)
    );
    Ok(())
}

fn name_clash(kind: &str, first: &Path, second: &Path) -> String {
    format!(
        "two {kind}s are called `{}`: {} and {}; rename one",
        files::stem(first),
        first.display(),
        second.display()
    )
}
