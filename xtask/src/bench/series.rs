// SPDX-License-Identifier: GPL-2.0
//! Which suite is measured on which clock, and what its results are called.

use super::suite::{Boot, Format, Suite};
use crate::flags::Clock;
use crate::guest::Accelerator;
use crate::results::{is_size, WALL_SUFFIX};

/// One suite on one clock: one block of the table.
pub struct Series<'a> {
    pub suite: &'a Suite,
    /// `None` if the suite's readings are sizes.
    pub clock: Option<Clock>,
    /// Wall time that stands beside the instruction counts of the same run.
    pub beside: bool,
}

/// The clock that a run's verdict rests on, and whether wall time is added to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clocks {
    pub main: Clock,
    pub wall_beside: bool,
}

impl Clocks {
    pub fn choose(only: Option<Clock>, accelerator: Accelerator) -> Self {
        let emulated = accelerator == Accelerator::Tcg;
        let steadiest = if emulated {
            Clock::Instructions
        } else {
            Clock::Wall
        };
        Self {
            main: only.unwrap_or(steadiest),
            wall_beside: only.is_none() && emulated,
        }
    }

    /// Only an emulator can count instructions.
    pub fn accelerator(self, available: Accelerator) -> Accelerator {
        match self.main {
            Clock::Instructions => Accelerator::Tcg,
            Clock::Wall => available,
        }
    }
}

impl<'a> Series<'a> {
    pub fn plan(suites: &'a [Suite], clocks: Clocks) -> Vec<Self> {
        let series = |suite, clock: Option<Clock>| Self {
            suite,
            clock,
            beside: clock == Some(Clock::Wall) && clocks.main == Clock::Instructions,
        };
        let main = suites
            .iter()
            .map(|suite| match (suite.format, &suite.unit) {
                // Its tests sleep, and run for set times.
                (Format::Phoronix, _) => series(suite, Some(Clock::Wall)),
                (Format::Lines, Some(unit)) if is_size(unit) => series(suite, None),
                (Format::Lines, _) => series(suite, Some(clocks.main)),
            });
        let mut plan: Vec<_> = main.collect();
        let counted = plan
            .iter()
            .filter(|it| it.clock == Some(Clock::Instructions));
        let beside: Vec<_> = counted
            .map(|it| series(it.suite, Some(Clock::Wall)))
            .collect();
        plan.extend(beside.into_iter().filter(|_| clocks.wall_beside));
        plan
    }

    /// The name of `row` in `results.json`.
    pub fn benchmark(&self, row: &str) -> String {
        let suffix = if self.beside { WALL_SUFFIX } else { "" };
        format!("{}/{row}{suffix}", self.suite.name)
    }

    /// The names of one kind of its rows.
    pub fn benchmarks(&self, kind: fn(&Boot) -> &[String]) -> Vec<String> {
        let rows = self.suite.boots.iter().flat_map(kind);
        rows.map(|row| self.benchmark(row)).collect()
    }

    pub fn unit(&self) -> &str {
        match (&self.suite.unit, self.clock) {
            (Some(unit), _) => unit,
            (None, Some(Clock::Instructions)) => "instructions",
            (None, _) => "ns",
        }
    }

    /// The clock as a reader is told of it.
    pub fn measure(&self) -> &str {
        match self.clock {
            Some(Clock::Instructions) => "guest instructions",
            Some(Clock::Wall) => "wall time",
            None => self.unit(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planned(only: Option<Clock>, accelerator: Accelerator) -> Vec<String> {
        let suites = [("time", ""), ("size", "unit = 'KiB'")].map(|(name, unit)| Suite {
            name: name.into(),
            ..toml::from_str(&format!(
                "description = ''\ncommand = ''\nboot = []\n{unit}"
            ))
            .unwrap()
        });
        Series::plan(&suites, Clocks::choose(only, accelerator))
            .iter()
            .map(|series| format!("{} {}", series.benchmark("row"), series.unit()))
            .collect()
    }

    #[test]
    fn emulation_counts_instructions_and_adds_wall_time() {
        assert_eq!(
            planned(None, Accelerator::Tcg),
            ["time/row instructions", "size/row KiB", "time/row:wall ns"]
        );
    }

    #[test]
    fn kvm_measures_wall_time() {
        assert_eq!(
            planned(None, Accelerator::Kvm),
            ["time/row ns", "size/row KiB"]
        );
    }

    #[test]
    fn a_chosen_clock_is_the_only_one() {
        assert_eq!(
            planned(Some(Clock::Instructions), Accelerator::Tcg),
            ["time/row instructions", "size/row KiB"]
        );
    }

    #[test]
    fn counting_instructions_emulates_despite_kvm() {
        let clocks = Clocks::choose(Some(Clock::Instructions), Accelerator::Kvm);
        assert_eq!(clocks.accelerator(Accelerator::Kvm), Accelerator::Tcg);
    }
}
