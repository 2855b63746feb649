// SPDX-License-Identifier: GPL-2.0
//! Running other programs.

use std::env;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{ensure, Context, Result};
use rustix::process::{getpid, getppid, set_parent_process_death_signal, Signal};

use crate::progress::Progress;

/// Has the child sent `signal` when the calling thread ends, however it does.
pub fn tie_to_this_thread(command: &mut Command, signal: Signal) {
    let parent = getpid();
    // SAFETY: the closure only makes system calls: it neither allocates nor locks.
    unsafe {
        command.pre_exec(move || {
            set_parent_process_death_signal(Some(signal))?;
            if getppid() != Some(parent) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            Ok(())
        });
    }
}

/// Runs `command` and returns its standard output, trimmed.
pub fn stdout(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| cannot_run(command))?;
    ensure!(
        output.status.success(),
        "`{}` failed: {}",
        display(command),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// A finished program, with both of its outputs as one text.
pub struct Finished {
    pub status: ExitStatus,
    pub output: String,
}

/// Runs `command`, keeping `progress` moving and passing it each line of output.
pub fn watch(
    mut command: Command,
    progress: &mut Progress,
    mut on_line: impl FnMut(&mut Progress, &str),
) -> Result<Finished> {
    let (reader, writer) = io::pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer);
    tie_to_this_thread(&mut command, Signal::TERM);
    let mut child = command.spawn().with_context(|| cannot_run(&command))?;
    // It holds the pipe's writing end, which would keep the output from ending.
    drop(command);

    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(reader)
            .split(b'\n')
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    let mut output = String::new();
    loop {
        match lines.recv_timeout(Duration::from_secs(1)) {
            Ok(line) => {
                let line = String::from_utf8_lossy(&line);
                on_line(progress, &line);
                output.push_str(&line);
                output.push('\n');
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        progress.tick();
    }
    Ok(Finished {
        status: child.wait()?,
        output,
    })
}

/// Runs `command` with no input, showing only `activity` and the time it takes.
pub fn capture(mut command: Command, activity: &str) -> Result<Finished> {
    command.stdin(Stdio::null());
    watch(command, &mut Progress::new(activity), |_, _| {})
}

fn cannot_run(command: &Command) -> String {
    format!("cannot run {}", command.get_program().display())
}

/// As [`capture`], but a failure is an error that ends with what it printed.
pub fn succeed(command: Command, activity: &str) -> Result<()> {
    let shown = display(&command);
    let finished = capture(command, activity)?;
    ensure!(
        finished.status.success(),
        "`{shown}` failed:\n{}",
        tail(&finished.output, 40)
    );
    Ok(())
}

/// `command` as one would type it.
pub fn display(command: &Command) -> String {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    words
        .map(|word| String::from_utf8_lossy(&quote(word)).into_owned())
        .collect::<Vec<_>>()
        .join(" ")
}

/// `word` in a form that a shell reads back as exactly that one word.
pub fn quote(word: impl AsRef<OsStr>) -> Vec<u8> {
    let bytes = word.as_ref().as_encoded_bytes();
    if !bytes.is_empty()
        && bytes
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-+.,/:=".contains(byte))
    {
        return bytes.to_vec();
    }
    let parts: Vec<_> = bytes.split(|&byte| byte == b'\'').collect();
    [b"'", &*parts.join(&br"'\''"[..]), b"'"].concat()
}

/// The last `count` lines of `text`.
pub fn tail(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

/// The path in an environment variable, unless that is unset or empty.
pub fn env_path(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}
