// SPDX-License-Identifier: GPL-2.0

//! All of the layer's state, and what the system asks of it between rotations and scans.

use crate::budget::LEAST_GAIN;
use crate::convergence::Zeal;
use crate::frames::FrameSet;
use crate::harvest::Unsplit;
use crate::history::Histories;
use crate::layout::{Class, CELLS, CLASSES, ENTRIES};
use crate::pacer::{Accounts, Need, Pacer, Threads};
use crate::raw::blocks::Frames;
use crate::raw::pages::{leak, zeroed, Guarded, Plain};
use crate::raw::ram::{Ram, RamFrames};
use crate::raw::roots::Roots;
use crate::raw::tables::Reservation;
use crate::raw::targets::Targets;
use crate::statistics::Statistic;
use crate::windows::{NoAlias, Windows};
use core::array;
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use ironheap_base::{Address, Frame};

/// What a scan shares with the tasks that help it, and with those that watch the accounts.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) is_under_way: AtomicBool,
    pub(crate) zeal: AtomicU8,
    /// What had died since the last scan when this one began.
    pub(crate) dead_at_start: AtomicUsize,
    /// Whether memory dies much faster than it comes back, as of the last poll.
    is_overrun: AtomicBool,
    /// Whether pending pages may be read now, and how many allocations are doing so.
    pub(crate) is_reading: AtomicBool,
    pub(crate) helpers: AtomicUsize,
    /// What has been read in this scan, and the work of this round.
    pub(crate) bytes: AtomicUsize,
    pub(crate) work: AtomicUsize,
}

impl Progress {
    #[inline(always)]
    pub(crate) fn zeal(&self) -> Zeal {
        Zeal(self.zeal.load(Relaxed))
    }

    pub(crate) fn raise_zeal(&self, to: Zeal) {
        if self.zeal() < to {
            self.zeal.fetch_max(to.0, Relaxed);
        }
    }
}

/// The parts that change by ordinary writes. None of them leads into the machine's store.
struct Unguarded<M: Ram> {
    frames: FrameSet<M>,
    targets: Targets<M>,
    unsplit: Unsplit,
    closed_cells: [AtomicUsize; CLASSES],
    progress: Progress,
}

/// The layer. It lies in the machine's store, as it decides where that is written.
pub struct Temporal<M: Ram, T: 'static> {
    pub(crate) windows: &'static Windows<M>,
    pub(crate) pacer: &'static Pacer<T>,
    pub(crate) histories: Histories<M>,
    pub(crate) frames: &'static FrameSet<M>,
    pub(crate) targets: &'static Targets<M>,
    pub(crate) unsplit: &'static Unsplit,
    /// For each class, how many cells have been closed since the last scan began.
    pub(crate) closed_cells: &'static [AtomicUsize; CLASSES],
    pub(crate) progress: &'static Progress,
}

impl<M: Ram, T: Threads> Temporal<M, T> {
    /// Makes it, if there is memory. It knows of no RAM yet.
    pub fn start(
        reservation: Reservation<M>,
        pacer: &'static Pacer<T>,
        request: M::Request,
    ) -> Option<&'static Self> {
        let windows = leak::<Guarded<M>, _>(Windows::new(reservation, request)?, request)?;
        let unguarded = Unguarded {
            frames: FrameSet::new(request)?,
            targets: Targets::new(windows.layout().bytes, request)?,
            unsplit: Unsplit {
                pages: zeroed::<Plain<M>, _>(ENTRIES, request)?,
                count: AtomicUsize::new(0),
                lowest: AtomicUsize::new(0),
            },
            closed_cells: array::from_fn(|_| AtomicUsize::new(0)),
            progress: Progress::default(),
        };
        let unguarded = leak::<Plain<M>, _>(unguarded, request)?;
        let layer = Self {
            windows,
            pacer,
            histories: Histories::new(request)?,
            frames: &unguarded.frames,
            targets: &unguarded.targets,
            unsplit: &unguarded.unsplit,
            closed_cells: &unguarded.closed_cells,
            progress: &unguarded.progress,
        };
        leak::<Guarded<M>, _>(layer, request)
    }

    /// Its windows.
    #[inline(always)]
    pub fn windows(&self) -> &'static Windows<M> {
        self.windows
    }

    /// [`Windows::map`], which also asks for a scan if cells have run out and one may help.
    #[inline(always)]
    pub fn map(&self, frames: Frames, request: M::Request) -> Result<Address, NoAlias> {
        let alias = self.windows.map(frames, request);
        if alias == Err(NoAlias::AllUsed) {
            self.pacer.want_scan(Need::AtLeisure);
        }
        alias
    }

    /// Makes the state for frames that may become RAM. It sleeps, and fails if there is no memory.
    pub fn prepare_ram(&self, frames: Range<Frame>, request: M::Request) -> Option<()> {
        self.frames.prepare(frames, request)
    }

    /// Has scans read frames that have been prepared. It sleeps.
    pub fn add_ram(&self, frames: RamFrames) {
        self.frames.add_ram(frames)
    }

    /// Sleeps until no scan reads these frames.
    pub fn remove_ram(&self, frames: Range<Frame>) {
        self.frames.remove_ram(frames);
        M::wait_for_readers();
    }

    /// Has the scan under way read these frames again. It can be called in any context.
    #[inline]
    pub fn note_written(&self, first: Frame, count: usize) {
        self.frames.add(first, count)
    }

    pub(crate) fn accounts(&self) -> Accounts {
        self.pacer.review(self.histories.bytes(), M::possible())
    }

    /// Whether a quarter of the cells of some class have been closed since the last scan.
    pub(crate) fn is_short_of_cells(&self) -> bool {
        Class::all().any(|class| {
            let cells = self.windows.layout().spans(class) * CELLS;
            self.closed_cells[class.index()].load(Relaxed) >= cells / 4
        })
    }

    /// Looks at the accounts, and wakes or hurries whoever must act. Returns how much this CPU may
    /// allocate before it should call again. It can be called in any context.
    pub fn poll(&self) -> usize {
        let (accounts, progress) = (self.accounts(), self.progress);
        let is_under_way = progress.is_under_way.load(SeqCst);
        let beyond = accounts.new_dead.saturating_sub(match is_under_way {
            true => progress.dead_at_start.load(Relaxed),
            false => accounts.budget.dead,
        });
        // Each sixteenth of the budget that dies meanwhile is worth one step.
        let steps =
            (1..=Zeal::MOST.0).filter(|&it| beyond >= accounts.budget.dead / 16 * usize::from(it));
        let zeal = Zeal(steps.count() as u8);
        if is_under_way {
            progress.raise_zeal(zeal);
        } else if accounts.is_scan_due() || self.is_short_of_cells() {
            self.pacer.threads.wake_scanner();
        }
        let is_overrun = zeal == Zeal::MOST || accounts.is_rotation_overdue;
        if self.is_overrun() != is_overrun {
            progress.is_overrun.store(is_overrun, Relaxed);
        }
        let cpus = M::possible().next_power_of_two().trailing_zeros();
        ((accounts.budget.dead / 16) >> cpus).max(LEAST_GAIN / 4)
    }

    /// Whether tasks that allocate much should wait, as of the last [`Temporal::poll`].
    #[inline(always)]
    pub fn is_overrun(&self) -> bool {
        self.progress.is_overrun.load(Relaxed)
    }

    /// The value of `statistic`.
    pub fn statistic(&self, statistic: Statistic, roots: &impl Roots) -> usize {
        let (pacer, counters) = (self.pacer, &self.pacer.counters);
        match statistic {
            Statistic::QuarantineBytes => roots.heap().quarantined_bytes(),
            Statistic::QuarantineLimit => pacer.budget().quarantine,
            Statistic::DeadBytes => pacer.threads.dead_bytes(),
            Statistic::DeadLimit => pacer.budget().dead,
            Statistic::HistoryBytes => self.histories.bytes(),
            Statistic::TableBytes => self.windows.table_bytes(),
            Statistic::Rotations => counters.rotations.load(Relaxed),
            Statistic::ReleasedBytes => counters.released_bytes.load(Relaxed),
            Statistic::Scans => counters.scans.load(Relaxed),
            Statistic::BlockedPages => counters.blocked_pages.load(Relaxed),
            Statistic::LongestPauseNs => counters.longest_pause_ns.load(Relaxed),
            Statistic::LastPauseNs => counters.last_pause_ns.load(Relaxed),
            Statistic::LastScanBytes => counters.last_scan_bytes.load(Relaxed),
            Statistic::LastScanRounds => counters.last_scan_rounds.load(Relaxed),
        }
    }
}
