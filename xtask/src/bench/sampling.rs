// SPDX-License-Identifier: GPL-2.0
//! Takes one sample of each row of a boot, so that a row that fails spares the rest.

use anyhow::Result;

use super::output;
use super::reading::Reading;
use super::series::Series;
use super::suite::Boot;
use crate::guest::{log, End, Outcome};
use crate::profile::Profile;
use crate::results::{Entry, Problem};

pub struct Sampler<'a> {
    pub profile: &'a Profile,
    pub series: &'a Series<'a>,
    pub boot: &'a Boot,
}

impl Sampler<'_> {
    /// `run` boots a guest for the given rows, and `keep` stores a failed one's log.
    ///
    /// The first row without a reading is blamed, and those after it get a fresh
    /// guest, until two guests in a row have measured nothing.
    pub fn sample(
        &self,
        mut rows: Vec<&String>,
        run: impl Fn(&[&String]) -> Outcome,
        keep: impl Fn(&Outcome) -> Result<String>,
    ) -> Result<Vec<Entry>> {
        let (mut entries, mut was_fruitless) = (Vec::new(), false);
        while !rows.is_empty() {
            let outcome = run(&rows);
            if let Some(reason) = outcome.not_in_effect(self.profile).into_iter().next() {
                let problem = Problem::NotInEffect { reason };
                entries.extend(rows.iter().map(|row| self.unmeasured(row, &problem)));
                break;
            }
            let (mut readings, missing) = self.read(&outcome, &rows);
            let is_fruitless = readings.is_empty();
            let blamed = if is_fruitless && was_fruitless {
                missing.len()
            } else {
                1
            };
            rows = missing.iter().skip(blamed).map(|(row, _)| *row).collect();
            was_fruitless = is_fruitless;

            readings.extend(
                missing
                    .into_iter()
                    .take(blamed)
                    .map(|(row, why)| failure(row, why)),
            );
            let has_failed = readings.iter().any(|reading| reading.value.is_err());
            let log = if has_failed {
                keep(&outcome)?
            } else {
                String::new()
            };
            entries.extend(
                readings
                    .into_iter()
                    .map(|reading| self.entry(reading, &log)),
            );
        }
        Ok(entries)
    }

    /// What is settled, and the rows without a reading, each with the reason.
    fn read<'r>(
        &self,
        outcome: &Outcome,
        rows: &[&'r String],
    ) -> (Vec<Reading>, Vec<(&'r String, String)>) {
        let trouble = trouble(outcome);
        let (mut readings, mut missing) = (Vec::new(), Vec::new());
        for &row in rows {
            let may_be_zero = self.boot.parts.contains(row);
            match output::read(self.series.suite.format, &outcome.stdout, row, may_be_zero) {
                Ok(found) => readings.extend(found),
                Err(error) => missing.push((row, trouble.clone().unwrap_or(format!("{error:#}")))),
            }
        }
        match trouble {
            // No row can be blamed, or the kernel itself was unwell: trust nothing.
            Some(why) if missing.is_empty() || !log::reports(&outcome.console).is_empty() => {
                let all = rows.iter().map(|row| failure(row, why.clone()));
                (all.collect(), Vec::new())
            }
            _ => (readings, missing),
        }
    }

    /// The cell of a row that cannot be measured.
    pub fn unmeasured(&self, row: &str, problem: &Problem) -> Entry {
        Entry {
            problem: Some(problem.clone()),
            ..self.entry(failure(row, String::new()), "")
        }
    }

    fn entry(&self, reading: Reading, log: &str) -> Entry {
        let series = self.series;
        let (unit, better) = (reading.scale).unwrap_or((series.unit().into(), series.suite.better));
        Entry {
            profile: self.profile.name.clone(),
            benchmark: series.benchmark(&reading.row),
            unit,
            better,
            samples: reading.value.iter().copied().collect(),
            problem: reading.value.err().map(|reason| Problem::Failed {
                reason,
                log: log.to_owned(),
            }),
        }
    }
}

fn failure(row: &str, reason: String) -> Reading {
    Reading {
        row: row.to_owned(),
        scale: None,
        value: Err(reason),
    }
}

/// What went wrong in a boot, in one line.
pub fn trouble(outcome: &Outcome) -> Option<String> {
    let last_words = outcome.stderr.lines().rfind(|line| !line.trim().is_empty());
    match (
        log::reports(&outcome.console).first(),
        &outcome.end,
        last_words,
    ) {
        (Some(report), ..) => Some(format!("the kernel reported `{}`", report.headline)),
        (None, End::Exited(0), _) => None,
        (None, End::Exited(_), Some(words)) => Some(format!("{}: {words:.200}", outcome.end)),
        (None, end, _) => Some(end.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use super::*;
    use crate::bench::suite::Suite;
    use crate::profile::Tree;

    /// Each row's reading or status, and the number of boots.
    fn sample(guest: impl Fn(&[&String]) -> (End, String, &'static str)) -> (String, u32) {
        let text = "description = ''\ncommand = ''\n[[boot]]\nrows = ['a', 'b', 'c', 'd']";
        let suite: Suite = toml::from_str(text).unwrap();
        let sampler = Sampler {
            profile: &Profile {
                name: "p".into(),
                layers: Vec::new(),
                tree: Tree::Pristine,
            },
            series: &Series {
                suite: &suite,
                clock: None,
                beside: false,
            },
            boot: &suite.boots[0],
        };
        let boots = Cell::new(0);
        let run = |rows: &[&String]| {
            boots.set(boots.get() + 1);
            let (end, stdout, console) = guest(rows);
            Outcome {
                end,
                stdout,
                stderr: String::new(),
                console: console.into(),
                checks: Default::default(),
            }
        };
        let entries = sampler.sample(sampler.boot.all_rows().collect(), run, |_| Ok("log".into()));
        let cells = entries
            .unwrap()
            .into_iter()
            .map(|entry| match entry.problem {
                Some(problem) => problem.status().to_owned(),
                None => entry.samples[0].to_string(),
            });
        (cells.collect::<Vec<_>>().join(" "), boots.get())
    }

    const EVERY_ROW: &str = "d 4\nc 3\nb 2\na 1\n";

    #[test]
    fn a_sound_boot_gives_every_row() {
        let found = sample(|_| (End::Exited(0), EVERY_ROW.into(), ""));
        assert_eq!(found, ("1 2 3 4".into(), 1));
    }

    #[test]
    fn the_rows_after_one_that_hangs_get_another_guest() {
        let found = sample(|rows| {
            let before = rows.iter().take_while(|row| **row != "b");
            let end = match rows.iter().any(|row| *row == "b") {
                true => End::TimedOut(Duration::from_secs(1)),
                false => End::Exited(0),
            };
            (end, before.map(|row| format!("{row} 7\n")).collect(), "")
        });
        assert_eq!(found, ("7 failed 7 7".into(), 2));
    }

    #[test]
    fn a_command_that_never_works_is_tried_twice() {
        let found = sample(|_| (End::Exited(127), String::new(), ""));
        assert_eq!(found, (["failed"; 4].join(" "), 2));
    }

    #[test]
    fn the_readings_of_a_doubtful_boot_are_refused() {
        for (status, console) in [(3, ""), (0, "[ 1.0] WARNING: CPU: 0")] {
            let found = sample(|_| (End::Exited(status), EVERY_ROW.into(), console));
            assert_eq!(found, (["failed"; 4].join(" "), 1));
        }
    }
}
