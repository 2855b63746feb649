// SPDX-License-Identifier: GPL-2.0
//! Our patches to Linux's own files.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{ensure, Result};

use super::layers;
use super::overlay::{is_inside, Overlay};
use crate::project::Project;
use crate::{files, process};

/// Those of a kernel with `chosen` layers, in the order in which they apply.
pub fn list(project: &Project, chosen: &[String]) -> Result<Vec<PathBuf>> {
    let joining = (!chosen.is_empty()).then_some(layers::COMPOSE);
    let mut patches = Vec::new();
    for name in [layers::CORE]
        .into_iter()
        .chain(joining)
        .chain(chosen.iter().map(String::as_str))
    {
        let folder = layers::folder(project, name).join("patches");
        patches.extend(files::list_with_extension(&folder, "patch")?);
    }
    Ok(patches)
}

/// Patches scratch copies of the files concerned, and adds the results to `overlay`.
pub fn apply(
    project: &Project,
    chosen: &[String],
    pristine: &Path,
    overlay: &mut Overlay,
) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut touched = BTreeSet::new();
    for patch in list(project, chosen)? {
        let name = project.relative(&patch).display();
        let text = String::from_utf8_lossy(&files::read(&patch)?).into_owned();
        let paths = paths_in(&text);
        ensure!(
            !paths.is_empty(),
            "{name} changes no file; write it with `git format-patch`"
        );
        for path in paths {
            ensure!(
                is_inside(path),
                "{name} names {}, which is outside the tree",
                path.display()
            );
            ensure!(
                !overlay.supplies(path),
                "{name} changes {}, which is ours; edit that file",
                path.display()
            );
            let (original, copy) = (pristine.join(path), scratch.path().join(path));
            if touched.insert(path.to_owned()) && original.is_file() {
                files::copy(&original, &copy)?;
                fs::set_permissions(copy, original.metadata()?.permissions())?;
            }
        }
        apply_in(project, &patch, scratch.path())?;
    }
    touched
        .into_iter()
        .try_for_each(|path| overlay.add(path.clone(), &scratch.path().join(path)))
}

pub fn apply_in(project: &Project, patch: &Path, folder: &Path) -> Result<()> {
    let name = project.relative(patch).display();
    let mut command = Command::new("patch");
    command.args([
        "-p1",
        "--force",
        "--no-backup-if-mismatch",
        "--reject-file=-",
        "--input",
    ]);
    command.arg(patch).current_dir(folder);
    let finished = process::capture(command, "patching")?;
    ensure!(
            finished.status.success(),
            "{name} does not apply; rebase it on this source, or name an unmodified 6.12.y with --kernel-src:\n{}",
            finished.output.trim_end()
        );
    Ok(())
}

/// The files that a patch names, without their first component.
pub fn paths_in(patch: &str) -> BTreeSet<&Path> {
    let lines: Vec<_> = patch.lines().collect();
    let headers = lines
        .windows(2)
        .filter_map(|pair| Some([pair[0].strip_prefix("--- ")?, pair[1].strip_prefix("+++ ")?]));
    let names = headers
        .flatten()
        .filter_map(|header| header.split('\t').next())
        .filter(|name| *name != "/dev/null");
    let edited = names.filter_map(|name| Some(name.split_once('/')?.1));
    let renamed = lines.iter().filter_map(|line| {
        line.strip_prefix("rename from ")
            .or(line.strip_prefix("rename to "))
    });
    edited.chain(renamed).map(Path::new).collect()
}
