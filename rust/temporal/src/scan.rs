// SPDX-License-Identifier: GPL-2.0

//! A scan, which runs beside the machine and still misses no pointer.
//!
//! A candidate was freed before the scan began, so a pointer to it can only be a copy of an older
//! one. It is enough to have read each page at some time after its last write, as of one moment:
//!
//! 1. A harvest clears all dirty bits, and every page becomes pending.
//! 2. In each *round* all CPUs flush their TLBs, the pending pages are read, and a harvest makes
//!    those that have been written pending again.
//! 3. When few are, a pause does the same with all CPUs stopped. That is the moment.
//!
//! No page is read between a harvest and its flush, and none is half read when the pause begins.

use crate::convergence::{Convergence, Next, Zeal};
use crate::crew::Crew;
use crate::harvest::Harvest;
use crate::marking::sum_over_sections;
use crate::pacer::{Plan, Threads};
use crate::pause::{Ending, Pause};
use crate::raw::machine::{share_out, Scanning};
use crate::raw::ram::Ram;
use crate::raw::roots::Roots;
use crate::raw::walk::Walker;
use crate::reader::{count_inhabitants, Reader};
use crate::state::Temporal;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use ironheap_base::Frame;
use ironheap_slab::Pages;

/// The most that one allocation reads.
const MOST_HELP: usize = 1 << 20;

/// With fewer pages to read, a large page is not worth splitting.
const INHABITANTS_FOR_SPLIT: usize = 8;

/// Whether a scan reads again what has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracking {
    /// It does.
    On,
    /// It does not, and so can miss a pointer. This is for tests of the tests.
    Off,
}

impl<M: Ram, T: Threads> Temporal<M, T> {
    /// Scans if that is due, or has been asked for. Returns the nanoseconds after which it should
    /// be called again even if nobody wakes the thread.
    pub fn scan_if_due(&self, roots: &impl Roots, scanning: &mut Scanning) -> Option<u64> {
        let is_desperate = self.pacer.is_desperate();
        match (self.pacer).plan(&self.accounts(), self.is_short_of_cells(), M::now()) {
            Plan::Wait(nanoseconds) => return nanoseconds,
            Plan::Drain => self.pacer.threads.drain(),
            Plan::Scan(pages) => {
                if is_desperate {
                    self.progress.raise_zeal(Zeal::MOST);
                }
                self.scan(roots, scanning, pages, Tracking::On)
            }
        }
        Some(0)
    }

    /// Makes the closed cells, dead slots and outsiders that nothing points at usable again. To
    /// release `pages`, it drains the quarantines before and after. It sleeps.
    pub fn scan(
        &self,
        roots: &impl Roots,
        scanning: &mut Scanning,
        pages: Pages,
        tracking: Tracking,
    ) {
        let (threads, progress) = (&self.pacer.threads, self.progress);
        let (start, first_zeal) = (M::now(), progress.zeal());
        if pages == Pages::Release {
            threads.drain();
        }
        progress
            .dead_at_start
            .store(self.accounts().new_dead, Relaxed);
        progress.bytes.store(0, Relaxed);
        progress.is_under_way.store(true, SeqCst);
        let crew = || progress.zeal().crew(M::online_cpus());

        let marked = self.mark(roots, crew());
        M::set_tracking(true);
        // For whoever has not seen that, and whoever is still wiping a candidate.
        M::wait_for_readers();
        let convergence = self.find_pointers(roots, tracking);
        M::set_tracking(false);
        self.targets.clear(scanning);
        let (freed, blocked_pages) = self.sweep(roots, crew());

        let histories = self.histories.bytes() + threads.outsider_bytes();
        let held = (marked.slots.saturating_sub(freed), histories);
        (self.pacer).end_scan(held, marked.holes, (start, M::now()));
        progress.is_under_way.store(false, SeqCst);
        let zeal = convergence.next_zeal(first_zeal, progress.zeal());
        progress.zeal.store(zeal.0, Relaxed);
        if pages == Pages::Release {
            threads.drain();
        }
        let counters = &self.pacer.counters;
        counters.blocked_pages.store(blocked_pages, Relaxed);
        (counters.last_scan_bytes).store(progress.bytes.load(Relaxed), Relaxed);
        counters.scans.fetch_add(1, Relaxed);
    }

    fn find_pointers(&self, roots: &impl Roots, tracking: Tracking) -> Convergence {
        let (progress, counters) = (self.progress, &self.pacer.counters);
        let (mut convergence, mut rounds, mut longest_pause) = (Convergence::default(), 0, 0);
        let crew = |it: &Convergence| it.crew(progress.zeal(), M::online_cpus());
        self.harvest(crew(&convergence), false);
        sum_over_sections::<M>(self.frames.end(), crew(&convergence), &|frames| {
            self.frames.reset_section(frames.start);
            0
        });
        // A split makes all of its pages look written.
        let mut untypical_rounds = 0u32;
        loop {
            M::flush_everywhere();
            let work = self.read_round(roots, &convergence);
            rounds += 1;
            if tracking == Tracking::Off {
                break;
            }
            let (mut zeal, is_typical) = (progress.zeal(), untypical_rounds == 0);
            untypical_rounds = untypical_rounds.saturating_sub(1);
            let next = convergence.after_round(work, is_typical, M::online_cpus(), &mut zeal);
            progress.raise_zeal(if self.pacer.is_desperate() {
                Zeal::MOST
            } else {
                zeal
            });
            if let Next::Pause(nanoseconds) = next {
                let (ending, took) = self.pause(roots, nanoseconds);
                longest_pause = longest_pause.max(took as usize);
                match ending {
                    Ending::Done => break,
                    Ending::NotAllStopped => convergence.after_failed_pause(),
                    Ending::OutOfTime => {
                        progress.raise_zeal(convergence.after_crowded_pause(progress.zeal()))
                    }
                }
                // A CPU may have gone on while another was still clearing bits.
                M::flush_everywhere();
            }
            if self.split_large_pages() {
                untypical_rounds = 1;
            }
            self.harvest(crew(&convergence), true);
        }
        self.split_large_pages();
        counters.last_scan_rounds.store(rounds, Relaxed);
        counters.last_pause_ns.store(longest_pause, Relaxed);
        counters.longest_pause_ns.fetch_max(longest_pause, Relaxed);
        convergence
    }

    fn with_harvest(&self, tasks: usize, keeps: bool, work: &mut dyn FnMut(&Harvest<'_, M>)) {
        Walker::with_tables(self.windows.tables.bits().frame_mask, &mut |walker| {
            work(&Harvest {
                walker,
                into: keeps.then_some((self.frames, self.unsplit)),
                stripes: tasks.next_power_of_two(),
            })
        })
    }

    fn harvest(&self, crew: Crew, keeps: bool) {
        self.with_harvest(crew.size, keeps, &mut |harvest| {
            share_out::<M>(crew, harvest.stripes, &|stripe| {
                harvest.do_stripe(stripe, &|| {
                    M::cond_resched();
                    true
                });
            });
            harvest.finish();
        })
    }

    /// Whether the large page that starts with the frame `first` holds enough that a scan reads.
    pub fn is_worth_splitting(&self, first: Frame) -> bool {
        count_inhabitants(self.frames, first) >= INHABITANTS_FOR_SPLIT
    }

    /// Says whether there were any.
    fn split_large_pages(&self) -> bool {
        let mut has_split = false;
        for (address, first) in self.unsplit.take() {
            if self.is_worth_splitting(first) {
                has_split |= M::split_mapping(address);
            }
            M::cond_resched();
        }
        has_split
    }

    fn pause(&self, roots: &impl Roots, nanoseconds: u64) -> (Ending, u64) {
        let pause = Pause::new(nanoseconds);
        self.with_harvest(M::online_cpus(), true, &mut |harvest| {
            M::stop_machine(&|cpus| pause.take_part(cpus, harvest, self.reader(roots)))
        });
        (self.progress.bytes).fetch_add(pause.bytes.load(Relaxed), Relaxed);
        (pause.ending(), pause.longest_ns.load(Relaxed))
    }

    #[inline(always)]
    fn reader<'a, R: Roots>(&'a self, roots: &'a R) -> Reader<'a, M, R> {
        Reader::new(self.windows, self.frames, self.targets, roots)
    }

    /// Reads all pending pages, and returns the work that it was.
    fn read_round(&self, roots: &impl Roots, convergence: &Convergence) -> usize {
        let progress = self.progress;
        progress.is_reading.store(true, SeqCst);
        // The crew is called anew whenever the zeal has changed.
        loop {
            if self.pacer.is_desperate() {
                progress.raise_zeal(Zeal::MOST);
            }
            let zeal = progress.zeal();
            let is_same =
                || progress.zeal() == zeal && (zeal == Zeal::MOST || !self.pacer.is_desperate());
            M::run_crew(convergence.crew(zeal, M::online_cpus()), &|member| {
                let mut reader = self.reader(roots);
                reader.read_pending(member, &mut |_| {
                    M::cond_resched();
                    is_same()
                });
                self.count(&reader);
            });
            if is_same() {
                break;
            }
        }
        progress.is_reading.store(false, SeqCst);
        while progress.helpers.load(SeqCst) != 0 {
            M::relax();
            M::cond_resched();
        }
        progress.work.swap(0, Relaxed)
    }

    fn count(&self, reader: &Reader<'_, M, impl Roots>) {
        self.progress.bytes.fetch_add(reader.bytes, Relaxed);
        self.progress.work.fetch_add(reader.work(), Relaxed);
    }

    /// How much a task that allocates so many `bytes` should read for the scan now.
    #[inline(always)]
    pub fn help_due(&self, bytes: usize) -> usize {
        match self.progress.is_reading.load(Relaxed) {
            true => bytes.saturating_mul(self.progress.zeal().help_ratio()),
            false => 0,
        }
    }

    /// Reads about so many `bytes` for the scan, if that has pages to be read. It takes no lock and
    /// waits for nobody, but lets other tasks run now and then.
    #[inline(never)]
    pub fn help(&self, roots: &impl Roots, bytes: usize) {
        let (progress, mut left) = (self.progress, bytes.min(MOST_HELP));
        while left != 0 && progress.is_reading.load(Relaxed) {
            // The round waits for its helpers, so none may be preempted.
            let pin = M::pin();
            progress.helpers.fetch_add(1, SeqCst);
            let mut reader = self.reader(roots);
            let is_over = !progress.is_reading.load(SeqCst)
                || reader.read_pending(M::current(&pin) + 1, &mut |_| false);
            self.count(&reader);
            progress.helpers.fetch_sub(1, SeqCst);
            drop(pin);
            left = if is_over {
                0
            } else {
                left.saturating_sub(reader.work().max(1))
            };
            M::cond_resched();
        }
    }
}
