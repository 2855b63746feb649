// SPDX-License-Identifier: GPL-2.0
//! Our patches to Linux's own files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{ensure, Context, Result};
use tempfile::TempDir;

use super::layers;
use super::layout::is_inside;
use super::overlay::{File, Overlay};
use crate::project::Project;
use crate::{files, process};

/// Whether a hunk may apply although the lines around it differ.
#[derive(Clone, Copy, PartialEq)]
pub enum Fuzz {
    Allowed,
    Refused,
}

#[derive(Clone)]
pub struct Patch {
    /// The folder of `kernel-glue` that it lies in.
    pub part: String,
    /// Relative to the checkout.
    pub path: PathBuf,
    pub content: Vec<u8>,
}

impl Patch {
    /// Applies it to the files in `folder`.
    pub fn apply_in(&self, folder: &Path, fuzz: Fuzz) -> Result<()> {
        let input = tempfile::NamedTempFile::new()?;
        std::fs::write(&input, &self.content)?;
        let mut command = Command::new("patch");
        command.args([
            "-p1",
            "--force",
            "--no-backup-if-mismatch",
            "--reject-file=-",
        ]);
        command.args((fuzz == Fuzz::Refused).then_some("--fuzz=0"));
        command.arg("--input").arg(input.path()).current_dir(folder);
        let finished = process::capture(command, "patching")?;
        ensure!(
            finished.status.success(),
            "{} does not apply; rebase it on this source, or name an unmodified 6.12.y with --kernel-src:\n{}",
            self.path.display(),
            finished.output.trim_end()
        );
        Ok(())
    }

    /// The files of the tree that it changes.
    pub fn targets(&self) -> Result<BTreeSet<PathBuf>> {
        targets_of(&self.path, &self.content)
    }
}

/// Those of a kernel with these layers, in the order in which they apply.
pub fn read(project: &Project, layers: &[String]) -> Result<Vec<Patch>> {
    let mut patches = Vec::new();
    for part in layers::parts(layers) {
        let folder = layers::folder(project, part).join("patches");
        for file in files::list_with_extension(&folder, "patch")? {
            patches.push(Patch {
                part: part.to_owned(),
                path: project.relative(&file).to_owned(),
                content: files::read(&file)?,
            });
        }
    }
    Ok(patches)
}

/// Patches scratch copies of the files concerned, and adds the results to `overlay`.
pub fn apply(patches: &[Patch], pristine: &Path, overlay: &mut Overlay) -> Result<()> {
    let mut targets = BTreeSet::new();
    for patch in patches {
        for path in patch.targets()? {
            ensure!(
                !overlay.supplies(&path),
                "{} changes {}, which is ours; edit that file",
                patch.path.display(),
                path.display()
            );
            targets.insert(path);
        }
    }
    let scratch = scratch_copy(pristine, &targets)?;
    for patch in patches {
        patch.apply_in(scratch.path(), Fuzz::Allowed)?;
    }
    (targets.into_iter()).try_for_each(|path| overlay.add(path.clone(), &scratch.path().join(path)))
}

/// Fails unless `patches` apply with no layer, each layer alone, all but one, and all.
pub fn check_combinations(
    patches: &[Patch],
    layers: &[String],
    pristine: &Path,
    fuzz: Fuzz,
) -> Result<()> {
    let mut combinations = vec![Vec::new()];
    combinations.extend(layers.iter().map(|layer| vec![layer.clone()]));
    let without = |one| layers.iter().filter(|it| *it != one).cloned().collect();
    combinations.extend(layers.iter().map(without));
    combinations.push(layers.to_vec());
    for chosen in combinations {
        let parts = layers::parts(&chosen);
        let applied = || patches.iter().filter(|it| parts.contains(&&*it.part));
        let targets: Vec<_> = applied().map(Patch::targets).collect::<Result<_>>()?;
        let scratch = scratch_copy(pristine, targets.iter().flatten())?;
        applied()
            .try_for_each(|patch| patch.apply_in(scratch.path(), fuzz))
            .with_context(|| format!("in a kernel with the patches of {}", parts.join(", ")))?;
    }
    Ok(())
}

/// A folder with those of `paths` that `pristine` has.
pub fn scratch_copy<'a>(
    pristine: &Path,
    paths: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<TempDir> {
    let scratch = tempfile::tempdir()?;
    for path in paths.into_iter().filter(|it| pristine.join(it).is_file()) {
        if let Some(file) = File::read(&pristine.join(path))? {
            file.write(&scratch.path().join(path))?;
        }
    }
    Ok(scratch)
}

/// The files of the tree that `content`, the patch in the file `name`, changes.
pub fn targets_of(name: &Path, content: &[u8]) -> Result<BTreeSet<PathBuf>> {
    let (name, text) = (name.display(), String::from_utf8_lossy(content));
    let paths = paths_in(&text);
    ensure!(
        !paths.is_empty(),
        "{name} changes no file; write it with `git format-patch`"
    );
    for path in &paths {
        ensure!(
            is_inside(path),
            "{name} names {}, which is outside the tree",
            path.display()
        );
    }
    Ok(paths.into_iter().map(Path::to_owned).collect())
}

/// The files that a patch names, without their first component.
fn paths_in(patch: &str) -> BTreeSet<&Path> {
    let lines: Vec<_> = patch.lines().collect();
    let headers = lines
        .windows(2)
        .filter_map(|pair| Some([pair[0].strip_prefix("--- ")?, pair[1].strip_prefix("+++ ")?]));
    let names = headers
        .flatten()
        .filter_map(|header| header.split('\t').next())
        .filter(|name| *name != "/dev/null");
    let edited = names.filter_map(|name| Some(name.split_once('/')?.1));
    // A rename, a change of mode or an empty file has only this line.
    let in_git_headers = lines.iter().filter_map(|line| {
        let (old, new) = line.strip_prefix("diff --git a/")?.split_once(" b/")?;
        Some([old, new])
    });
    edited
        .chain(in_git_headers.flatten())
        .map(Path::new)
        .collect()
}
