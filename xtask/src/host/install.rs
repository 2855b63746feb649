// SPDX-License-Identifier: GPL-2.0
//! Surveys the host, and runs the commands that supply what is missing.

use std::fmt::Write;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{bail, ensure, Context, Result};

use super::{packages, Cure, Missing, Probe, Program};
use crate::process;
use crate::project::Project;

/// The findings of a look at the host: for each tool, what was found or what is wrong.
#[derive(Default)]
pub struct Survey {
    pub rows: Vec<(String, Probe<String>)>,
    /// What would supply the missing tools.
    commands: Vec<Command>,
}

impl Survey {
    pub fn record<T>(
        &mut self,
        tool: &str,
        probe: Probe<T>,
        describe: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        self.rows.push((
            tool.to_owned(),
            probe.as_ref().map(describe).map_err(Missing::clone),
        ));
        probe.ok()
    }

    pub fn path(&mut self, tool: &str, probe: Probe<PathBuf>) -> Option<PathBuf> {
        self.record(tool, probe, |path| path.display().to_string())
    }

    pub fn programs(&mut self, programs: &[Program]) {
        for program in programs {
            if self.rows.iter().all(|(tool, _)| tool != program.name) {
                self.path(program.name, program.find());
            }
        }
    }

    pub fn missing(&self) -> Vec<&Missing> {
        self.rows
            .iter()
            .filter_map(|(_, probe)| probe.as_ref().err())
            .collect()
    }

    /// Each problem, and the commands that would mend them.
    pub fn explain(&self) -> String {
        let mut text = String::from("the host is not ready:");
        for Missing { problem, cure } in self.missing() {
            let _ = match cure {
                Cure::Advice(advice) => write!(text, "\n  - {problem}; {advice}"),
                _ => write!(text, "\n  - {problem}"),
            };
        }
        if !self.commands.is_empty() {
            text.push_str("\nAdd --install, or run:");
            for command in &self.commands {
                let _ = write!(text, "\n  {}", process::display(command));
            }
        }
        text
    }

    fn cures(&self, project: &Project) -> Result<Vec<Command>> {
        let (mut packages, mut commands) = (Vec::new(), Vec::new());
        for missing in self.missing() {
            match &missing.cure {
                Cure::Packages(names) => packages.extend(names.iter().map(String::as_str)),
                Cure::Command(words) => {
                    let mut command = Command::new(&words[0]);
                    command.args(&words[1..]);
                    commands.push(command);
                }
                Cure::Advice(_) => {}
            }
        }
        packages.sort_unstable();
        packages.dedup();
        if !packages.is_empty() {
            commands.insert(0, packages::install_command(&project.cache, &packages)?);
        }
        Ok(commands)
    }
}

/// Surveys the host and, with `--install`, installs what is missing until
/// nothing more can be done. One tool can reveal the need for another.
pub fn resolve<T>(
    project: &Project,
    look: impl Fn(&mut Survey) -> Option<T>,
) -> Result<(Survey, Option<T>)> {
    let mut tried = Vec::new();
    loop {
        let mut survey = Survey::default();
        let found = look(&mut survey);
        survey.commands = survey.cures(project)?;
        let shown: Vec<_> = survey.commands.iter().map(process::display).collect();
        if !project.install || shown.is_empty() || tried.contains(&shown) {
            return Ok((survey, found));
        }
        for (mut command, shown) in survey.commands.into_iter().zip(&shown) {
            eprintln!("$ {shown}");
            let status = command
                .stdout(io::stderr())
                .status()
                .with_context(|| format!("cannot run `{shown}`"))?;
            ensure!(
                status.success(),
                "`{shown}` failed ({status}); mend what it reports and try again"
            );
        }
        tried.push(shown);
    }
}

/// As [`resolve`], but anything still missing is an error.
pub fn ensure<T>(project: &Project, look: impl Fn(&mut Survey) -> Option<T>) -> Result<T> {
    match resolve(project, look)? {
        (survey, Some(found)) if survey.missing().is_empty() => Ok(found),
        (survey, _) => bail!(survey.explain()),
    }
}
