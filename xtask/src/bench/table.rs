// SPDX-License-Identifier: GPL-2.0
//! The terminal table: medians, and ratios against the first profile.

use std::iter;

use super::results::Results;
use super::series::Series;
use super::stats;
use super::suite::Better;

type Line = Vec<String>;

pub struct Table<'a> {
    pub series: &'a Series<'a>,
    /// The baseline first.
    pub profiles: &'a [String],
    pub results: &'a Results,
}

impl Table<'_> {
    pub fn render(&self) -> String {
        let suite = self.series.suite;
        let rows: Vec<_> = suite.boots.iter().flat_map(|boot| &boot.rows).collect();
        let controls = suite.boots.iter().flat_map(|boot| &boot.controls);

        let mut lines = vec![self.header()];
        lines.extend(rows.iter().map(|row| self.figures(row, "")));
        if self.profiles.len() > 1 && !rows.is_empty() {
            lines.push(self.summary("geometric mean", |profile| self.mean(profile, &rows)));
            lines.push(self.summary("worst", |profile| self.worst(profile, &rows)));
        }
        lines.extend(controls.map(|row| self.figures(row, " (control)")));

        let better = match suite.better {
            Better::Lower => "lower",
            Better::Higher => "higher",
        };
        format!(
            "{}: {}; {}, {better} is better; runs: {}\n{}",
            suite.name,
            suite.description,
            self.series.measure(),
            suite.runs,
            align(&lines)
        )
    }

    /// A label, then each profile's median, spread and (but for the baseline) ratio.
    fn line(&self, label: String, cells: impl Fn(&str) -> [String; 3]) -> Line {
        let columns =
            self.profiles.iter().enumerate().flat_map(|(index, name)| {
                cells(name).into_iter().take(if index == 0 { 2 } else { 3 })
            });
        iter::once(label).chain(columns).collect()
    }

    fn header(&self) -> Line {
        let repeated = |profile: &str| {
            let mut rows = self.series.suite.boots.iter().flat_map(|b| b.all_rows());
            rows.any(|row| self.samples(profile, row).len() > 1)
        };
        self.line(String::new(), |profile| {
            let spread = if repeated(profile) { "spread" } else { "" };
            [profile, spread, "ratio"].map(String::from)
        })
    }

    fn figures(&self, row: &str, mark: &str) -> Line {
        self.line(format!("{row}{mark}"), |profile| {
            let samples = self.samples(profile, row);
            [
                stats::median(samples).map(figure),
                stats::spread(samples).map(|spread| format!("{:.2}%", spread * 100.0)),
                self.ratio(profile, row).map(|ratio| format!("{ratio:.3}")),
            ]
            .map(Option::unwrap_or_default)
        })
    }

    /// `summarise` gives a note and a ratio.
    fn summary(&self, label: &str, summarise: impl Fn(&str) -> Option<(String, f64)>) -> Line {
        self.line(label.into(), |profile| match summarise(profile) {
            Some((note, ratio)) if profile != self.profiles[0] => {
                [note, String::new(), format!("{ratio:.3}")]
            }
            _ => Default::default(),
        })
    }

    fn mean(&self, profile: &str, rows: &[&String]) -> Option<(String, f64)> {
        let ratios: Option<Vec<_>> = rows.iter().map(|row| self.ratio(profile, row)).collect();
        Some((String::new(), stats::geometric_mean(&ratios?)?))
    }

    fn worst(&self, profile: &str, rows: &[&String]) -> Option<(String, f64)> {
        let ratios = rows
            .iter()
            .filter_map(|row| Some((row.to_string(), self.ratio(profile, row)?)));
        ratios.max_by(|(_, a), (_, b)| match self.series.suite.better {
            Better::Lower => a.total_cmp(b),
            Better::Higher => b.total_cmp(a),
        })
    }

    fn ratio(&self, profile: &str, row: &str) -> Option<f64> {
        let median = |profile| stats::median(self.samples(profile, row));
        Some(median(profile)? / median(&self.profiles[0])?)
    }

    fn samples(&self, profile: &str, row: &str) -> &[f64] {
        self.results.samples(profile, &self.series.benchmark(row))
    }
}

/// At least four significant digits.
fn figure(value: f64) -> String {
    let decimals = (3.0 - value.log10().floor()).max(0.0) as usize;
    format!("{value:.decimals$}")
}

/// Labels to the left and figures to the right, leaving out empty columns.
fn align(lines: &[Line]) -> String {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> = (0..lines[0].len()).filter_map(width).collect();
    let mut text = String::new();
    for line in lines {
        let mut padded = format!("  {:<1$}", line[0], widths[0]);
        for (cell, &width) in line.iter().zip(&widths).skip(1) {
            if width > 0 {
                padded += &format!("  {cell:>width$}");
            }
        }
        text += padded.trim_end();
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::suite::Suite;
    use crate::flags::Clock;

    /// `runs` holds, for each boot, a profile and its figures for `a`, `b` and `c`.
    fn render(better: &str, profiles: &[&str], runs: &[(&str, [f64; 3])]) -> String {
        let text = format!(
            "description = 'one call'\ncommand = ''\nbetter = '{better}'\n\
             [[boot]]\nrows = ['a', 'b']\ncontrols = ['c']"
        );
        let suite = Suite {
            name: "demo".into(),
            ..toml::from_str(&text).unwrap()
        };
        let series = Series {
            suite: &suite,
            clock: Some(Clock::Instructions),
            beside: false,
        };
        let mut results = Results::default();
        for (profile, figures) in runs {
            for (row, figure) in ["a", "b", "c"].iter().zip(figures) {
                results.record(profile, &series, row, *figure);
            }
        }
        let profiles: Vec<_> = profiles.iter().map(ToString::to_string).collect();
        let table = Table {
            series: &series,
            profiles: &profiles,
            results: &results,
        };
        table.render()
    }

    const RUNS: [(&str, [f64; 3]); 4] = [
        ("old", [199.0, 10000.0, 5.0]),
        ("new", [50.0, 10000.0, 50.0]),
        ("old", [201.0, 10000.0, 5.0]),
        ("new", [50.0, 10000.0, 50.0]),
    ];

    #[test]
    fn controls_stay_out_of_the_mean_and_the_worst() {
        assert_eq!(
            render("lower", &["old", "new"], &RUNS),
            "demo: one call; guest instructions, lower is better; runs: 3
                    old  spread    new  spread   ratio
  a               200.0   1.00%  50.00   0.00%   0.250
  b               10000   0.00%  10000   0.00%   1.000
  geometric mean                                 0.500
  worst                              b           1.000
  c (control)     5.000   0.00%  50.00   0.00%  10.000
"
        );
    }

    #[test]
    fn the_worst_is_the_lowest_when_higher_is_better() {
        let table = render("higher", &["old", "new"], &RUNS);
        let worst = table.lines().find(|line| line.contains("worst")).unwrap();
        assert!(worst.split_whitespace().eq(["worst", "a", "0.250"]));
    }

    #[test]
    fn one_run_of_one_profile_has_no_spread_or_ratio() {
        assert_eq!(
            render("lower", &["old"], &RUNS[..1]),
            "demo: one call; guest instructions, lower is better; runs: 3
                 old
  a            199.0
  b            10000
  c (control)  5.000
"
        );
    }
}
