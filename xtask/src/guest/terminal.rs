// SPDX-License-Identifier: GPL-2.0
//! The user's terminal, while a command in the guest has the use of it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::mem;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use rustix::termios::{self, InputModes, OptionalActions, SpecialCodeIndex, Termios};

const CTRL_C: u8 = 0x03;
const CTRL_D: u8 = 0x04;
const CTRL_H: u8 = 0x08;
const CTRL_RIGHT_BRACKET: u8 = 0x1d;
const ESCAPE_HINT: &[u8] = b"\r\n(To stop the guest, press Ctrl-] three times.)\r\n";
/// Undoes what a full-screen program may have left: the second screen, a hidden cursor, colours,
/// application keys, bracketed paste and mouse reports.
const PLAIN_SCREEN: &[u8] = b"\x1b[?1047l\x1b[?25h\x1b[m\x1b[?1l\x1b>\x1b[?2004l\x1b[?1000l";

#[derive(Debug)]
pub struct Terminal {
    screen: File,
    /// Which of the standard streams it is, by their numbers.
    streams: [bool; 3],
    /// As we found them.
    modes: Termios,
    is_raw: Mutex<bool>,
}

impl Terminal {
    /// The terminal that some of our standard streams are, if any is.
    pub fn find() -> Result<Option<Self>> {
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let has_keyboard = stdin.is_terminal() && !in_background();
        let outputs = [stdout.as_fd(), stderr.as_fd()];
        let screen = match outputs.iter().find(|output| output.is_terminal()) {
            Some(output) => File::from(output.try_clone_to_owned()?),
            None if has_keyboard => screen_of(stdin.as_fd())?,
            None => return Ok(None),
        };
        let is_it = |stream| is_same_terminal(stream, screen.as_fd());
        Ok(Some(Self {
            streams: [
                has_keyboard && is_it(stdin.as_fd()),
                is_it(stdout.as_fd()),
                is_it(stderr.as_fd()),
            ],
            modes: termios::tcgetattr(&screen).context("cannot read the terminal's modes")?,
            screen,
            is_raw: Mutex::new(false),
        }))
    }

    pub(super) fn is_stdin(&self) -> bool {
        self.streams[0]
    }

    /// In a pipeline, other programs use the terminal too. It then keeps its modes, and so does
    /// the echoing, the editing of lines and the signals itself.
    fn is_ours_alone(&self) -> bool {
        self.streams[0] && self.streams[1]
    }

    pub(super) fn screen(&self) -> io::Result<File> {
        self.screen.try_clone()
    }

    /// Their numbers, with spaces between them.
    pub(super) fn streams(&self) -> String {
        let numbers = (0..3).filter(|&number| self.streams[number]);
        numbers.map(|number| format!("{number} ")).collect()
    }

    /// As arguments of `stty`.
    pub(super) fn size(&self) -> String {
        let size = termios::tcgetwinsize(&self.screen);
        let (rows, columns) = size.map_or((0, 0), |size| (size.ws_row, size.ws_col));
        format!("rows {rows} cols {columns}")
    }

    /// The arguments of `stty` for the guest's terminal.
    pub(super) fn guest_modes(&self) -> String {
        let ours = &self.modes;
        let modes = [
            (" -echo -opost", !self.is_ours_alone()),
            (" iutf8", ours.input_modes.contains(InputModes::IUTF8)),
            (
                " erase ^H",
                ours.special_codes[SpecialCodeIndex::VERASE] == CTRL_H,
            ),
        ];
        let chosen = modes.into_iter().filter(|(_, applies)| *applies);
        chosen.fold(self.size(), |all, (mode, _)| all + mode)
    }

    /// From now on, every key goes to the guest as it is.
    pub(super) fn take(&self) {
        if self.is_ours_alone() {
            self.set_raw(true);
        }
    }

    /// Undoes [`Self::take`], and says whether there was anything to undo.
    pub(super) fn give_back(&self) -> bool {
        self.set_raw(false)
    }

    /// As [`Self::give_back`], when the command had no chance to tidy the screen.
    pub(super) fn take_back_from_command(&self) {
        if self.give_back() {
            let _ = (&self.screen).write_all(PLAIN_SCREEN);
        }
    }

    /// Returns whether it was raw.
    fn set_raw(&self, raw: bool) -> bool {
        let mut is_raw = self.is_raw.lock().unwrap_or_else(PoisonError::into_inner);
        let mut modes = self.modes.clone();
        if raw {
            modes.make_raw();
        }
        if raw || *is_raw {
            let _ = termios::tcsetattr(&self.screen, OptionalActions::Now, &modes);
        }
        mem::replace(&mut is_raw, raw)
    }

    /// Sends what is typed to `port`. Returns true if the user asks to stop the guest.
    pub(super) fn pass_keys(&self, mut port: UnixStream) -> bool {
        let mut keys = [0; 4096];
        let mut last = [0; 3];
        let mut has_hinted = false;
        loop {
            let typed = match io::stdin().read(&mut keys) {
                // Ctrl-D, unless the terminal has hung up.
                Ok(0) if io::stdin().is_terminal() => &[CTRL_D],
                Ok(count @ 1..) => &keys[..count],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                _ => return false,
            };
            for &key in typed {
                last = [last[1], last[2], key];
                if last == [CTRL_RIGHT_BRACKET; 3] {
                    return true;
                }
                if last == [CTRL_C; 3] && !has_hinted {
                    has_hinted = (&self.screen).write_all(ESCAPE_HINT).is_ok();
                }
            }
            if port.write_all(typed).is_err() {
                return false;
            }
        }
    }
}

/// A background job that reads its terminal is stopped.
pub(super) fn in_background() -> bool {
    termios::tcgetpgrp(io::stdin()).is_ok_and(|owner| owner != rustix::process::getpgrp())
}

/// Standard input may be open for reading only.
fn screen_of(keyboard: BorrowedFd) -> Result<File> {
    let by_name = termios::ttyname(keyboard, []).ok().and_then(|name| {
        let name = OsStr::from_bytes(name.as_bytes());
        File::options().write(true).open(name).ok()
    });
    Ok(by_name.map_or_else(|| keyboard.try_clone_to_owned().map(File::from), Ok)?)
}

/// The controlling terminal has a second device number, that of `/dev/tty`.
fn is_same_terminal(one: BorrowedFd, other: BorrowedFd) -> bool {
    let device = |fd| rustix::fs::fstat(fd).map(|status| status.st_rdev);
    let controls_us = |fd| termios::tcgetsid(fd).is_ok();
    one.is_terminal() && (device(one) == device(other) || controls_us(one) && controls_us(other))
}
