// SPDX-License-Identifier: GPL-2.0
//! What became of one mistake, from the kernel's log.

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::guest::{log, End};

/// Begins the lines that `tests/scorecard/run.sh` logs.
const PREFIX: &str = "scorecard: ";

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Harmless,
    Caught,
    Crashed,
    Harmed,
    /// The trial itself went wrong.
    Failed,
    #[serde(rename = "not in effect")]
    NotInEffect,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Harmless => "harmless",
            Self::Caught => "caught",
            Self::Crashed => "crashed",
            Self::Harmed => "harmed",
            Self::Failed => "failed",
            Self::NotInEffect => "not in effect",
        }
    }

    /// The style of a table's cell.
    pub fn style(text: &str) -> Option<&'static str> {
        let styled = [Self::Harmless, Self::Caught, Self::Crashed, Self::Harmed];
        let word = text.trim_end_matches('*');
        styled
            .map(Self::name)
            .into_iter()
            .find(|name| *name == word)
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Finding {
    pub verdict: Verdict,
    /// What the look for harm saw, or why there was none.
    pub saw: String,
    /// The line by which the kernel said that it noticed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detection: Option<String>,
}

impl Finding {
    pub fn plain(verdict: Verdict, saw: String) -> Self {
        Self {
            verdict,
            saw,
            detection: None,
        }
    }
}

pub fn judge(console: &str, end: &End, detectors: &[Regex]) -> Finding {
    let lines: Vec<_> = console.lines().map(log::message).collect();
    let said = |kind: &str| {
        let found = lines
            .iter()
            .find_map(|line| line.strip_prefix(PREFIX)?.strip_prefix(kind));
        found.map(String::from)
    };
    let start = lines
        .iter()
        .position(|line| line.strip_prefix(PREFIX) == Some("mistake"));
    let (before, after) = lines.split_at(start.unwrap_or(lines.len()));
    let early = before.iter().find(|line| log::opens_report(line));
    let failure = said("failed: ")
        .or(early.map(|line| format!("before the mistake, the kernel reported `{line}`")))
        .or(start
            .is_none()
            .then(|| format!("no mistake was made: {end}")));
    if let Some(why) = failure {
        return Finding::plain(Verdict::Failed, why);
    }

    let after = &without_blocking_fault(after);
    let detects = |line: &str| detectors.iter().any(|detector| detector.is_match(line));
    let first = after
        .iter()
        .find(|line| detects(line) || log::opens_report(line));
    let detection = first
        .filter(|line| detects(line))
        .map(|line| line.to_string());
    let fault = (after.iter()).find(|line| line.starts_with("Oops: ") && !is_deliberate(line));
    let survived = matches!(end, End::Exited(_));
    let (verdict, saw) = match (said("harm: "), said("no harm: "), &detection, first) {
        (Some(harm), ..) => (Verdict::Harmed, harm),
        (None, Some(look), Some(_), _) if survived && fault.is_none() => (Verdict::Caught, look),
        (None, None, Some(_), _) if stopped_by_detector(after, detects) => {
            (Verdict::Caught, "the detector stopped the machine".into())
        }
        _ if !survived => (Verdict::Crashed, end.to_string()),
        (None, _, Some(_), _) if fault.is_some() => (Verdict::Crashed, "an oops followed".into()),
        (None, _, None, Some(report)) => (Verdict::Crashed, report.to_string()),
        (None, Some(look), ..) => (Verdict::Harmless, look),
        (None, None, ..) => (Verdict::Failed, format!("nothing looked for harm: {end}")),
    };
    Finding {
        verdict,
        saw,
        detection,
    }
}

/// Each of these reports is of a page fault, whose oops is the protection's doing.
const BLOCKING: [&str; 2] = ["ironheap: blocked access", "ironheap: out of bounds"];

fn without_blocking_fault<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let mut lines = lines.to_vec();
    let blocked = (lines.iter()).position(|line| BLOCKING.iter().any(|it| line.starts_with(it)));
    for part in ["BUG: unable to handle page fault", "Oops: "] {
        let next =
            blocked.and_then(|at| (at + 1..lines.len()).find(|&it| log::opens_report(lines[it])));
        match next {
            Some(index) if lines[index].starts_with(part) => drop(lines.remove(index)),
            _ => break,
        }
    }
    lines
}

/// Whether `line` is from a `BUG()`, by which detectors kill a task.
fn is_deliberate(line: &str) -> bool {
    line.starts_with("kernel BUG at ") || line.starts_with("Oops: invalid opcode")
}

/// Whether there was a panic, with nothing before it but detections and their `BUG()`.
fn stopped_by_detector(lines: &[&str], detects: impl Fn(&str) -> bool) -> bool {
    let mut others = (lines.iter())
        .filter(|line| log::opens_report(line) && !detects(line) && !is_deliberate(line));
    others.next().is_some_and(|line| log::is_panic(line))
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    const MISTAKE: &str = "scorecard: mistake";
    const HARM: &str = "scorecard: harm: overlap";
    const NO_HARM: &str = "scorecard: no harm: no overlap";
    const DETECTION: &str = "ironheap: double free";
    const FAULT: &str = "Oops: general protection fault";
    const BLOCKED: &str = "ironheap: blocked access";
    const GUARD: &str = "ironheap: out of bounds";
    const PAGE: &str = "BUG: unable to handle page fault";
    const PANIC: &str = "Kernel panic - not syncing";

    #[test]
    fn each_course_of_events_has_its_verdict() {
        let detectors = [Regex::new("^ironheap: ").unwrap()];
        for (lines, expected) in [
            (&[MISTAKE, NO_HARM][..], Harmless),
            (&[MISTAKE, DETECTION, NO_HARM], Caught),
            (&[MISTAKE, DETECTION, PANIC], Caught),
            (&[MISTAKE, BLOCKED, PAGE, FAULT, NO_HARM], Caught),
            (&[MISTAKE, BLOCKED, PAGE, FAULT, PANIC], Caught),
            (&[MISTAKE, GUARD, PAGE, FAULT, NO_HARM], Caught),
            (
                &[MISTAKE, BLOCKED, PAGE, FAULT, PAGE, FAULT, NO_HARM],
                Crashed,
            ),
            (&[MISTAKE, DETECTION, PAGE, FAULT, NO_HARM], Crashed),
            (&[MISTAKE, HARM], Harmed),
            (&[MISTAKE, DETECTION, HARM], Harmed),
            (&[MISTAKE, FAULT, NO_HARM], Crashed),
            (&[MISTAKE, FAULT, DETECTION, NO_HARM], Crashed),
            (&[MISTAKE, DETECTION, FAULT, PANIC], Crashed),
            (&[MISTAKE, DETECTION, FAULT, NO_HARM], Crashed),
            (&[MISTAKE, NO_HARM, PANIC], Crashed),
            (&[MISTAKE, DETECTION], Failed),
            (&[DETECTION, MISTAKE, NO_HARM], Failed),
            (&[NO_HARM], Failed),
        ] {
            let end = if lines.contains(&PANIC) {
                End::Stopped
            } else {
                End::Exited(0)
            };
            let console: String = lines
                .iter()
                .map(|line| format!("[ 1.0] {line}\n"))
                .collect();
            assert_eq!(
                judge(&console, &end, &detectors).verdict,
                expected,
                "{lines:?}"
            );
        }
    }
}
