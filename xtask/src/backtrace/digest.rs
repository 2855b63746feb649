// SPDX-License-Identifier: GPL-2.0
//! All the reports of a boot, in a length that someone would read.

use std::collections::HashMap;

use super::sources::Atlas;
use super::{frame, lead, listing, names};
use crate::guest::log::{self, Report};

/// How many different reports are shown whole, and how many at all.
const MAX_WHOLE: usize = 10;
const MAX_SHOWN: usize = 50;

/// A report, and those after it that differ only in their task, time and address.
struct Group<'a> {
    first: &'a Report,
    number: usize,
    count: usize,
}

pub struct Digest<'a> {
    groups: Vec<Group<'a>>,
    total: usize,
}

impl<'a> Digest<'a> {
    pub fn of(reports: &'a [Report]) -> Self {
        let (mut groups, mut places) = (Vec::new(), HashMap::new());
        for (number, first) in (1..).zip(reports) {
            let place = *places.entry(likeness(first)).or_insert(groups.len());
            if place == groups.len() {
                let count = 0;
                groups.push(Group {
                    first,
                    number,
                    count,
                });
            }
            groups[place].count += 1;
        }
        let total = reports.len();
        Self { groups, total }
    }

    /// The reports that are shown, whole or not.
    pub fn texts(&self) -> Vec<&'a str> {
        self.shown().map(|(group, _)| &*group.first.text).collect()
    }

    /// Each with whether it is shown whole. The last is, as it may be what ended the boot.
    fn shown(&self) -> impl Iterator<Item = (&Group<'a>, bool)> {
        (1..).zip(&self.groups).filter_map(|(rank, group)| {
            let is_whole = rank <= MAX_WHOLE || rank == self.groups.len();
            (is_whole || rank <= MAX_SHOWN).then_some((group, is_whole))
        })
    }

    pub fn show(&self, atlas: &Atlas<'a>) -> String {
        let (mut parts, mut told, mut is_cut) = (Vec::new(), 0, false);
        for (group, is_whole) in self.shown() {
            let body = match is_whole {
                true => listing::of(&group.first.text, atlas),
                false => names::demangle(&group.first.headline),
            };
            parts.push(format!("{}:\n{body}", self.heading(group, atlas)));
            told += group.count;
            is_cut |= !is_whole;
        }
        let advice = "`--console FILE` keeps the whole log.";
        match self.total - told {
            0 if is_cut => parts.push(format!("Some have only their first line here. {advice}")),
            0 => {}
            rest => parts.push(format!("That leaves out {rest} of them. {advice}")),
        }
        parts.join("\n\n")
    }

    fn heading(&self, group: &Group<'a>, atlas: &Atlas<'a>) -> String {
        let mut heading = format!("Report {} of {}", group.number, self.total);
        if group.count > 1 {
            heading += &format!(" (and {} more like it)", group.count - 1);
        }
        match lead::of(&group.first.text, atlas) {
            Some(lead) => format!("{heading}, {lead}"),
            None => heading,
        }
    }
}

/// What two reports of the same mistake have in common: the words of the first line, and the frames.
fn likeness(report: &Report) -> Vec<&str> {
    let is_number = |word: &&str| {
        let digits = word.trim_start_matches("0x").trim_end_matches([',', ':']);
        digits.chars().all(|c| c.is_ascii_hexdigit())
    };
    let words = report.headline.split(' ').filter(|word| !is_number(word));
    let messages = report.text.lines().skip(1).map(log::message);
    let frames = messages.filter(|it| it.contains("+0x") && !frame::is_guess(it));
    words.chain(frames).collect()
}
