// SPDX-License-Identifier: GPL-2.0
//! Signs of life on standard error during a long step.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};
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

/// A line for each of many boots, with the time that is left.
pub struct Countdown {
    started: Instant,
    kinds: Mutex<BTreeMap<String, Kind>>,
}

/// Steps that take about as long as each other.
#[derive(Default)]
struct Kind {
    total: u32,
    begun: u32,
    ended: u32,
    spent: Duration,
    at_once: usize,
}

impl Countdown {
    /// Takes each step's kind, and how many of that kind run at once.
    pub fn new(steps: impl Iterator<Item = (String, usize)>) -> Self {
        let mut kinds = BTreeMap::<_, Kind>::new();
        for (name, at_once) in steps {
            let kind = kinds.entry(name).or_default();
            kind.total += 1;
            kind.at_once = at_once;
        }
        Self {
            started: Instant::now(),
            kinds: Mutex::new(kinds),
        }
    }

    pub fn step<T>(&self, kind: &str, title: &str, work: impl FnOnce() -> T) -> T {
        let mut kinds = self.lock();
        kinds.entry(kind.into()).or_default().begun += 1;
        let sum = |field: fn(&Kind) -> u32| kinds.values().map(field).sum::<u32>();
        let left = time_left(&kinds).map(|left| format!(", about {} left", minutes(left)));
        eprintln!(
            "[{}/{}, {}{}] {title}",
            sum(|kind| kind.begun),
            sum(|kind| kind.total),
            minutes(self.started.elapsed()),
            left.unwrap_or_default()
        );
        drop(kinds);
        let started = Instant::now();
        let result = work();
        self.lock().entry(kind.into()).and_modify(|kind| {
            kind.ended += 1;
            kind.spent += started.elapsed();
        });
        result
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Kind>> {
        self.kinds.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A kind that has not run yet is taken to be an average one.
fn time_left(kinds: &BTreeMap<String, Kind>) -> Option<Duration> {
    let spent: Duration = kinds.values().map(|kind| kind.spent).sum();
    let average = spent.checked_div(kinds.values().map(|kind| kind.ended).sum())?;
    let left = kinds.values().map(|kind| {
        let each = kind.spent.checked_div(kind.ended).unwrap_or(average);
        (each * (kind.total - kind.ended)).div_f64(kind.at_once as f64)
    });
    Some(left.sum())
}

/// A duration as `m:ss`.
pub fn minutes(duration: Duration) -> String {
    format!("{}:{:02}", duration.as_secs() / 60, duration.as_secs() % 60)
}
