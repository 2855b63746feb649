// SPDX-License-Identifier: GPL-2.0
//! The frame of a report that its reader should look at first.

use super::frame::Frame;
use super::names;
use super::owner::Owner;
use super::sources::Atlas;
use crate::files;
use crate::guest::log;

/// The stacks of a report, the most telling first.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Stack {
    Caught,
    Freed,
    Allocated,
}

impl Stack {
    /// The one that a line which is not indented begins. Ironheap, KASAN and KFENCE word it alike.
    fn begun_by(message: &str) -> Self {
        match message.split_once(" by").unwrap_or_default().0 {
            "Freed" | "freed" => Self::Freed,
            "Allocated" | "allocated" => Self::Allocated,
            _ => Self::Caught,
        }
    }
}

/// Such as `in my_open at my.c:12 [my]`.
pub fn of<'a>(report: &'a str, atlas: &Atlas<'a>) -> Option<String> {
    let (mut stack, mut frames) = (Stack::Caught, Vec::new());
    for line in report.lines() {
        let message = log::message(line);
        if !message.starts_with(' ') {
            stack = Stack::begun_by(message);
        }
        frames.extend(Frame::in_line(line).map(|frame| (stack, frame)));
    }
    frames.sort_by_key(|(stack, _)| *stack);
    let first_of = |owner| frames.iter().find(|it| atlas.owner(&it.1) == owner);
    let (stack, frame) = first_of(Owner::User).or_else(|| first_of(Owner::Other))?;
    let relation = match stack {
        Stack::Caught => "in",
        Stack::Freed => "on an object that was freed in",
        Stack::Allocated => "on an object that was allocated in",
    };
    let module = frame.module.map(|name| format!(" [{name}]"));
    let (place, module) = (place_of(frame, atlas), module.unwrap_or_default());
    Some(format!("{relation} {place}{module}"))
}

/// The innermost line that is not in some helper from a header.
fn place_of<'a>(frame: &Frame<'a>, atlas: &Atlas<'a>) -> String {
    let locations = atlas.locations(frame);
    let users = locations.iter().find(|it| it.is_users);
    let in_c = || (locations.iter()).find(|it| files::has_extension(&it.in_tree, &["c"]));
    match users.or_else(in_c).or(locations.last()) {
        Some(location) => format!("{} {location}", location.function),
        None => names::demangle(frame.function),
    }
}
