// SPDX-License-Identifier: GPL-2.0
//! The one folder of the host that a guest can write to.

use std::fs::{self, File, TryLockError};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{bail, ensure, Context, Result};
use rustix::fs::{access, Access};
use walkdir::WalkDir;

use crate::files;

/// Where QEMU notes the owners, modes and kinds that the guest gave its files.
const NOTES: [&str; 2] = [".virtfs_metadata", ".virtfs_metadata_root"];

/// A folder that was empty, so that the guest has nothing of the user's to overwrite, and that
/// no other guest has. Dropping it leaves only the guest's files there.
#[derive(Debug)]
pub struct OutFolder {
    /// The same on the host and in the guest.
    pub path: PathBuf,
    locked: File,
}

impl OutFolder {
    pub fn claim(path: &Path) -> Result<Self> {
        let shown = path.display();
        ensure!(
            path.is_dir() || !path.exists(),
            "--out takes a folder, and {shown} is a file"
        );
        files::create_dir(path)?;
        access(path, Access::WRITE_OK).with_context(|| format!("cannot write to {shown}"))?;
        let locked = File::open(path).with_context(|| format!("cannot open {shown}"))?;
        // Some network file systems cannot lock a folder.
        if let Err(TryLockError::WouldBlock) = locked.try_lock() {
            bail!("another guest is writing to {shown}; give --out a folder of its own");
        }
        if let Some(found) = files::list(path)?.iter().find(|it| !is_note(it)) {
            bail!(
                "the guest could overwrite {}; give --out a new or empty folder",
                found.display()
            );
        }
        let path = path.canonicalize()?;
        Ok(Self { path, locked })
    }

    pub fn is_empty(&self) -> bool {
        files::list(&self.path).is_ok_and(|found| found.iter().all(|it| is_note(it)))
    }

    /// Returns the descriptor that QEMU must inherit. In this security model, all that the guest
    /// makes is a plain file or folder of the user's, whatever the guest takes it for.
    pub(super) fn share(&self, qemu: &mut Command) -> Result<OwnedFd> {
        let folder = OwnedFd::from(self.locked.try_clone()?);
        qemu.arg("-fsdev").arg(format!(
            "local,id=out,path=/proc/self/fd/{},security_model=mapped-file,fmode=0600,dmode=0700",
            folder.as_raw_fd()
        ));
        qemu.args(["-device", "virtio-9p-pci,fsdev=out,mount_tag=out"]);
        Ok(folder)
    }

    pub(super) fn remove_notes(&self) {
        let entries = WalkDir::new(&self.path).min_depth(1).into_iter().flatten();
        let notes: Vec<_> = entries.filter(|entry| is_note(entry.path())).collect();
        for note in notes {
            let _ = fs::remove_file(note.path()).or_else(|_| fs::remove_dir_all(note.path()));
        }
    }
}

impl Drop for OutFolder {
    fn drop(&mut self) {
        self.remove_notes();
    }
}

fn is_note(path: &Path) -> bool {
    NOTES.iter().any(|name| path.ends_with(name))
}
