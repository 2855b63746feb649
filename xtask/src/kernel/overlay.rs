// SPDX-License-Identifier: GPL-2.0
//! The files that we add to a tree or change in it, kept in step by content.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{ensure, Result};
use serde::Deserialize;

use super::layers;
use crate::files::{self, Digest};
use crate::project::Project;

/// In a tree: the paths that earlier overlays may have written.
const RECORD: &str = ".xtask/supplied";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Layout {
    #[serde(default)]
    copy: Vec<Placement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Placement {
    from: PathBuf,
    to: PathBuf,
}

/// Each of our files: its path in a Linux tree, and where it lies in the checkout.
pub fn placements(project: &Project) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let layout: Layout = files::read_toml(&project.root.join("kernel-glue/layout.toml"))?;
    let mut placed = BTreeMap::new();
    for Placement { from, to } in expand(project, layout.copy)? {
        ensure!(
            is_inside(&to),
            "kernel-glue/layout.toml: `{}` is not a path inside the tree",
            to.display()
        );
        let from = project.root.join(from);
        ensure!(
            from.is_dir(),
            "kernel-glue/layout.toml: `{}` is not a folder",
            project.relative(&from).display()
        );
        for file in files::walk(&from)? {
            let target = to.join(file.strip_prefix(&from)?);
            let earlier = placed.insert(target.clone(), file);
            ensure!(
                earlier.is_none(),
                "kernel-glue/layout.toml puts two files at {}",
                target.display()
            );
        }
    }
    Ok(placed)
}

/// Gives each layer its own copy of the entries with `{layer}`, if it has that folder and no other
/// entry names the target.
fn expand(project: &Project, entries: Vec<Placement>) -> Result<Vec<Placement>> {
    const LAYER: &str = "{layer}";
    let (patterns, mut plain): (Vec<_>, Vec<_>) =
        (entries.into_iter()).partition(|it| it.from.to_string_lossy().contains(LAYER));
    for layer in layers::all(project)? {
        let fill = |path: &Path| PathBuf::from(path.to_string_lossy().replace(LAYER, &layer));
        for pattern in &patterns {
            let (from, to) = (fill(&pattern.from), fill(&pattern.to));
            let is_replaced = to != pattern.to && plain.iter().any(|it| it.to == to);
            if project.root.join(&from).is_dir() && !is_replaced {
                plain.push(Placement { from, to });
            }
        }
    }
    Ok(plain)
}

pub fn is_inside(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_)))
}

#[derive(Clone)]
struct File {
    content: Vec<u8>,
    executable: bool,
}

impl File {
    fn read(path: &Path) -> Result<Option<Self>> {
        let Ok(metadata) = fs::metadata(path) else {
            return Ok(None);
        };
        Ok(Some(Self {
            content: files::read(path)?,
            executable: metadata.permissions().mode() & 0o100 != 0,
        }))
    }
}

/// By path in the tree; `None` for a file that must not be there.
#[derive(Default)]
pub struct Overlay(BTreeMap<PathBuf, Option<File>>);

impl Overlay {
    /// Makes `target` what `source` is now: that content, or absent.
    pub fn add(&mut self, target: PathBuf, source: &Path) -> Result<()> {
        self.0.insert(target, File::read(source)?);
        Ok(())
    }

    /// Empties `target`, if it is one of the files.
    pub fn blank(&mut self, target: &Path) {
        if let Some(Some(file)) = self.0.get_mut(target) {
            file.content.clear();
        }
    }

    pub fn supplies(&self, target: &Path) -> bool {
        self.0.contains_key(target)
    }

    /// A hash of the files whose path is `wanted`.
    pub fn hash(&self, wanted: impl Fn(&Path) -> bool) -> String {
        let mut digest = Digest::default();
        for (path, file) in self.0.iter().filter(|(path, _)| wanted(path)) {
            digest.add_path(path).add([file
                .as_ref()
                .map_or(0, |file| 1 + u8::from(file.executable))]);
            digest.add(file.as_ref().map_or(&[][..], |file| &file.content));
        }
        digest.finish()
    }

    /// Writes only the files that differ, so that make rebuilds no more than it
    /// must. What an earlier overlay supplied and this one does not goes back to
    /// how `pristine` has it.
    pub fn sync(&self, tree: &Path, pristine: Option<&Path>) -> Result<()> {
        let record = tree.join(RECORD);
        let earlier = fs::read_to_string(&record).unwrap_or_default();
        let paths: BTreeSet<&Path> = earlier
            .lines()
            .map(Path::new)
            .chain(self.0.keys().map(AsRef::as_ref))
            .collect();
        // Recorded first, in case this is interrupted.
        files::write(&record, lines(paths.iter().copied()))?;
        for path in paths {
            let wanted = match (self.0.get(path), pristine) {
                (Some(ours), _) => ours.clone(),
                (None, Some(pristine)) => File::read(&pristine.join(path))?,
                (None, None) => None,
            };
            put(&tree.join(path), wanted)?;
        }
        files::write(&record, lines(self.0.keys().map(AsRef::as_ref)))
    }
}

fn lines<'a>(paths: impl Iterator<Item = &'a Path>) -> String {
    paths.map(|path| format!("{}\n", path.display())).collect()
}

fn put(path: &Path, wanted: Option<File>) -> Result<()> {
    let Some(wanted) = wanted else {
        // Make would go on linking an object whose source is gone.
        if path.exists() && files::has_extension(path, &["c", "rs", "S"]) {
            files::remove(&path.with_extension("o"))?;
        }
        return files::remove(path);
    };
    let found = File::read(path)?;
    if found.is_some_and(|found| {
        found.content == wanted.content && found.executable == wanted.executable
    }) {
        return Ok(());
    }
    files::write_with_mode(
        path,
        &wanted.content,
        if wanted.executable { 0o755 } else { 0o644 },
    )
}
