// SPDX-License-Identifier: GPL-2.0
//! Pristine Linux sources, unpacked once and named by their content.

use std::fs::{self, File};
use std::os::unix::fs::{symlink, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{ensure, Context, Result};
use walkdir::{DirEntry, WalkDir};

use crate::cache::Lock;
use crate::files::{self, Digest};
use crate::host::toolchain::Toolchain;
use crate::project::Project;
use crate::{host, process};

const CURE: &str =
    "name a complete Linux 6.12.y tree or tarball with --kernel-src; https://kernel.org has them";

/// Spread from the start of a tarball to its end.
const LANDMARKS: [&str; 6] = [
    "Kconfig",
    "arch/x86/Makefile",
    "mm/slub.c",
    "rust/kernel/lib.rs",
    "scripts/Makefile.build",
    "virt/Makefile",
];

pub struct Source {
    pub path: PathBuf,
    pub hash: String,
    _in_use: Lock,
}

impl Source {
    /// The one that a build would use.
    pub fn find(project: &Project) -> Result<Self> {
        let toolchain = host::ensure(project, |survey| Toolchain::survey(project, survey))?;
        Self::prepare(project, &toolchain)
    }

    pub fn prepare(project: &Project, toolchain: &Toolchain) -> Result<Self> {
        Self::at(project, toolchain, &toolchain.source)
    }

    pub fn at(project: &Project, toolchain: &Toolchain, origin: &Path) -> Result<Self> {
        let unusable = || format!("{} is not a usable Linux source ({CURE})", origin.display());
        if origin.is_dir() {
            verify(origin).with_context(unusable)?;
        }
        let hash = content_hash(project, origin)?;
        let path = project.cache.sources().join(&hash);
        let in_use = project.cache.share(&path)?;
        if !path.exists() {
            let partial = path.with_extension("partial");
            let _unpacking = project.cache.lock(&partial)?;
            if !path.exists() {
                eprintln!("Unpacking {}", origin.display());
                files::remove(&partial)?;
                files::create_dir(&partial)?;
                let unpacked = unpack(toolchain, origin, &partial).with_context(unusable);
                let moved = unpacked.and_then(|top| files::rename(&top, &path));
                files::remove(&partial)?;
                moved?;
            }
        }
        Ok(Self {
            path,
            hash,
            _in_use: in_use,
        })
    }

    /// Makes `tree` a copy of this source that shares its files.
    pub fn link_into(&self, tree: &Path) -> Result<()> {
        replicate(&self.path, tree, |from, to| {
            fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))
        })
    }
}

/// Unpacks into `folder` and returns the top of the tree.
fn unpack(toolchain: &Toolchain, origin: &Path, folder: &Path) -> Result<PathBuf> {
    let run = |command, what: &str| {
        let finished = process::capture(command, "unpacking")?;
        ensure!(
            finished.status.success(),
            "{what}:\n{}",
            process::tail(&finished.output, 5)
        );
        Ok(())
    };
    if origin.is_dir() {
        // Not hard links: the user may edit that tree in place.
        replicate(origin, folder, |from, to| fs::copy(from, to).map(drop))?;
    } else {
        let mut tar = Command::new("tar");
        tar.arg("--no-same-owner")
            .arg("-xf")
            .arg(origin)
            .arg("-C")
            .arg(folder);
        run(
            tar,
            "it is cut short, damaged or not a tarball, or the disk is full",
        )?;
    }
    let inside = files::list(folder)?
        .into_iter()
        .find(|path| path.join("Makefile").exists());
    let top = inside
        .filter(|_| !folder.join("Makefile").exists())
        .unwrap_or(folder.into());
    verify(&top)?;
    if top.join(".config").exists() || top.join("include/config").exists() {
        let mut make = toolchain.make(&top);
        make.arg("mrproper");
        run(make, "cannot remove an earlier build from a copy of it")?;
    }
    Ok(top)
}

fn verify(top: &Path) -> Result<()> {
    let makefile = fs::read_to_string(top.join("Makefile")).context("it has no Makefile")?;
    let variable = |name: &str| {
        let value = makefile
            .lines()
            .find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix('='));
        value.map(str::trim).context("its Makefile is not Linux's")
    };
    let version = format!("{}.{}", variable("VERSION")?, variable("PATCHLEVEL")?);
    ensure!(version == "6.12", "it is Linux {version}, not 6.12");
    for landmark in LANDMARKS {
        ensure!(
            top.join(landmark).exists(),
            "it is cut short: {landmark} is missing"
        );
    }
    Ok(())
}

/// Everything at and below `top` but version control.
fn entries(top: &Path) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    WalkDir::new(top)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
}

fn replicate(
    from: &Path,
    to: &Path,
    file: impl Fn(&Path, &Path) -> std::io::Result<()>,
) -> Result<()> {
    for entry in entries(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(&target)
        } else if entry.file_type().is_symlink() {
            symlink(fs::read_link(entry.path())?, &target)
        } else {
            file(entry.path(), &target)
        }
        .with_context(|| format!("cannot create {}", target.display()))?;
    }
    Ok(())
}

/// Reads the content only when a name, size or time differs from all seen before.
fn content_hash(project: &Project, origin: &Path) -> Result<String> {
    let mut listing = Digest::default();
    let mut members = Vec::new();
    for entry in entries(origin) {
        let entry = entry?;
        if entry.file_type().is_file() || entry.file_type().is_symlink() {
            let found = entry.metadata()?;
            listing.add_path(entry.path()).add(format!(
                "{} {} {}",
                found.size(),
                found.mtime(),
                found.mtime_nsec()
            ));
            members.push(entry);
        }
    }
    let memo = project.cache.root.join("hashes").join(listing.finish());
    let _hashing = project.cache.lock(&memo)?;
    if let Ok(hash) = fs::read_to_string(&memo) {
        return Ok(hash);
    }
    let mut content = Digest::default();
    for member in members {
        let path = member.path();
        content.add_path(path.strip_prefix(origin)?);
        if member.file_type().is_symlink() {
            content.add_path(&fs::read_link(path)?);
        } else {
            let hash = File::open(path)
                .and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
            content.add(
                hash.with_context(|| format!("cannot read {}", path.display()))?
                    .as_bytes(),
            );
        }
    }
    files::write(&memo, content.finish())?;
    Ok(content.finish())
}
