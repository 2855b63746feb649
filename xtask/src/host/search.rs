// SPDX-License-Identifier: GPL-2.0
//! Where programs are looked for.

use std::env;
use std::path::{Path, PathBuf};

use rustix::fs::{access, Access};

/// `PATH`, then the folders of administrators' programs, which it often lacks.
pub fn search_path() -> Vec<PathBuf> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    for sbin in ["/usr/sbin", "/sbin"].map(PathBuf::from) {
        if !folders.contains(&sbin) {
            folders.push(sbin);
        }
    }
    folders.retain(|folder| folder.is_absolute());
    folders
}

pub fn which(name: &str) -> Option<PathBuf> {
    which_all(name).into_iter().next()
}

pub fn which_all(name: impl AsRef<Path>) -> Vec<PathBuf> {
    let candidates = search_path().into_iter().map(|folder| folder.join(&name));
    candidates
        .filter(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok())
        .collect()
}
