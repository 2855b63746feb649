// SPDX-License-Identifier: GPL-2.0

//! How much of the machine a scan takes, so that it catches up with the writes and ends.
//!
//! Each round reads what was written during the last. That shrinks only if reading is faster than
//! writing, which may take CPUs away from the writers.

use crate::crew::Crew;

/// How long a pause may take.
const PAUSE_NS: u64 = 1_000_000;
/// About what a CPU can read in that time, even in an emulator.
const BYTES_IN_PAUSE: usize = 1 << 20;

/// With less than so many pauses' worth left, the end is worth hurrying for.
const PAUSES_IN_ENDGAME: usize = 16;

/// After so many failures a pause may take longer, and twice as long again after every other one.
const PATIENT_PAUSES: u32 = 8;

/// How hard a scan works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Zeal(pub(crate) u8);

impl Zeal {
    /// It uses every CPU, before all but real-time tasks.
    pub const MOST: Self = Self(4);

    /// The next higher.
    pub fn raised(self) -> Self {
        Self(self.0 + 1).min(Self::MOST)
    }

    /// The tasks that work for it on a machine with so many `cpus`.
    pub fn crew(self, cpus: usize) -> Crew {
        let share = [4, 2, 1, 0, 0][usize::from(self.min(Self::MOST).0)];
        Crew {
            size: (cpus >> share).max(cpus.min(2)),
            is_urgent: self == Self::MOST,
            is_for_scan: true,
        }
    }

    /// How many bytes a task reads for the scan for each that it allocates.
    pub fn help_ratio(self) -> usize {
        [0, 16, 64, 256, 256][usize::from(self.min(Self::MOST).0)]
    }
}

/// What follows a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Another.
    Round,
    /// A pause of at most so many nanoseconds.
    Pause(u64),
}

/// One scan's way to its end. Sizes are in bytes to read.
#[derive(Debug, Default)]
pub struct Convergence {
    first: usize,
    reread: usize,
    last: Option<usize>,
    failed_pauses: u32,
    is_endgame: bool,
}

impl Convergence {
    /// Hears of a round that has taken so much `work`, and raises `zeal` if it must. If the round
    /// `is_typical`, it says something about how fast the machine writes.
    pub fn after_round(
        &mut self,
        work: usize,
        is_typical: bool,
        cpus: usize,
        zeal: &mut Zeal,
    ) -> Next {
        let Some(last) = self.last.replace(work) else {
            self.first = work;
            return Next::Round;
        };
        self.reread += work;
        let growth = (self.failed_pauses.saturating_sub(PATIENT_PAUSES) / 2).min(16);
        let fitting = (BYTES_IN_PAUSE * cpus) << growth;
        self.is_endgame = work <= PAUSES_IN_ENDGAME * fitting;
        let is_stuck = is_typical && work > last / 2;
        if work <= fitting || is_stuck && *zeal == Zeal::MOST && work > last - last / 8 {
            return Next::Pause(PAUSE_NS << growth);
        }
        if is_stuck {
            *zeal = zeal.raised();
        }
        Next::Round
    }

    /// Hears that a pause has been given up because some CPU did not stop in time.
    pub fn after_failed_pause(&mut self) {
        self.failed_pauses += 1;
    }

    /// Hears that a pause had too much to do, and returns the zeal to go on with. Its harvest looks
    /// at all tables that were used during the last, so a larger crew leaves it fewer.
    pub fn after_crowded_pause(&mut self, zeal: Zeal) -> Zeal {
        self.failed_pauses += u32::from(zeal == Zeal::MOST);
        zeal.raised()
    }

    /// The crew for the next step.
    pub fn crew(&self, zeal: Zeal, cpus: usize) -> Crew {
        let crew = zeal.crew(cpus);
        Crew {
            is_urgent: crew.is_urgent || self.is_endgame,
            ..crew
        }
    }

    /// The zeal to start the next scan with, after one that began with `first` and ended with
    /// `last`. Rereading is wasted, so it is worth some zeal to avoid much of it.
    pub fn next_zeal(&self, first: Zeal, last: Zeal) -> Zeal {
        let next = match self.reread {
            reread if reread > self.first / 2 => last.max(first.raised()),
            reread if reread > self.first / 32 => first,
            _ => Zeal(first.0.saturating_sub(1)),
        };
        next.min(Zeal(Zeal::MOST.0 - 1))
    }
}
