// SPDX-License-Identifier: GPL-2.0
//! One report, with the source of its frames and without what only tells how it came to be printed.

use super::frame::{self, Frame};
use super::names;
use super::owner::Owner;
use super::sources::Atlas;
use crate::guest::log;

/// Its `BUG()` is how Ironheap ends a task, so the registers there say nothing of the mistake.
const OUR_BUG: &str = "RIP: 0010:ironheap_log_violation+";

pub fn of<'a>(report: &'a str, atlas: &Atlas<'a>) -> String {
    let folds = !is_about_ironheap(report, atlas);
    let (mut shown, mut folded) = (Vec::new(), Vec::new());
    // Further down, the machinery is a caller like any other, as in a page fault.
    let mut is_at_top = true;
    for line in telling_lines(report) {
        let frame = Frame::in_line(line);
        if let Some(frame) = frame.filter(|_| frame::margin(line).is_some()) {
            match atlas.owner(&frame) {
                Owner::Ironheap if folds => folded.push((line, frame)),
                Owner::Machinery if is_at_top => folded.push((line, frame)),
                _ => {
                    is_at_top = false;
                    shown.extend(fold(&std::mem::take(&mut folded), atlas));
                    shown.extend(inlined_in(line, &frame, atlas));
                    shown.push(with_source(line, Some(&frame), atlas));
                }
            }
            continue;
        }
        is_at_top |= line.ends_with(':');
        shown.extend(fold(&std::mem::take(&mut folded), atlas));
        shown.push(with_source(line, frame.as_ref(), atlas));
    }
    shown.extend(fold(&folded, atlas));
    shown.join("\n")
}

/// Whether Ironheap itself crashed, warned or got stuck, so that its frames are the ones to see.
fn is_about_ironheap<'a>(report: &'a str, atlas: &Atlas<'a>) -> bool {
    let mut messages = report.lines().map(log::message);
    let headline = messages
        .find(|it| log::opens_report(it))
        .unwrap_or_default();
    let mut stops = (messages.filter(|it| it.starts_with("RIP: "))).filter_map(Frame::in_line);
    !headline.starts_with("ironheap: ")
        && (headline.contains(" mm/ironheap/")
            || stops.any(|frame| atlas.owner(&frame) == Owner::Ironheap))
}

/// Leaves out the registers of [`OUR_BUG`], and the guesses between frames that are certain.
/// Those at the end of a stack stay: the unwinder has lost its way, and they are all there is.
fn telling_lines(report: &str) -> Vec<&str> {
    let (mut kept, mut guesses) = (Vec::new(), Vec::new());
    let mut is_in_our_bug = false;
    for line in report.lines() {
        let message = log::message(line);
        is_in_our_bug = message.starts_with(OUR_BUG) || is_in_our_bug && shows_registers(message);
        if frame::is_guess(message) {
            guesses.push(line);
        } else if !is_in_our_bug && !message.contains("-[ cut here ]-") {
            if Frame::in_line(line).is_some() {
                guesses.clear();
            }
            kept.append(&mut guesses);
            kept.push(line);
        }
    }
    [kept, guesses].concat()
}

fn shows_registers(message: &str) -> bool {
    message
        .split_once(": ")
        .is_some_and(|(name, _)| name.len() <= 4)
}

/// One line for all of `frames`, which names the one that was called from outside.
fn fold<'a>(frames: &[(&'a str, Frame<'a>)], atlas: &Atlas<'a>) -> Option<String> {
    let (line, outermost) = frames.last()?;
    Some(match frames.len() {
        1 => with_source(line, Some(outermost), atlas),
        count => format!(
            "{}({count} frames of the allocator and the report, from {})",
            frame::margin(line)?,
            names::demangle(outermost.function)
        ),
    })
}

/// They go above their caller, like any other frame.
fn inlined_in<'a>(line: &str, frame: &Frame<'a>, atlas: &Atlas<'a>) -> Vec<String> {
    let margin = frame::margin(line).unwrap_or_default();
    let inlined = atlas.locations(frame).split_last().map(|(_, rest)| rest);
    (inlined.unwrap_or_default().iter())
        .map(|location| format!("{margin}{} (inlined) {location}", location.function))
        .collect()
}

fn with_source<'a>(line: &str, frame: Option<&Frame<'a>>, atlas: &Atlas<'a>) -> String {
    let line = names::demangle(line);
    match frame.and_then(|frame| atlas.locations(frame).last()) {
        Some(location) => format!("{line} {location}"),
        None => line,
    }
}
