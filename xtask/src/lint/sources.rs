// SPDX-License-Identifier: GPL-2.0
//! The files that the checks look at.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files;
use crate::kernel::layout;
use crate::project::Project;

/// The files with one of `extensions` below `folders` of the checkout.
pub fn sources(project: &Project, folders: &[&str], extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for folder in folders {
        found.extend(files::walk(&project.root.join(folder))?);
    }
    found.retain(|file| files::has_extension(file, extensions));
    Ok(found)
}

/// The files with one of `extensions` that belong to our out-of-tree modules.
pub fn module_sources(project: &Project, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let placed: BTreeSet<_> = layout::placements(project)?.into_values().collect();
    let mut found = sources(project, &["samples", "tests"], extensions)?;
    found.retain(|file| !placed.contains(file) && file.parent().is_some_and(is_module_folder));
    Ok(found)
}

fn is_module_folder(folder: &Path) -> bool {
    ["Kbuild", "Makefile"]
        .iter()
        .any(|name| files::read_text(&folder.join(name)).is_ok_and(|text| text.contains("obj-m")))
}

/// The Rust that Kbuild compiles and cargo does not.
pub fn kbuild_only_rust(project: &Project) -> Result<BTreeSet<PathBuf>> {
    let is_cargos = |file: &Path| {
        let mut folders = project
            .relative(file)
            .ancestors()
            .filter(|it| it.ends_with("src"));
        folders.any(|it| project.root.join(it).with_file_name("Cargo.toml").exists())
    };
    let placed = layout::placements(project)?.into_values();
    let mut found: BTreeSet<_> = placed
        .filter(|it| files::has_extension(it, &["rs"]))
        .collect();
    found.extend(sources(project, &["samples", "tests"], &["rs"])?);
    found.retain(|file| !is_cargos(file));
    Ok(found)
}
