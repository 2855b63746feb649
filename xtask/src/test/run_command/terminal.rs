// SPDX-License-Identifier: GPL-2.0
//! `run` as a user at a terminal meets it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use anyhow::{bail, ensure, Result};
use rustix::process::{ioctl_tiocsctty, kill_process, setsid, Pid, Signal};
use rustix::pty::{ioctl_tiocgptpeer, openpt, unlockpt, OpenptFlags};
use rustix::termios::{tcgetattr, tcsetwinsize, Winsize};

use super::runner::Runner;
use crate::files;

/// A terminal, from the side of its keyboard and screen, with xtask running on it.
struct Window {
    master: File,
    xtask: Child,
    modes: String,
}

impl Window {
    /// `redirect` may take streams away from the terminal.
    fn open(runner: &Runner, script: &str, redirect: impl FnOnce(&mut Command)) -> Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = File::from(openpt(flags)?);
        unlockpt(&master)?;
        resize(&master, 50, 132)?;
        let modes = format!("{:?}", tcgetattr(&master)?);
        let slave: OwnedFd = ioctl_tiocgptpeer(&master, flags)?;
        let mut xtask = runner.xtask()?;
        xtask.args(["--", "sh", "-c", script]);
        xtask
            .stdin(slave.try_clone()?)
            .stdout(slave.try_clone()?)
            .stderr(slave.try_clone()?);
        redirect(&mut xtask);
        // SAFETY: the closure only makes system calls: it neither allocates nor locks.
        unsafe {
            xtask.pre_exec(move || {
                // A job that a script starts in the background inherits it as ignored.
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(setsid().and_then(|_| ioctl_tiocsctty(&slave))?)
            });
        }
        let xtask = xtask.spawn()?;
        Ok(Self {
            master,
            xtask,
            modes,
        })
    }

    /// The guest's timeout ends the wait.
    fn wait_for(&mut self, text: &str) -> Result<()> {
        let mut seen = Vec::new();
        while !seen.ends_with(text.as_bytes()) {
            let mut byte = [0];
            if self.master.read_exact(&mut byte).is_err() {
                bail!("no {text:?} in: {}", seen.escape_ascii());
            }
            seen.extend(byte);
        }
        Ok(())
    }

    fn press(&mut self, keys: &str) -> Result<()> {
        Ok(self.master.write_all(keys.as_bytes())?)
    }

    fn close(mut self) -> Result<ExitStatus> {
        let status = self.xtask.wait()?;
        let modes = format!("{:?}", tcgetattr(&self.master)?);
        ensure!(modes == self.modes, "the terminal was left as {modes}");
        Ok(status)
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let _ = self.xtask.kill();
        let _ = self.xtask.wait();
    }
}

fn resize(terminal: &File, ws_row: u16, ws_col: u16) -> Result<()> {
    let size = Winsize {
        ws_row,
        ws_col,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    Ok(tcsetwinsize(terminal, size)?)
}

pub fn interactive(runner: &Runner) -> Result<()> {
    let script = r#"trap 'stty size' WINCH; trap 'echo interrupted; exit 7' INT
        stty size; printf 'apart\n' >&2
        stty -icanon; echo ready; echo "got $(head -c 1)"
        while :; do sleep 0.1; done"#;
    let errors = File::create(runner.file("errors"))?;
    let mut window = Window::open(runner, script, |xtask| {
        xtask.stderr(errors);
    })?;
    window.wait_for("50 132\r\nready\r\n")?;
    window.press("k")?;
    window.wait_for("got k\r\n")?;
    resize(&window.master, 30, 100)?;
    window.wait_for("30 100\r\n")?;
    window.press("\x03")?;
    window.wait_for("interrupted\r\n")?;
    let status = window.close()?;
    ensure!(status.code() == Some(7), "{status}, not 7");
    let errors = files::read(&runner.file("errors"))?;
    ensure!(errors.ends_with(b"apart\n"), "{}", errors.escape_ascii());
    Ok(())
}

pub fn in_a_pipeline(runner: &Runner) -> Result<()> {
    let script =
        r"stty size; printf '\r\n\003'; echo ready >&2; cat; echo ended >&2; exec sleep 999";
    let output = File::create(runner.file("output"))?;
    let mut window = Window::open(runner, script, |xtask| {
        xtask.stdout(output);
    })?;
    window.wait_for("ready\r\n")?;
    window.press("typed\r\x04")?;
    window.wait_for("typed\r\nended\r\n")?;
    window.press("\x03")?;
    let status = window.close()?;
    ensure!(status.signal() == Some(Signal::INT.as_raw()), "{status}");
    let output = files::read(&runner.file("output"))?;
    ensure!(
        output == b"50 132\n\r\n\x03typed\n",
        "{}",
        output.escape_ascii()
    );
    Ok(())
}

pub fn after_a_signal(runner: &Runner) -> Result<()> {
    let mut window = Window::open(
        runner,
        "echo ready; read -r _; echo read; sleep 999",
        |_| {},
    )?;
    window.wait_for("ready")?;
    // Keys are passed on only once the terminal is raw.
    window.press("\r")?;
    window.wait_for("read\r\n")?;
    kill_process(Pid::from_child(&window.xtask), Signal::TERM)?;
    let status = window.close()?;
    ensure!(status.signal() == Some(Signal::TERM.as_raw()), "{status}");
    Ok(())
}
