// SPDX-License-Identifier: GPL-2.0
//! Signs of life on standard error during a long step.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

const TERMINAL_INTERVAL: Duration = Duration::from_millis(200);
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// One line that is redrawn on a terminal, and repeated now and then in a log.
pub struct Progress {
    activity: String,
    detail: String,
    started: Instant,
    shown: Instant,
    on_terminal: bool,
}

impl Progress {
    pub fn new(activity: &str) -> Self {
        Self {
            activity: activity.to_owned(),
            detail: String::new(),
            started: Instant::now(),
            shown: Instant::now(),
            on_terminal: io::stderr().is_terminal(),
        }
    }

    pub fn set_detail(&mut self, detail: String) {
        self.detail = detail;
    }

    pub fn tick(&mut self) {
        if self.shown.elapsed()
            < if self.on_terminal {
                TERMINAL_INTERVAL
            } else {
                LOG_INTERVAL
            }
        {
            return;
        }
        self.shown = Instant::now();
        let line = format!(
            "  [{}] {} {}",
            minutes(self.started.elapsed()),
            self.activity,
            self.detail
        );
        if self.on_terminal {
            // Wrapping is off while it is drawn, so that it stays one line.
            eprint!("\r\x1b[K\x1b[?7l{line}\x1b[?7h");
        } else {
            eprintln!("{}", line.trim_end());
        }
    }

    /// Prints a line that stays.
    pub fn println(&self, line: &str) {
        self.erase();
        eprintln!("{line}");
    }

    fn erase(&self) {
        if self.on_terminal {
            eprint!("\r\x1b[K");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.erase();
    }
}

/// A duration as `m:ss`.
pub fn minutes(duration: Duration) -> String {
    format!("{}:{:02}", duration.as_secs() / 60, duration.as_secs() % 60)
}
