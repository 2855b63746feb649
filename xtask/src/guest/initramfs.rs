// SPDX-License-Identifier: GPL-2.0
//! The archive that the guest starts from: busybox, our scripts and the job.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{ensure, Context, Result};

use super::{checks, module_index, Options, Streams, Terminal};
use crate::kernel::Kernel;
use crate::process::quote;
use crate::{files, host};

const FOLDER: u32 = 0o040_755;
const PROGRAM: u32 = 0o100_755;
const DATA: u32 = 0o100_644;

/// Returns a file with no name, so that nothing is left however xtask ends.
pub fn create(busybox: &Path, kernel: &Kernel, options: &Options, end_mark: &str) -> Result<File> {
    let mut archive = BufWriter::new(tempfile::tempfile()?);
    let mut add = |name: &str, mode, content: &[u8]| -> Result<()> {
        let mut entry = cpio::NewcBuilder::new(name)
            .mode(mode)
            .write(&mut archive, content.len().try_into()?);
        entry.write_all(content)?;
        entry.finish()?;
        Ok(())
    };
    for folder in ["bin", "modules", "xtask", "xtask/checks"] {
        add(folder, FOLDER, b"")?;
    }
    add("bin/busybox", PROGRAM, &files::read(busybox)?)?;
    add("init", PROGRAM, include_bytes!("init.sh"))?;
    // From this and the rest of its folder, a test can make an archive for kexec.
    add("xtask/init.sh", PROGRAM, include_bytes!("init.sh"))?;
    add("xtask/supervise.sh", DATA, include_bytes!("supervise.sh"))?;
    add("xtask/folders.sh", DATA, include_bytes!("folders.sh"))?;
    add("xtask/terminal.sh", DATA, include_bytes!("terminal.sh"))?;
    add(
        "xtask/settings",
        DATA,
        &settings(kernel, options, end_mark)?,
    )?;
    add("xtask/command", DATA, &command(options)?)?;
    for (number, layer) in checks::layers(kernel, options).enumerate() {
        if let Some(check) = &layer.check {
            add(&format!("xtask/checks/{number}"), DATA, check.as_bytes())?;
        }
    }
    add("xtask/check.sh", DATA, include_bytes!("check.sh"))?;
    for module in &options.modules {
        let name = files::name(module);
        let clash = options
            .modules
            .iter()
            .any(|other| other != module && files::name(other) == name);
        ensure!(!clash, "two modules are called {name}; rename one");
        add(&format!("modules/{name}"), DATA, &files::read(module)?)?;
    }
    if options.install_modules && !options.modules.is_empty() {
        add("xtask/index", FOLDER, b"")?;
        for (name, content) in module_index::create(kernel, &options.modules)? {
            add(&format!("xtask/index/{name}"), DATA, &content)?;
        }
    }
    Ok(cpio::newc::trailer(archive)?.into_inner()?)
}

fn settings(kernel: &Kernel, options: &Options, end_mark: &str) -> Result<Vec<u8>> {
    let directory = match &options.directory {
        Some(directory) => directory.canonicalize(),
        None => env::current_dir(),
    };
    let yes_or_no = |flag| OsStr::new(if flag { "yes" } else { "no" });
    let terminal = options.terminal.as_deref();
    let modes = terminal.map(Terminal::guest_modes);
    let out = options.out.as_ref().map(|out| out.path.as_os_str());
    Ok([
        assign("image", kernel.folder.canonicalize()?),
        assign("release", &kernel.release),
        assign(
            "directory",
            directory.context("cannot find the working directory")?,
        ),
        assign("end_mark", end_mark),
        assign("heartbeat", yes_or_no(options.silence_limit().is_some())),
        assign("out", out.unwrap_or_default()),
        assign(
            "takes_requests",
            yes_or_no(options.streams == Streams::Inherit),
        ),
        assign(
            "terminal_streams",
            terminal.map(Terminal::streams).unwrap_or_default(),
        ),
        assign("terminal_modes", modes.unwrap_or_default()),
        // Kbuild needs it, so the host has it.
        assign("perl", host::which("perl").unwrap_or_default()),
    ]
    .concat())
}

/// A script for the host's `/bin/sh`; busybox would prefer its own applets.
fn command(options: &Options) -> Result<Vec<u8>> {
    let mut script = b"set -a\n".to_vec();
    script.extend(assign("PATH", env::join_paths(host::search_path())?));
    for name in ["HOME", "LANG", "TERM"] {
        script.extend(
            env::var_os(name)
                .map(|value| assign(name, value))
                .unwrap_or_default(),
        );
    }
    let shell = [OsString::from(if host::which("bash").is_some() {
        "bash"
    } else {
        "sh"
    })];
    script.extend(b"exec");
    for word in if options.command.is_empty() {
        &shell[..]
    } else {
        &options.command
    } {
        script.push(b' ');
        script.extend(quote(word));
    }
    script.push(b'\n');
    Ok(script)
}

fn assign(name: &str, value: impl AsRef<OsStr>) -> Vec<u8> {
    [name.as_bytes(), b"=", &quote(value), b"\n"].concat()
}
