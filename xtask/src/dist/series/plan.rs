// SPDX-License-Identifier: GPL-2.0
//! The commits of the series.
//!
//! Each part of `kernel-glue` gives commits that add its files, then its patches, and last a commit
//! that adds its Kconfig file. No commit can turn on code that is not whole, so each one builds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{ensure, Context, Result};
use serde::Deserialize;
use toml::Spanned;

use super::message::Message;
use crate::files;
use crate::kernel::includes::included_by;
use crate::kernel::layers::{self, COMPOSE, CORE};
use crate::kernel::layout;
use crate::kernel::overlay::File;
use crate::kernel::patches::{self, Patch};
use crate::project::Project;

/// A part's `series.toml`. The core's explains the keys.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    #[serde(default)]
    files: Vec<Step>,
    option: Option<OptionStep>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    message: Spanned<String>,
    #[serde(default)]
    paths: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OptionStep {
    message: Spanned<String>,
}

pub enum Commit {
    Files(FilesCommit),
    Patch(Patch),
}

/// A commit of our own files.
pub struct FilesCommit {
    pub part: String,
    pub message: Message,
    /// Where the message is in the part's `series.toml`.
    pub span: Range<usize>,
    /// The files that first appear in it.
    pub added: BTreeSet<PathBuf>,
    /// Those, and the earlier files that gain a line for one of them.
    pub written: BTreeMap<PathBuf, File>,
}

/// Relative to the checkout.
pub fn description_of(part: &str) -> PathBuf {
    Path::new("kernel-glue").join(part).join("series.toml")
}

pub fn commits(project: &Project) -> Result<Vec<Commit>> {
    let layers = layers::all(project)?;
    let patches = patches::read(project, &layers)?;
    let (mut tree, mut owners) = (Tree::default(), BTreeMap::new());
    for (target, path) in layout::placements(project)? {
        // The allocator does not build without the files that join the layers to it.
        let owner = layers::owner(project.relative(&path), &layers);
        owners.insert(target.clone(), if owner == COMPOSE { CORE } else { owner });
        tree.whole
            .extend(File::read(&path)?.map(|file| (target, file)));
    }

    let mut commits = Vec::new();
    for part in layers::parts(&layers) {
        let name = description_of(part);
        let Description {
            files: steps,
            option,
        } = match project.root.join(&name) {
            file if file.exists() => files::parse_toml(&files::read_text(&file)?, &name)?,
            _ => Description::default(),
        };
        let lacks = |table: &str, what: &Path| {
            let (name, what) = (name.display(), what.display());
            format!(
                "{name} has no {table} with a commit message for {what}; a layer's file shows how"
            )
        };
        let patches = Vec::from_iter(patches.iter().filter(|it| it.part == part));
        let kconfig = layers::kconfig_of(part);
        let mut due = vec![Vec::new(); steps.len()];
        for (path, _) in owners.iter().filter(|it| *it.1 == part && *it.0 != kconfig) {
            let index = step_of(path, &steps).with_context(|| lacks("[[files]]", path))?;
            due[index].push(path.clone());
        }
        for header in patches.iter().flat_map(|patch| headers_added_by(patch)) {
            if tree.is_absent(&header) {
                let last = due
                    .last_mut()
                    .with_context(|| lacks("[[files]]", &header))?;
                last.push(header);
            }
        }
        for (step, paths) in steps.iter().zip(due) {
            commits.extend(tree.add(part, &step.message, paths)?);
        }
        commits.extend(patches.into_iter().cloned().map(Commit::Patch));
        if tree.is_absent(&kconfig) {
            let option = option.with_context(|| lacks("[option]", &kconfig))?;
            commits.extend(tree.add(part, &option.message, vec![kconfig])?);
        }
    }
    Ok(commits)
}

/// The step that names the longest start of `path`, or else the one that names none.
fn step_of(path: &Path, steps: &[Step]) -> Option<usize> {
    let lengths = steps.iter().enumerate().filter_map(|(index, step)| {
        let fitting = (step.paths.iter()).filter(|it| path.to_string_lossy().starts_with(*it));
        let length = fitting.map(String::len).max();
        Some((length.or(step.paths.is_empty().then_some(0))?, index))
    });
    lengths.max().map(|(_, index)| index)
}

fn headers_added_by(patch: &Patch) -> Vec<PathBuf> {
    let text = String::from_utf8_lossy(&patch.content);
    let added = text.lines().filter_map(|line| line.strip_prefix('+'));
    added
        .filter_map(|line| included_by(Path::new(""), line))
        .collect()
}

/// Our files, by their paths in a Linux tree.
#[derive(Default)]
struct Tree {
    /// As the last commit has them.
    whole: BTreeMap<PathBuf, File>,
    /// As the commits so far have them.
    present: BTreeMap<PathBuf, File>,
}

impl Tree {
    fn is_absent(&self, path: &Path) -> bool {
        self.whole.contains_key(path) && !self.present.contains_key(path)
    }

    /// The commit that adds `paths` and the public headers that they include, if any is new.
    fn add(
        &mut self,
        part: &str,
        text: &Spanned<String>,
        mut paths: Vec<PathBuf>,
    ) -> Result<Option<Commit>> {
        let mut added = BTreeSet::new();
        while let Some(path) = paths.pop() {
            if self.is_absent(&path) {
                let file = self.whole[&path].clone();
                let code = String::from_utf8_lossy(&file.content).into_owned();
                let included = code.lines().filter_map(|line| included_by(&path, line));
                paths.extend(included.filter(|it| it.starts_with("include")));
                self.present.insert(path.clone(), file);
                added.insert(path);
            }
        }
        let mut written = BTreeMap::new();
        for (path, present) in &self.present {
            let file = self.without_absent(path);
            if added.contains(path) || file != *present {
                written.insert(path.clone(), file);
            }
        }
        self.present.extend(written.clone());
        let message = Message::new(None, text.get_ref());
        ensure!(
            !message.text.is_empty(),
            "{} has an empty message",
            description_of(part).display()
        );
        let (part, span) = (part.to_owned(), text.span());
        Ok((!added.is_empty()).then_some(Commit::Files(FilesCommit {
            part,
            message,
            span,
            added,
            written,
        })))
    }

    /// Kconfig, `make clean` and rustfmt fail on a line that names a file of a later commit, under
    /// whatever condition it stands.
    fn without_absent(&self, path: &Path) -> File {
        let (mut file, name) = (self.whole[path].clone(), files::name(path));
        let Ok(text) = str::from_utf8(&file.content) else {
            return file;
        };
        let is_rust = files::has_extension(path, &["rs"]);
        let mut lines: Vec<&str> = Vec::new();
        for line in text.split_inclusive('\n') {
            let needed = match Vec::from_iter(line.split_whitespace())[..] {
                ["source", file] if name.starts_with("Kconfig") => {
                    vec![file.trim_matches('"').into()]
                }
                [_, "+=", folder] if name == "Makefile" && folder.ends_with('/') => {
                    vec![path.with_file_name(folder).join("Makefile")]
                }
                [.., "mod", module] if is_rust && module.ends_with(';') => {
                    files_of_module(path, module.trim_end_matches(';'))
                }
                _ => Vec::new(),
            };
            if !needed.iter().any(|it| self.is_absent(it)) {
                lines.push(line);
            } else if is_rust {
                while lines
                    .pop_if(|it| it.starts_with("#[") || it.starts_with("///"))
                    .is_some()
                {}
            }
        }
        let shorter = lines.concat();
        if shorter.len() < text.len() {
            file.content = format!("{}\n", shorter.trim_end()).into_bytes();
        }
        file
    }
}

/// Where `mod name;` in the file `parent` may lead.
fn files_of_module(parent: &Path, name: &str) -> Vec<PathBuf> {
    let folder = match &*files::stem(parent) {
        "lib" | "mod" => parent.with_file_name(name),
        _ => parent.with_extension("").join(name),
    };
    vec![folder.with_extension("rs"), folder.join("mod.rs")]
}
