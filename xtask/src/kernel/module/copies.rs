// SPDX-License-Identifier: GPL-2.0
//! The folders of a build tree in which out-of-tree modules are compiled.

use std::path::{Path, PathBuf};

use anyhow::Result;
use regex_lite::Regex;

use crate::files::Digest;

/// Has `HASH/` for each module.
const FOR_KBUILD: &str = ".xtask/modules";
/// Has `HASH/NAME/VERSION/build/` for each package.
const FOR_DKMS: &str = ".xtask/dkms";

/// The copy of `source`, for plain Kbuild.
pub fn for_kbuild(tree: &Path, source: &Path) -> PathBuf {
    tree.join(FOR_KBUILD).join(hash(source))
}

/// What stands in for `/var/lib/dkms` while `source` is built.
pub fn dkms_tree(tree: &Path, source: &Path) -> PathBuf {
    tree.join(FOR_DKMS).join(hash(source))
}

fn hash(source: &Path) -> String {
    Digest::default().add_path(source).finish()
}

/// If that path in a tree is in the copy of a module, its path from the top of the module's source.
pub fn place_in_source(in_tree: &Path) -> Option<PathBuf> {
    let mut depths = [(FOR_KBUILD, 1), (FOR_DKMS, 4)].into_iter();
    depths.find_map(|(folder, depth)| {
        let below = in_tree.strip_prefix(folder).ok()?;
        Some(below.components().skip(depth).collect())
    })
}

/// Matches the full path of any copy in `tree`.
pub fn pattern(tree: &Path) -> Result<Regex> {
    let tree = regex_lite::escape(&tree.to_string_lossy());
    let copy = format!(r"{tree}/({FOR_KBUILD}/\w+|{FOR_DKMS}/\w+/[^/]+/[^/]+/build)");
    Ok(Regex::new(&copy)?)
}
