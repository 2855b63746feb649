// SPDX-License-Identifier: GPL-2.0
//! Tests of `cargo xtask run` itself, on a real kernel.

mod folders;
mod terminal;

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{ensure, Result};
use tempfile::TempDir;

use crate::files;
use crate::project::Project;
use crate::run::KERNEL_FAILED;

pub type Check = fn(&Runner) -> Result<()>;

pub const CHECKS: [(&str, Check); 12] = [
    ("streams-and-status", streams_and_status),
    ("arguments", arguments),
    ("files", folders::host_files),
    ("terminal", terminal::interactive),
    ("terminal-in-a-pipeline", terminal::in_a_pipeline),
    ("terminal-after-a-signal", terminal::after_a_signal),
    ("machine", machine),
    ("module", module),
    ("warning", warning),
    ("panic", panic),
    ("hang", hang),
    ("no-init", no_init),
];

/// Starts xtask in an empty folder of its own.
pub struct Runner<'a> {
    project: &'a Project,
    pub profile: &'a str,
    folder: TempDir,
}

impl<'a> Runner<'a> {
    pub fn new(project: &'a Project, profile: &'a str) -> Result<Self> {
        Ok(Self {
            project,
            profile,
            folder: tempfile::tempdir()?,
        })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn xtask(&self) -> Result<Command> {
        let mut xtask = self.command("run")?;
        xtask.args(["--profile", self.profile, "--timeout", "180"]);
        Ok(xtask)
    }

    pub fn command(&self, name: &str) -> Result<Command> {
        // By this name it is found even after cargo has replaced the file.
        let mut xtask = Command::new("/proc/self/exe");
        xtask
            .arg(name)
            .current_dir(&self.folder)
            .env("IRONHEAP_CACHE", &self.project.cache.root);
        xtask
            .arg("--base-config")
            .arg(self.project.base_config.canonicalize()?);
        xtask.args((self.project.allow_off.iter()).map(|name| format!("--allow-off={name}")));
        if let Some(source) = &self.project.kernel_src {
            xtask.arg("--kernel-src").arg(source.canonicalize()?);
        }
        Ok(xtask)
    }

    fn shell(&self, options: &[&str], script: &str) -> Result<Output> {
        Ok(self
            .xtask()?
            .args(options)
            .args(["--", "sh", "-ec", script])
            .output()?)
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn expect(output: &Output, status: u8, stdout: impl AsRef<[u8]>, in_stderr: &[&str]) -> Result<()> {
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.code() == Some(status.into()),
        "{}, not {status}:\n{stderr}",
        output.status
    );
    let start = &output.stdout[..output.stdout.len().min(500)];
    ensure!(
        output.stdout == stdout.as_ref(),
        "wrong output, which starts: {}",
        start.escape_ascii()
    );
    for phrase in in_stderr {
        ensure!(stderr.contains(phrase), "no `{phrase}` in:\n{stderr}");
    }
    Ok(())
}

fn provoke(mistake: &str) -> String {
    format!("echo {mistake} >/sys/kernel/debug/provoke-crash/DIRECT")
}

/// Every byte value, more than any buffer holds, and a process left running.
fn streams_and_status(runner: &Runner) -> Result<()> {
    let data: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    let mut input = tempfile::tempfile()?;
    input.write_all(&data)?;
    input.rewind()?;
    let script = "sleep 999 & cat; echo complaint >/dev/stderr; exit 42";
    let output = runner
        .xtask()?
        .args(["--", "sh", "-c", script])
        .stdin(input)
        .output()?;
    expect(&output, 42, data, &["complaint\n"])
}

fn arguments(runner: &Runner) -> Result<()> {
    let words: [&[u8]; 9] = [
        b"",
        b"a  b",
        b"it's",
        b"\"$HOME\" `id`",
        b"*",
        b"x;y\nz",
        b"\\",
        b"--smp",
        b"\xff",
    ];
    let output = runner
        .xtask()?
        .args(["--", "printf", "%s|"])
        .args(words.map(OsStr::from_bytes))
        .output()?;
    expect(&output, 0, [words.join(&b'|'), b"|".into()].concat(), &[])
}

fn machine(runner: &Runner) -> Result<()> {
    let script = "id -u; cat /sys/devices/system/node/node1/cpulist; grep -o marker=1 /proc/cmdline
        ls /sys/class/net; cat /sys/class/net/lo/carrier; stat -fc %T /sys/fs/cgroup
        modprobe dummy; cat /sys/module/dummy/initstate";
    let options = [
        "--smp",
        "4",
        "--numa",
        "2",
        "--memory",
        "512M",
        "--append",
        "marker=1",
        "--console",
        "log",
    ];
    expect(
        &runner.shell(&options, script)?,
        0,
        "0\n2-3\nmarker=1\nlo\n1\ncgroup2fs\nlive\n",
        &[],
    )?;
    ensure!(
        files::read_text(&runner.path().join("log"))?.contains("Linux version 6.12"),
        "--console has no log"
    );
    Ok(())
}

fn module(runner: &Runner) -> Result<()> {
    let source = runner.project.root.join("tests/core/guest/leak");
    let before = files::list(&source)?;
    let script =
        "test ! -e /sys/module/leak; insmod /run/modules/leak.ko; cat /sys/module/leak/initstate";
    expect(
        &runner.shell(&["--module", &source.to_string_lossy()], script)?,
        0,
        "live\n",
        &[],
    )?;
    ensure!(
        files::list(&source)? == before,
        "the build wrote to the module's folder"
    );
    Ok(())
}

fn warning(runner: &Runner) -> Result<()> {
    let output = runner.shell(
        &["--append", "quiet"],
        &format!("{}; echo survived", provoke("WARNING")),
    )?;
    expect(
        &output,
        KERNEL_FAILED,
        "survived\n",
        &[
            "WARNING: ",
            "lkdtm_WARNING",
            " at drivers/misc/lkdtm/core.c:",
        ],
    )
}

fn panic(runner: &Runner) -> Result<()> {
    let script = format!("exec 3>out/open; echo last words >&3; {}", provoke("PANIC"));
    expect(
        &runner.shell(&["--out", "out"], &script)?,
        KERNEL_FAILED,
        "",
        &["Kernel panic - not syncing: dumptest"],
    )?;
    ensure!(
        files::holds(&runner.file("out/open"), "last words\n"),
        "what was written to --out did not survive"
    );
    Ok(())
}

fn hang(runner: &Runner) -> Result<()> {
    let script = provoke("LOOP");
    expect(
        &runner.shell(&["--smp", "1"], &script)?,
        KERNEL_FAILED,
        "",
        &["the guest hung"],
    )
}

fn no_init(runner: &Runner) -> Result<()> {
    let output = runner.shell(&["--append", "rdinit=/absent"], "echo reached")?;
    expect(
        &output,
        KERNEL_FAILED,
        "",
        &["never reached init", "Kernel panic"],
    )
}
