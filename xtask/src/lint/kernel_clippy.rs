// SPDX-License-Identifier: GPL-2.0
//! Clippy on the Rust that Kbuild compiles.
//!
//! `make CLIPPY=1` would rebuild all Rust in the tree, and the next build would
//! do so again. So the commands that Kbuild saved are run again with clippy as
//! the compiler, writing elsewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{ensure, Result};
use regex_lite::Regex;
use walkdir::WalkDir;

use super::sources::module_sources;
use crate::diagnostics::Diagnostic;
use crate::kernel::layers::OUR_FOLDER;
use crate::kernel::tree::BuildTree;
use crate::kernel::{self, layout, Kernel};
use crate::profile::Profile;
use crate::project::Project;
use crate::{files, host, process};

/// With no layer and with all, as each has code that the other leaves out.
pub fn run(project: &Project) -> Result<()> {
    let profile = Profile::resolve(project, crate::test::EVERY_LAYER)?;
    let kernel = kernel::build(project, &profile)?;
    let mut modules = BTreeMap::new();
    for file in module_sources(project, &["rs"])? {
        let source = Kernel::module_folder(file.parent().unwrap_or(&file))?;
        kernel.build_module_in_tree(project, &source)?;
        modules.insert(kernel.module_copy(&source).join(files::name(&file)), file);
    }
    check(project, &kernel.lock_tree(project)?, modules)?;

    // The rest of that kernel is Linux's, and need not be compiled.
    let alone = kernel::make_in_tree(project, &Profile::resolve(project, "ironheap")?, OUR_FOLDER)?;
    let tree = BuildTree::lock(project, &kernel.toolchain, &alone)?;
    check(project, &tree, BTreeMap::new())
}

/// `modules` has, by full path of each built copy, the file in the checkout.
fn check(project: &Project, tree: &BuildTree, modules: BTreeMap<PathBuf, PathBuf>) -> Result<()> {
    let rust = &tree.toolchain.rust;
    let clippy = host::ensure(project, |survey| {
        survey.path("clippy", rust.find_sibling("clippy-driver"))
    })?;

    let mut folders = BTreeSet::from([tree.path.join(OUR_FOLDER)]);
    folders.extend(modules.keys().filter_map(|it| it.parent()).map(Into::into));
    let ours: BTreeMap<_, _> = (layout::placements(project)?.into_iter())
        .map(|(target, file)| (tree.path.join(target), file))
        .chain(modules)
        .filter_map(|(path, file)| Some((path.canonicalize().ok()?, file)))
        .collect();

    let mut saved = vec![tree.path.join("rust/.kernel.o.cmd")];
    saved.extend(folders.iter().flat_map(|folder| saved_commands(folder)));
    let scratch = tempfile::tempdir()?;
    let mut findings = String::new();
    let mut crates = 0;
    for file in saved {
        let Some(script) = with_clippy(&files::read_text(&file)?, &rust.rustc.to_string_lossy())
        else {
            continue;
        };
        // A tree keeps the object of a crate that has been renamed.
        let mut words = script.split_whitespace();
        if words.any(|word| word.ends_with("/lib.rs") && !tree.path.join(word).exists()) {
            continue;
        }
        crates += 1;
        let mut shell = tree.toolchain.command("sh", &tree.path);
        shell
            .args(["-c", &script])
            .env("CLIPPY", &clippy)
            .env("SCRATCH", scratch.path());
        shell
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CLIPPY_CONF_DIR", &tree.path);
        shell.envs(exported_paths(&file)?);
        let finished = process::capture(shell, "clippy")?;
        for diagnostic in Diagnostic::all_in(&finished.output) {
            let our_place = diagnostic.places().find_map(|place| {
                Some((
                    place,
                    ours.get(&tree.path.join(&place.file_name).canonicalize().ok()?)?,
                ))
            });
            if let Some((place, file)) = our_place {
                findings += &diagnostic
                    .rendered
                    .replace(&place.file_name, &project.relative(file).to_string_lossy());
            } else if diagnostic.level.starts_with("error") {
                findings += &diagnostic.rendered;
            }
        }
        let explained = finished.status.success() || !findings.is_empty();
        ensure!(
            explained,
            "clippy failed:\n{}",
            process::tail(&finished.output, 20)
        );
    }
    ensure!(
        crates > 1,
        "found none of our crates' commands in {}",
        tree.path.display()
    );
    ensure!(findings.is_empty(), findings);
    Ok(())
}

/// The `.NAME.o.cmd` files below `folder` whose object still exists.
fn saved_commands(folder: &Path) -> Vec<PathBuf> {
    let paths = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .map(|entry| entry.into_path());
    let has_object = |path: &PathBuf| {
        let name = files::name(path);
        let object = name
            .strip_prefix('.')
            .and_then(|name| name.strip_suffix(".cmd"));
        object.is_some_and(|object| object.ends_with(".o") && path.with_file_name(object).exists())
    };
    paths.filter(has_object).collect()
}

/// A saved command lacks the variables that its Makefile exports, which is how
/// a crate learns where its generated source is.
fn exported_paths(saved: &Path) -> Result<Vec<(String, PathBuf)>> {
    let makefile = fs::read_to_string(saved.with_file_name("Makefile")).unwrap_or_default();
    let export = Regex::new(r"export (\w+) := \$\(abspath \$\(obj\)/(\S+)\)")?;
    Ok(export
        .captures_iter(&makefile)
        .map(|parts| (parts[1].to_owned(), saved.with_file_name(&parts[2])))
        .collect())
}

/// The rustc command in a `.cmd` file, changed to check with `$CLIPPY` and write
/// to `$SCRATCH`; `None` if the file holds some other command.
fn with_clippy(saved: &str, rustc: &str) -> Option<String> {
    let commands = saved
        .lines()
        .next()?
        .split_once(":=")?
        .1
        .replace("$(pound)", "#")
        .replace("$$", "$");
    let command = commands
        .split(';')
        .find(|command| command.split_whitespace().any(|word| word == rustc))?;
    let mut words = command.split_whitespace();
    let mut arguments = Vec::new();
    while let Some(word) = words.next() {
        match word {
            "--out-dir" | "-o" => drop(words.next()),
            _ if word == rustc => arguments.push("\"$CLIPPY\""),
            _ if word.starts_with("--emit") || word.starts_with("--out-dir=") => {}
            _ => arguments.push(word),
        }
    }
    Some(arguments.join(" ") + " --emit=metadata --out-dir \"$SCRATCH\" --error-format=json")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crates_learn_where_their_glue_is() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../kernel-glue/compose/mm");
        let exported = exported_paths(&folder.join(".ironheap_linux.o.cmd")).unwrap();
        assert_eq!(exported, [("IRONHEAP_GLUE".into(), folder.join("glue"))]);
    }

    #[test]
    fn nothing_is_written_to_the_tree() {
        let saved = "savedcmd_a.o := A=1 /bin/rustc -O --out-dir mm/ --emit=obj=a.o a.rs ; objtool a.o\n\ndeps";
        let expected =
            r#"A=1 "$CLIPPY" -O a.rs --emit=metadata --out-dir "$SCRATCH" --error-format=json"#;
        assert_eq!(with_clippy(saved, "/bin/rustc").unwrap(), expected);
        assert_eq!(with_clippy("savedcmd_b.o := clang b.c", "/bin/rustc"), None);
    }
}
