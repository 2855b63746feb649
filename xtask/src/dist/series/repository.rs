// SPDX-License-Identifier: GPL-2.0
//! A scratch git repository that has only the files of Linux that a series touches.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{ensure, Result};
use tempfile::TempDir;

use super::mails::Mail;
use super::message::{project_author, Message};
use crate::dist::identity::AUTHOR;
use crate::kernel::patches;
use crate::{files, host, process};

const BASE: &str = "base";

pub struct Repository(TempDir);

impl Repository {
    /// With one commit, of those of `paths` that `pristine` has.
    pub fn of<'a>(pristine: &Path, paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let repository = Self(patches::scratch_copy(pristine, paths)?);
        repository.run(&["init"])?;
        repository.run(&["add", "--all", "--force"])?;
        repository.run(&["commit", "--allow-empty", "--message=Linux"])?;
        repository.run(&["tag", BASE])?;
        Ok(repository)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Commits all that has changed.
    pub fn commit(&self, message: &Message, part: &str) -> Result<()> {
        let author = message.author.clone().unwrap_or_else(project_author);
        let text = message.with_trailer(part);
        self.run(&["add", "--all", "--force"])?;
        self.run(&["commit", "--author", &author, "--message", &text])
            .map(drop)
    }

    /// Writes a file to `folder` for each commit after the first.
    pub fn format_patches(&self, folder: &Path) -> Result<()> {
        let mut git = self.git(&["format-patch", "--zero-commit", "--no-signature", BASE]);
        git.arg("--output-directory").arg(folder);
        process::succeed(git, "writing the series")
    }

    /// Makes one commit of `mail`.
    pub fn apply(&self, mail: &Mail) -> Result<()> {
        let (input, name) = (self.path().join(".git/mail"), &mail.name);
        files::write(&input, &mail.content)?;
        let before = self.run(&["rev-parse", "HEAD"])?;
        let mut am = self.git(&[
            "am",
            "--quiet",
            "--keep-cr",
            "--keep-non-patch",
            "--whitespace=nowarn",
        ]);
        am.arg(input);
        let finished = process::capture(am, "applying the series")?;
        // The rest is advice on how to go on in this repository.
        let complaints = finished.output.lines().take_while(|line| {
            !["Patch failed at", "hint:", "When you have"]
                .iter()
                .any(|it| line.starts_with(it))
        });
        ensure!(
            finished.status.success(),
            "{name} fails:\n{}",
            Vec::from_iter(complaints).join("\n")
        );
        ensure!(
            self.run(&["rev-parse", "HEAD^"])? == before,
            "{name} holds several patches; write one file for each, with `git format-patch -o DIR`"
        );
        Ok(())
    }

    /// A `--format` of the last commit.
    pub fn show(&self, format: &str) -> Result<String> {
        self.run(&["log", "-1", &format!("--format={format}")])
    }

    /// The files that the last commit adds, changes or removes.
    pub fn changed_paths(&self) -> Result<Vec<PathBuf>> {
        let names = self.run(&["diff", "--no-renames", "--name-only", "-z", "HEAD^", "HEAD"])?;
        Ok(names.split_terminator('\0').map(PathBuf::from).collect())
    }

    /// What the last commit does to `paths`, as a patch file of ours has it after the message.
    pub fn diff(&self, paths: &[PathBuf]) -> Result<Vec<u8>> {
        let mut git = self.git(&["diff", "--no-renames", "--binary", "--stat=72", "--patch"]);
        git.args(["--output=.git/diff", "HEAD^", "HEAD", "--"]);
        process::stdout(git.args(paths))?;
        let diff = files::read(&self.path().join(".git/diff"))?;
        // Those lines change with each release of Linux.
        let lines = diff.split_inclusive(|&byte| byte == b'\n');
        let lines = lines.filter(|line| !line.starts_with(b"index "));
        Ok(b"---\n".iter().chain(lines.flatten()).copied().collect())
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        process::stdout(&mut self.git(arguments))
    }

    /// Without the user's settings, hooks and repository.
    fn git(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new(host::which("git").unwrap_or("git".into()));
        git.current_dir(self.path()).env_clear();
        git.args(["--literal-pathspecs", "-c", "maintenance.auto=false"])
            .args(arguments);
        git.env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), AUTHOR.0);
            git.env(format!("GIT_{role}_EMAIL"), AUTHOR.1);
        }
        git
    }
}
