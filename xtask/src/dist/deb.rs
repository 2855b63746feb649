// SPDX-License-Identifier: GPL-2.0
//! Makes a Debian package of a folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use walkdir::WalkDir;

use super::identity::AUTHOR;
use crate::host::Program;
use crate::{files, process};

pub const PROGRAMS: [Program; 2] = [
    Program {
        name: "dpkg-deb",
        apt: "dpkg",
        dnf: "dpkg",
    },
    Program {
        name: "dpkg-shlibdeps",
        apt: "dpkg-dev",
        dnf: "dpkg-dev",
    },
];

pub struct Package<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub section: &'a str,
    pub description: &'a str,
    pub depends: Vec<String>,
    /// The files whose texts make up its `copyright`.
    pub licences: Vec<PathBuf>,
}

impl Package<'_> {
    /// `root` holds the files as they are to be installed.
    pub fn build(&self, root: &Path, out: &Path) -> Result<PathBuf> {
        let Self {
            name,
            version,
            section,
            description,
            ..
        } = self;
        let licences: Result<Vec<_>> = self.licences.iter().map(|it| files::read(it)).collect();
        let copyright = root.join("usr/share/doc").join(name).join("copyright");
        files::write(&copyright, licences?.join(&b'\n'))?;

        let mut control = format!(
            "Package: {name}\nVersion: {version}\nArchitecture: amd64\nMaintainer: {} <{}>\n\
             Section: {section}\nPriority: optional\nInstalled-Size: {}\n",
            AUTHOR.0,
            AUTHOR.1,
            settle_modes(root)?.div_ceil(1024)
        );
        if !self.depends.is_empty() {
            control += &format!("Depends: {}\n", self.depends.join(", "));
        }
        control += &format!("Description: {description}\n");
        files::write(&root.join("DEBIAN/control"), control)?;
        settle_modes(&root.join("DEBIAN"))?;

        let package = out.join(format!("{name}_{version}_amd64.deb"));
        let partial = package.with_extension("partial");
        let mut dpkg = Command::new("dpkg-deb");
        dpkg.args(["--root-owner-group", "-Zgzip", "--build"]);
        dpkg.arg(root).arg(&partial);
        process::succeed(dpkg, &format!("packing {name}"))?;
        files::rename(&partial, &package)?;
        Ok(package)
    }
}

/// Undoes the user's umask, and returns the bytes that the files hold.
fn settle_modes(root: &Path) -> Result<u64> {
    let mut bytes = 0;
    for entry in WalkDir::new(root) {
        let entry = entry?;
        if !entry.path_is_symlink() {
            let metadata = entry.metadata()?;
            let is_runnable = metadata.permissions().mode() & 0o100 != 0;
            let mode = if is_runnable { 0o755 } else { 0o644 };
            fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode))?;
            bytes += metadata.len();
        }
    }
    Ok(bytes)
}

/// The packages of the shared libraries that `programs` load.
pub fn libraries_of(programs: &[PathBuf]) -> Result<Vec<String>> {
    // It insists on running in a source package.
    let scratch = tempfile::tempdir()?;
    files::write(&scratch.path().join("debian/control"), "Source: ironheap\n")?;
    let mut shlibdeps = Command::new("dpkg-shlibdeps");
    shlibdeps
        .current_dir(scratch.path())
        .arg("-O")
        .args(programs);
    let found = process::stdout(&mut shlibdeps)?;
    let list = found.strip_prefix("shlibs:Depends=");
    Ok(list.map(String::from).into_iter().collect())
}

/// The name and version of the installed package that has `file`, if one does.
pub fn owner_of(file: &Path) -> Option<(String, String)> {
    let query = |options: &[&str]| process::stdout(Command::new("dpkg-query").args(options)).ok();
    let found = query(&["--search", file.to_str()?])?;
    let name = found.lines().last()?.split(':').next()?;
    let version = query(&["--show", "--showformat=${Version}", name])?;
    Some((name.to_owned(), version))
}
