// SPDX-License-Identifier: GPL-2.0
//! Where our files go in a Linux tree, from `kernel-glue/layout.toml`.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{ensure, Result};
use serde::Deserialize;

use super::layers;
use crate::files;
use crate::project::Project;

const FILE: &str = "kernel-glue/layout.toml";
const LAYER: &str = "{layer}";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Layout {
    #[serde(default)]
    copy: Vec<Folder>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Folder {
    /// Relative to the checkout. A layer need not have each of its folders.
    pub from: PathBuf,
    pub to: PathBuf,
}

/// The entries, with one for each layer in place of each that has `{layer}`.
pub fn folders(project: &Project) -> Result<Vec<Folder>> {
    let layout: Layout = files::read_toml(&project.root.join(FILE))?;
    for Folder { to, .. } in &layout.copy {
        let shown = to.display();
        ensure!(
            is_inside(to),
            "{FILE}: `{shown}` is not a path inside the tree"
        );
    }
    let (patterns, mut folders): (Vec<_>, Vec<_>) =
        (layout.copy.into_iter()).partition(|it| it.from.to_string_lossy().contains(LAYER));
    for Folder { from, .. } in &folders {
        let shown = from.display();
        ensure!(
            project.root.join(from).is_dir(),
            "{FILE}: `{shown}` is not a folder"
        );
    }
    for layer in layers::all(project)? {
        let fill = |path: &Path| PathBuf::from(path.to_string_lossy().replace(LAYER, &layer));
        for pattern in &patterns {
            let (from, to) = (fill(&pattern.from), fill(&pattern.to));
            let is_overridden = to != pattern.to && folders.iter().any(|it| it.to == to);
            if !is_overridden {
                folders.push(Folder { from, to });
            }
        }
    }
    Ok(folders)
}

/// Each of our files: its path in a Linux tree, and where it lies in the checkout.
pub fn placements(project: &Project) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let mut placed = BTreeMap::new();
    for Folder { from, to } in folders(project)? {
        let from = project.root.join(from);
        for file in files::walk(&from)? {
            let target = to.join(file.strip_prefix(&from)?);
            let earlier = placed.insert(target.clone(), file);
            ensure!(
                earlier.is_none(),
                "{FILE} puts two files at {}",
                target.display()
            );
        }
    }
    Ok(placed)
}

pub fn is_inside(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_)))
}

/// Resolves `.` and `..` in a path such as `mm/ironheap/ksmap/../core/glue.h`.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}
