// SPDX-License-Identifier: GPL-2.0
//! The patch series: written from our files and patches, and turned back into them.

mod export;
mod import;
mod mails;
mod message;
mod plan;
mod repository;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{ensure, Context, Result};

use crate::host::toolchain::Toolchain;
use crate::host::{self, Program};
use crate::kernel::source::Source;
use crate::project::Project;
use crate::{files, process};
use import::Changes;
use repository::Repository;

pub const GIT: Program = Program::packaged_as_itself("git");

/// Writes it to `out/series`, and tries it on each of `others`.
pub fn make(project: &Project, out: &Path, others: &[PathBuf]) -> Result<PathBuf> {
    let toolchain = host::ensure(project, |survey| Toolchain::survey(project, survey))?;
    let source = Source::prepare(project, &toolchain)?;
    let series = out.join("series");
    let written = export::write(project, &source.path, &series)?;
    let mails = mails::read(&written)?;
    for other in others {
        let name = other.display();
        let other = (other.canonicalize()).with_context(|| format!("cannot open {name}"))?;
        let other = Source::at(project, &toolchain, &other)?;
        let repository = Repository::of(&other.path, mails.iter().flat_map(|it| &it.targets))?;
        (mails.iter().try_for_each(|mail| repository.apply(mail)))
            .with_context(|| format!("the series does not apply to {name}"))?;
        eprintln!("All {} patches apply to {name}", mails.len());
    }
    Ok(series)
}

/// Makes the checkout's patches and files those of the series in `folder`.
pub fn import(project: &Project, folder: &Path, is_dry_run: bool) -> Result<()> {
    ensure!(
        !project.is_carried(),
        "--import changes a checkout of Ironheap; run it there, as `cargo xtask dist series --import`"
    );
    let mails = mails::in_folder(folder)?;
    host::require(project, &[GIT])?;
    let changes = import::changes(project, &Source::find(project)?.path, &mails)?;
    if changes.is_empty() {
        eprintln!("The checkout already matches the series");
        return Ok(());
    }
    let listing = describe(project, &changes);
    if !is_dry_run {
        refuse_uncommitted(project, &changes)?;
        for (path, file) in &changes {
            match file {
                Some(file) => file.write(&project.root.join(path))?,
                None => files::remove(&project.root.join(path))?,
            }
        }
    }
    print!("{listing}");
    Ok(())
}

/// Fails unless the series can be written, and importing it would change nothing.
pub fn check_round_trip(project: &Project) -> Result<()> {
    host::require(project, &[GIT])?;
    let (source, scratch) = (Source::find(project)?, tempfile::tempdir()?);
    export::write(project, &source.path, scratch.path())?;
    let changes = import::changes(project, &source.path, &mails::in_folder(scratch.path())?)?;
    ensure!(
        changes.is_empty(),
        "the series does not give back the files that it was written from:\n{}",
        describe(project, &changes)
    );
    Ok(())
}

fn describe(project: &Project, changes: &Changes) -> String {
    let lines = changes.iter().map(|(path, file)| {
        let verb = match file {
            None => "remove",
            Some(_) if project.root.join(path).exists() => "change",
            Some(_) => "add",
        };
        format!("{verb} {}\n", path.display())
    });
    lines.collect()
}

/// A series that is older than the checkout undoes its later edits, so git must have those.
fn refuse_uncommitted(project: &Project, changes: &Changes) -> Result<()> {
    if !project.root.join(".git").exists() {
        return Ok(());
    }
    let mut git = Command::new("git");
    git.args([
        "--literal-pathspecs",
        "status",
        "--porcelain",
        "--untracked-files=all",
        "--",
    ]);
    let edited = process::stdout(git.args(changes.keys()).current_dir(&project.root))?;
    ensure!(
        edited.is_empty(),
        "the import would overwrite changes that are not committed; commit or stash them:\n{edited}"
    );
    Ok(())
}
