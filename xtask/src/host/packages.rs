// SPDX-License-Identifier: GPL-2.0
//! The one command that runs as root.

use std::process::Command;

use anyhow::Result;

use super::Distro;
use crate::cache::Cache;
use crate::files;

const SCRIPT: &str = include_str!("install-packages.sh");

/// Installs `packages` and none of their services. The script stays in the cache, so that the
/// command also works when the user types it.
pub fn install_command(cache: &Cache, packages: &[&str]) -> Result<Command> {
    let script = cache.tools().join("install-packages.sh");
    if !files::holds(&script, SCRIPT) {
        files::write(&script, SCRIPT)?;
    }
    let is_root = rustix::process::geteuid().is_root();
    let mut command = Command::new(if is_root { "sh" } else { "sudo" });
    command.args((!is_root).then_some("sh")).arg(script);
    command.arg(match Distro::detect() {
        Distro::Fedora => "dnf",
        _ => "apt",
    });
    command.args(packages);
    Ok(command)
}
