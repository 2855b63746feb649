// SPDX-License-Identifier: GPL-2.0
//! Finding the kernel's complaints in its log.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{de, Deserialize, Deserializer};

/// How a line that opens a report begins.
const OPENINGS: &[&str] = &[
    "ironheap: ",
    "WARNING: ",
    "BUG: ",
    "kernel BUG at ",
    "Oops: ",
    "PANIC: ",
    "UBSAN: ",
    "ODEBUG: ",
    "INFO: task ",
    "INFO: trying to register non-static key",
    "usercopy: Kernel memory ",
    "rust_kernel: panicked",
    PANIC,
];
const PANIC: &str = "Kernel panic - ";
/// How the lines begin with which the kernel acts on what it has just complained of.
const SEQUELS: &[&str] = &[
    "BUG: unable to handle page fault",
    "kernel BUG at ",
    "Oops: ",
    "WARNING: CPU: ",
    "usercopy: ",
    PANIC,
];
const MAX_REPORT_LINES: usize = 240;

static OTHER_OPENINGS: LazyLock<Regex> = LazyLock::new(|| {
    let kmemleak = r"kmemleak: (\d+ new suspected|Cannot |Found object by alias|Trying to color|Freeing unknown)";
    Regex::new(&format!(
        r"^(BUG \S+ \(|list_(add|del) (corruption|double)|{kmemleak})"
    ))
    .unwrap()
});

pub struct Report {
    /// Its first line, without the timestamp.
    pub headline: String,
    /// That line and those that follow, up to the end of the backtrace.
    pub text: String,
}

/// `line` without the bracketed time and caller that printk puts first.
pub fn message(line: &str) -> &str {
    let is_prefix = |inside: &str| {
        inside
            .chars()
            .all(|c| c.is_ascii_digit() || " .TC][".contains(c))
    };
    match line
        .strip_prefix('[')
        .and_then(|rest| rest.split_once("] "))
    {
        Some((inside, message)) if is_prefix(inside) => message,
        _ => line,
    }
}

pub fn is_panic(message: &str) -> bool {
    message.starts_with(PANIC)
}

/// Whether `message` says that a CPU is stuck in the kernel.
pub fn is_stall(message: &str) -> bool {
    message.starts_with("watchdog: BUG: soft lockup")
        || message.starts_with("rcu: INFO: ") && message.contains("detected stall")
}

pub fn opens_report(message: &str) -> bool {
    OPENINGS.iter().any(|opening| message.starts_with(opening))
        || is_stall(message)
        || OTHER_OPENINGS.is_match(message)
}

fn ends_report(headline: &str, line: &str) -> bool {
    // After their backtrace, these say where the object was allocated and freed.
    if headline.starts_with("BUG: KASAN: ") || headline.starts_with("BUG: KFENCE: ") {
        return message(line).starts_with("=====");
    }
    line.ends_with("</TASK>") || line.contains("---[ end ")
}

/// Every report, in order. One crash may make several: a `BUG: ` and its `Oops: `.
pub fn reports(console: &str) -> Vec<Report> {
    let lines: Vec<_> = console.lines().collect();
    let openings = (0..lines.len()).filter(|&index| opens_report(message(lines[index])));
    openings
        .map(|index| {
            let rest = &lines[index..lines.len().min(index + MAX_REPORT_LINES)];
            let headline = message(lines[index]);
            let end = rest.iter().position(|line| ends_report(headline, line));
            Report {
                headline: headline.to_owned(),
                text: rest[..end.map_or(rest.len(), |end| end + 1)].join("\n"),
            }
        })
        .collect()
}

/// As [`reports`], but with one for each thing that went wrong, and no line in two of them.
pub fn incidents(console: &str) -> Vec<Report> {
    let mut found = Vec::new();
    let mut lines = console.lines().peekable();
    while let Some(first) = lines.find(|line| opens_report(message(line))) {
        let (headline, mut text) = (message(first), vec![first]);
        let mut has_backtrace = false;
        while let Some(line) = lines.next_if(|line| {
            let is_sequel = SEQUELS.iter().any(|it| message(line).starts_with(it));
            !opens_report(message(line)) || is_sequel && !has_backtrace
        }) {
            text.push(line);
            has_backtrace |= line.ends_with("Call Trace:");
            if ends_report(headline, line) || text.len() == MAX_REPORT_LINES {
                break;
            }
        }
        found.push(Report {
            headline: headline.to_owned(),
            text: text.join("\n"),
        });
    }
    found
}

/// Reads a file's list of regular expressions for lines of the log.
pub fn patterns<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Regex>, D::Error> {
    Vec::<String>::deserialize(input)?
        .iter()
        .map(|pattern| Regex::new(pattern).map_err(de::Error::custom))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_runs_to_the_end_of_its_backtrace() {
        let found = reports("[ 1.0] ok\n[ 1.1][ T1] WARNING: CPU: 0\n[ 1.2]  f+0x1\n[ 1.3]  </TASK>\n[ 1.4] later\n");
        assert_eq!(found.len(), 1);
        assert_eq!(found[0].headline, "WARNING: CPU: 0");
        assert_eq!(found[0].text.lines().count(), 3);
    }

    #[test]
    fn a_sanitizers_report_includes_the_objects_history() {
        let found = reports("BUG: KASAN: x\n </TASK>\nFreed by task 1:\n f+0x1\n======\nlater\n");
        assert!(found[0].text.ends_with(" f+0x1\n======"));
    }

    #[test]
    fn a_violation_and_its_oops_are_one_incident() {
        let console =
            "ironheap: a\nironheap: b\nFreed by f+0x1\nBUG: unable to handle page fault\nOops: d\n\
                       Call Trace:\n </TASK>\nlater\nWARNING: CPU: 0\nCall Trace:\nOops: e\n";
        let found = incidents(console);
        let sizes = (found.iter()).map(|it| (&*it.headline, it.text.lines().count()));
        assert_eq!(
            Vec::from_iter(sizes),
            [
                ("ironheap: a", 1),
                ("ironheap: b", 6),
                ("WARNING: CPU: 0", 2),
                ("Oops: e", 1)
            ]
        );
    }

    #[test]
    fn each_kind_of_report_is_found() {
        for line in [
            "ironheap: double free in kmalloc-64",
            "BUG: KFENCE: use-after-free read in f",
            "BUG kmalloc-64 (Not tainted): Poison overwritten",
            "WARNING: possible circular locking dependency detected",
            "rcu: INFO: rcu_preempt self-detected stall on CPU",
            "Oops: int3: 0000 [#1]",
            "kmemleak: 2 new suspected memory leaks",
        ] {
            assert_eq!(
                reports(&format!("[    2.000000] {line}")).len(),
                1,
                "{line}"
            );
        }
    }

    #[test]
    fn status_lines_are_not_reports() {
        let console = "[ 0.1] Ironheap slab: 4 CPUs\n[ 0.2] Speculative Return Stack Overflow: WARNING: See x\n\
                       [ 0.3] ironheap_kunit: loaded\n[ 0.4] kmemleak: Kernel memory leak detector disabled\n";
        assert!(reports(console).is_empty());
    }
}
