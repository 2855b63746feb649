// SPDX-License-Identifier: GPL-2.0
//! The patch series. Git writes it, in a repository that has only the files concerned.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{ensure, Context, Result};
use tempfile::TempDir;

use super::plan::{self, Commit};
use super::AUTHOR;
use crate::host::toolchain::Toolchain;
use crate::kernel::layers;
use crate::kernel::patches;
use crate::kernel::source::Source;
use crate::project::Project;
use crate::{files, host, process};

const BASE: &str = "base";

/// Writes it to `out/series`, and tries it on each of `others`.
pub fn make(project: &Project, out: &Path, others: &[PathBuf]) -> Result<PathBuf> {
    let commits = plan::commits(project)?;
    let toolchain = host::ensure(project, |survey| Toolchain::survey(project, survey))?;
    let source = Source::prepare(project, &toolchain)?;
    let repository = Repository::of(project, &source)?;
    for commit in commits {
        repository.commit(project, commit)?;
    }
    let (series, partial) = (out.join("series"), tempfile::tempdir_in(out)?);
    let mut format = repository.git(&["format-patch", "--zero-commit", "--no-signature", BASE]);
    format.arg("--output-directory").arg(partial.path());
    process::succeed(format, "writing the series")?;
    // An earlier series may have been longer. Whatever else lies there is the user's.
    for old in files::list_with_extension(&series, "patch")? {
        if files::read_text(&old).is_ok_and(|text| is_ours(&text)) {
            files::remove(&old)?;
        }
    }
    let mut written = Vec::new();
    for patch in files::list(partial.path())? {
        written.push(series.join(files::name(&patch)));
        files::copy(&patch, &series.join(files::name(&patch)))?;
    }

    for other in others {
        let name = other.display();
        let other = (other.canonicalize()).with_context(|| format!("cannot open {name}"))?;
        let repository = Repository::of(project, &Source::at(project, &toolchain, &other)?)?;
        let mut am = repository.git(&["am", "--quiet"]);
        am.args(&written);
        let finished = process::capture(am, "applying the series")?;
        let complaints = finished
            .output
            .lines()
            .filter(|line| line.starts_with("error:") || line.starts_with("Patch failed"));
        ensure!(
            finished.status.success(),
            "the series does not apply to {name}:\n{}",
            complaints.collect::<Vec<_>>().join("\n")
        );
        eprintln!("All {} patches apply to {name}", written.len());
    }
    Ok(series)
}

fn is_ours(patch: &str) -> bool {
    patch.lines().nth(1) == Some(&format!("From: {} <{}>", AUTHOR.0, AUTHOR.1))
}

struct Repository(TempDir);

impl Repository {
    /// With one commit, of the files of `source` that we patch.
    fn of(project: &Project, source: &Source) -> Result<Self> {
        let repository = Self(tempfile::tempdir()?);
        let mut paths = BTreeSet::new();
        for patch in patches::list(project, &layers::all(project)?)? {
            let text = files::read_text(&patch)?;
            paths.extend(patches::paths_in(&text).into_iter().map(Path::to_owned));
        }
        for path in paths {
            let (original, copy) = (source.path.join(&path), repository.0.path().join(&path));
            if original.is_file() {
                files::copy(&original, &copy)?;
                fs::set_permissions(copy, original.metadata()?.permissions())?;
            }
        }
        process::stdout(&mut repository.git(&["init"]))?;
        repository.record("Linux")?;
        process::stdout(&mut repository.git(&["tag", BASE]))?;
        Ok(repository)
    }

    fn commit(&self, project: &Project, commit: Commit) -> Result<()> {
        match commit {
            Commit::Files { message, contents } => {
                for (path, content) in contents {
                    files::write(&self.0.path().join(path), content)?;
                }
                self.record(&message)
            }
            Commit::Patch(patch) => {
                patches::apply_in(project, &patch, self.0.path())?;
                self.record(&message_of(&files::read_text(&patch)?))
            }
        }
    }

    fn record(&self, message: &str) -> Result<()> {
        process::stdout(&mut self.git(&["add", "--all", "--force"]))?;
        process::stdout(&mut self.git(&["commit", "--message", message])).map(drop)
    }

    /// Without the user's settings, hooks and repository.
    fn git(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new(host::which("git").unwrap_or("git".into()));
        git.current_dir(self.0.path()).args(arguments).env_clear();
        git.env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), AUTHOR.0);
            git.env(format!("GIT_{role}_EMAIL"), AUTHOR.1);
        }
        git
    }
}

fn message_of(patch: &str) -> String {
    let lines = patch
        .lines()
        .skip_while(|line| !line.starts_with("Subject:"));
    let lines: Vec<_> = lines.take_while(|line| !line.starts_with("---")).collect();
    let text = lines.join("\n");
    let text = text.trim_start_matches("Subject:").trim_start();
    text.trim_start_matches("[PATCH]").trim().to_owned()
}
