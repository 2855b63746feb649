// SPDX-License-Identifier: GPL-2.0
//! The folder outside the checkout that holds sources, build trees and tools.

use std::fs::{File, TryLockError};
use std::path::{self, Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};

use crate::files;
use crate::process::env_path;

pub struct Cache {
    pub root: PathBuf,
}

impl Cache {
    pub fn locate() -> Result<Self> {
        let root = env_path("IRONHEAP_CACHE")
            .or_else(|| Some(env_path("XDG_CACHE_HOME")?.join("ironheap")))
            .or_else(|| Some(env_path("HOME")?.join(".cache/ironheap")))
            .context("HOME is not set; set IRONHEAP_CACHE to a folder for build trees")?;
        Ok(Self {
            root: path::absolute(root)?,
        })
    }

    pub fn tools(&self) -> PathBuf {
        self.root.join("tools")
    }

    pub fn ccache(&self) -> PathBuf {
        self.root.join("ccache")
    }

    pub fn sources(&self) -> PathBuf {
        self.root.join("sources")
    }

    pub fn trees(&self) -> PathBuf {
        self.root.join("trees")
    }

    pub fn images(&self) -> PathBuf {
        self.root.join("images")
    }

    pub fn projects(&self) -> PathBuf {
        self.root.join("projects")
    }

    pub fn logs(&self) -> PathBuf {
        self.root.join("logs")
    }

    /// Takes the lock of the cache entry `entry`, waiting for other holders.
    pub fn lock(&self, entry: &Path) -> Result<Lock> {
        let file = self.lock_file(entry)?;
        if !acquired(file.try_lock())? {
            eprintln!(
                "Waiting for another xtask to finish with {}",
                entry.display()
            );
            file.lock()?;
        }
        Ok(Lock(file))
    }

    /// Removes `entry` unless someone holds its lock, and says whether it did.
    pub fn remove_unless_in_use(&self, entry: &Path) -> Result<bool> {
        let file = self.lock_file(entry)?;
        if !acquired(file.try_lock())? {
            return Ok(false);
        }
        if entry.exists() {
            // Renamed first, so that an interrupted removal leaves no entry that looks whole.
            let doomed = entry.with_added_extension("removed");
            files::remove(&doomed)?;
            files::rename(entry, &doomed)?;
            files::remove(&doomed)?;
        }
        Ok(true)
    }

    /// Keeps `entry` from being changed or removed, along with other readers.
    pub fn share(&self, entry: &Path) -> Result<Lock> {
        let file = self.lock_file(entry)?;
        file.lock_shared()?;
        Ok(Lock(file))
    }

    /// Lock files lie apart from their entries and are never removed, so two
    /// processes cannot hold different files of the same name.
    fn lock_file(&self, entry: &Path) -> Result<File> {
        let name = entry
            .strip_prefix(&self.root)?
            .to_string_lossy()
            .replace('/', "-");
        let folder = self.root.join("locks");
        files::create_dir(&folder)
            .and_then(|()| {
                Ok(File::options()
                    .read(true)
                    .append(true)
                    .create(true)
                    .open(folder.join(name))?)
            })
            .with_context(|| {
                let root = self.root.display();
                format!("cannot use the cache {root}; set IRONHEAP_CACHE to a writable folder")
            })
    }
}

fn acquired(attempt: Result<(), TryLockError>) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error).context("cannot lock a file in the cache"),
    }
}

/// An `flock`, which the system releases however its holder dies.
pub struct Lock(File);

impl Lock {
    /// An empty standard input through which a child holds this lock too, so
    /// that a compiler that outlives a killed xtask still keeps others out.
    pub fn as_stdin(&self) -> Result<Stdio> {
        Ok(self.0.try_clone()?.into())
    }
}
