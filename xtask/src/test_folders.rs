// SPDX-License-Identifier: GPL-2.0
//! The folders of `tests`. Each part (`core`, a layer or `system`) has one for each kind of test.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files;

/// The folder that has the scorecard's Kbuild file and `run.sh`, from the top of the checkout.
pub const SCORECARD: &str = "tests/scorecard";

/// Those of `tests/KIND` and `tests/PART/KIND` that exist, in the order of [`of_parts`].
pub fn of_kind(root: &Path, kind: &str) -> Result<Vec<PathBuf>> {
    let shared = root.join("tests").join(kind);
    let parts = of_parts(&shared)?.into_iter().map(|(_, folder)| folder);
    let all = [shared].into_iter().chain(parts);
    Ok(all.filter(|folder| folder.is_dir()).collect())
}

/// The folders that a module is built from, each with its place in the module's copy.
/// Only the scorecard has more than its own.
pub fn of_module(folder: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut all = vec![(PathBuf::new(), folder.to_owned())];
    if folder.ends_with(SCORECARD) {
        all.extend(of_parts(folder)?);
    }
    Ok(all)
}

/// For `tests/KIND`, each `PART` that has a `tests/PART/KIND`, and that folder: the core, then the
/// layers by name, then the system.
fn of_parts(shared: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut parts = files::list(&shared.with_file_name(""))?;
    parts.sort_by_key(|part| (!part.ends_with("core"), part.ends_with("system")));
    let named =
        (parts.iter()).map(|part| (files::name(part).into(), part.join(files::name(shared))));
    Ok(named.filter(|(_, folder)| folder.is_dir()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checkout_with(folders: &str) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for folder in folders.split(' ') {
            files::create_dir(&root.path().join("tests").join(folder)).unwrap();
        }
        root
    }

    #[test]
    fn a_new_layer_is_found_between_the_core_and_the_system() {
        let root = checkout_with("system/guest toy/guest core/guest abc/guest other/soak");
        let expected = ["core", "abc", "toy", "system"];
        assert_eq!(
            of_kind(root.path(), "guest").unwrap(),
            expected.map(|part| root.path().join(format!("tests/{part}/guest")))
        );
    }

    #[test]
    fn only_the_scorecard_is_built_from_several_folders() {
        let root = checkout_with("scorecard toy/scorecard probe toy/probe");
        let folder = |name| root.path().join("tests").join(name);
        assert_eq!(
            of_module(&folder("scorecard")).unwrap(),
            [
                ("".into(), folder("scorecard")),
                ("toy".into(), folder("toy/scorecard"))
            ]
        );
        assert_eq!(of_module(&folder("probe")).unwrap().len(), 1);
    }
}
