// SPDX-License-Identifier: GPL-2.0
//! The files by which `modprobe` finds out-of-tree modules among the kernel's own.
//!
//! The host makes them, as an emulated depmod would be slow to read every module.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::kernel::Kernel;
use crate::{files, process};

/// depmod prefers this folder to `kernel`. In the guest, `supervise.sh` links it to `/run/modules`.
const UPDATES: &str = "updates";
/// What depmod reads of an installed kernel.
const INPUTS: [&str; 4] = [
    "kernel",
    "modules.order",
    "modules.builtin",
    "modules.builtin.modinfo",
];

/// The name and content of each file that takes the place of one in `/lib/modules/RELEASE`.
pub fn create(kernel: &Kernel, modules: &[PathBuf]) -> Result<Vec<(String, Vec<u8>)>> {
    let root = tempfile::tempdir()?;
    let [installed, folder] =
        [&kernel.folder, root.path()].map(|top| top.join("lib/modules").join(&kernel.release));
    files::create_dir(&folder.join(UPDATES))?;
    for name in INPUTS.iter().filter(|name| installed.join(name).exists()) {
        symlink(installed.join(name), folder.join(name))?;
    }
    for module in modules {
        let link = folder.join(UPDATES).join(files::name(module));
        // The same module may have been asked for twice.
        files::remove(&link)?;
        symlink(module, link)?;
    }
    let mut depmod = kernel.toolchain.command("depmod", root.path());
    // The host's own settings are for its kernel.
    depmod.args(["--config", "/dev/null", "--basedir"]);
    depmod.arg(root.path()).arg(&kernel.release);
    process::succeed(depmod, "indexing the modules").context("cannot index the modules")?;

    let mut written = files::list(&folder)?;
    written.retain(|file| file.is_file() && !file.is_symlink());
    (written.iter())
        .map(|file| Ok((files::name(file), files::read(file)?)))
        .collect()
}
