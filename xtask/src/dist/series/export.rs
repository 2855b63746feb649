// SPDX-License-Identifier: GPL-2.0
//! Writes the series. Git does, so that it has the lines that `git am --3way` needs.

use std::path::{Path, PathBuf};

use anyhow::{ensure, Result};

use super::message::{part_in, project_author, Message};
use super::plan::{self, Commit};
use super::repository::Repository;
use crate::files;
use crate::kernel::layers;
use crate::kernel::patches::{self, Fuzz, Patch};
use crate::project::Project;

/// Puts the series for the source `pristine` in `folder`, and returns its files.
pub fn write(project: &Project, pristine: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let patches = patches::read(project, &layers::all(project)?)?;
    let targets: Vec<_> = patches.iter().map(Patch::targets).collect::<Result<_>>()?;
    let repository = Repository::of(pristine, targets.iter().flatten())?;
    for commit in plan::commits(project)? {
        match commit {
            Commit::Files(commit) => {
                for (path, file) in &commit.written {
                    file.write(&repository.path().join(path))?;
                }
                repository.commit(&commit.message, &commit.part)?;
            }
            Commit::Patch(patch) => {
                let (message, _) = Message::split(&patch.content);
                ensure!(
                    !message.text.is_empty(),
                    "{} has no message; begin it with `Subject: [PATCH] ...`",
                    patch.path.display()
                );
                patch.apply_in(repository.path(), Fuzz::Allowed)?;
                repository.commit(&message, &patch.part)?;
            }
        }
    }
    let partial = tempfile::tempdir()?;
    repository.format_patches(partial.path())?;
    // An earlier series may have been longer. Whatever else lies there is the user's.
    for old in files::list_with_extension(folder, "patch")? {
        if files::read_text(&old).is_ok_and(|text| is_exported(&text)) {
            files::remove(&old)?;
        }
    }
    let mut written = Vec::new();
    for patch in files::list(partial.path())? {
        let copy = folder.join(files::name(&patch));
        files::copy(&patch, &copy)?;
        written.push(copy);
    }
    Ok(written)
}

fn is_exported(mail: &str) -> bool {
    let is_by_project = mail.lines().nth(1) == Some(&format!("From: {}", project_author()));
    mail.starts_with(&format!("From {:040} ", 0))
        && (is_by_project || mail.lines().any(|line| part_in(line).is_some()))
}
