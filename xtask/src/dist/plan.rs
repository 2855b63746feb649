// SPDX-License-Identifier: GPL-2.0
//! The commits of the series, from `kernel-glue/series.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{ensure, Result};
use serde::Deserialize;

use crate::files;
use crate::kernel::layers;
use crate::kernel::{overlay, patches};
use crate::project::Project;

const FILE: &str = "kernel-glue/series.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Series {
    step: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, untagged)]
enum Step {
    Files { message: String, files: Vec<String> },
    Patches { patches: String },
}

pub enum Commit {
    /// By their paths in the tree, the files that it writes.
    Files {
        message: String,
        contents: BTreeMap<PathBuf, Vec<u8>>,
    },
    Patch(PathBuf),
}

pub fn commits(project: &Project) -> Result<Vec<Commit>> {
    let Series { step: steps } = files::read_toml(&project.root.join(FILE))?;
    let placed = overlay::placements(project)?;
    let mut patches = patches::list(project, &layers::all(project)?)?;
    let folder = project.root.join("kernel-glue/patches");
    let (mut commits, mut absent) = (Vec::new(), placed.keys().collect::<BTreeSet<_>>());
    let mut written = BTreeMap::new();
    for (index, step) in steps.iter().enumerate() {
        match step {
            Step::Patches { patches: start } => {
                let start = folder.join(start);
                let is_due = |patch: &mut PathBuf| begins(patch, &start.to_string_lossy());
                commits.extend(patches.extract_if(.., is_due).map(Commit::Patch));
            }
            Step::Files { message, .. } => {
                absent.retain(|path| step_of(path, &steps) != Some(index));
                let mut contents = BTreeMap::new();
                for (path, file) in placed.iter().filter(|it| !absent.contains(it.0)) {
                    let content = without_absent(path, files::read(file)?, &absent);
                    if written.insert(path, content.clone()).as_ref() != Some(&content) {
                        contents.insert(path.clone(), content);
                    }
                }
                let message = message.clone();
                commits.push(Commit::Files { message, contents });
            }
        }
    }
    let forgotten: Vec<_> = absent.into_iter().chain(&patches).collect();
    ensure!(forgotten.is_empty(), "no step of {FILE} has {forgotten:?}");
    Ok(commits)
}

fn begins(path: &Path, start: &str) -> bool {
    path.to_string_lossy().starts_with(start)
}

/// The step that names the longest start of `path`.
fn step_of(path: &Path, steps: &[Step]) -> Option<usize> {
    let lengths = steps.iter().enumerate().filter_map(|(index, step)| {
        let Step::Files { files, .. } = step else {
            return None;
        };
        let fitting = files.iter().filter(|start| begins(path, start));
        Some((fitting.map(String::len).max()?, index))
    });
    lengths.max().map(|(_, index)| index)
}

/// Kconfig and `make clean` fail on a line that names a file or folder of a later commit.
fn without_absent(path: &Path, content: Vec<u8>, absent: &BTreeSet<&PathBuf>) -> Vec<u8> {
    let name = files::name(path);
    if name != "Makefile" && !name.starts_with("Kconfig") {
        return content;
    }
    let is_early = |line: &str| {
        let needed = match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["source", file] => PathBuf::from(file.trim_matches('"')),
            [_, "+=", folder] if folder.ends_with('/') => {
                path.with_file_name(folder).join("Makefile")
            }
            _ => return false,
        };
        absent.contains(&needed)
    };
    let text = String::from_utf8_lossy(&content);
    let kept: String = text
        .split_inclusive('\n')
        .filter(|line| !is_early(line))
        .collect();
    format!("{}\n", kept.trim_end()).into_bytes()
}
