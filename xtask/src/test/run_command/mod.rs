// SPDX-License-Identifier: GPL-2.0
//! Tests of `cargo xtask run` itself, on a real kernel.

mod folders;
mod modules;
mod runner;
mod terminal;

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::{ensure, Result};

pub use runner::Runner;

use crate::files;
use crate::run::KERNEL_FAILED;
use runner::expect;

pub type Check = fn(&Runner) -> Result<()>;

pub const CHECKS: [(&str, Check); 13] = [
    ("streams-and-status", streams_and_status),
    ("arguments", arguments),
    ("files", folders::host_files),
    ("terminal", terminal::interactive),
    ("terminal-in-a-pipeline", terminal::in_a_pipeline),
    ("terminal-after-a-signal", terminal::after_a_signal),
    ("machine", machine),
    ("module", modules::load_and_report),
    ("cycles", cycles),
    ("warning", warning),
    ("panic", panic),
    ("hang", hang),
    ("no-init", no_init),
];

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

fn cycles(runner: &Runner) -> Result<()> {
    let output = runner.shell(&["--clock", "cycles"], "echo said; exit 3")?;
    let account = ["the whole command: ", "system_call ×", "[user]"];
    expect(&output, 3, "said\n", &account)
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
            "Report 1 of 1, in lkdtm_WARNING at drivers/misc/lkdtm/bugs.c:",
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
