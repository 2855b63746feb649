// SPDX-License-Identifier: GPL-2.0

//! A scan: which memory is read, and what each pointer in it keeps from being reused.
//!
//! It goes by physical memory, so static data, stacks, per-CPU areas, vmalloc and `struct page`s
//! need no code of their own. While the machine is stopped, each task's registers are on its stack.

use crate::raw::machine::{Alone, Stopped};
use crate::raw::ram::{pause, IgnoredPages, PageKind, Ram, RamRun, Words};
use crate::raw::roots::{for_each_extra, for_each_live, Roots};
use crate::rotation::Collector;
use crate::windows::Windows;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use ironheap_base::{Address, Frame, PAGE_SHIFT};
use ironheap_slab::{Heap, Noted, Platform};

pub(crate) struct Outcome {
    pub(crate) blocked_pages: usize,
    pub(crate) bytes: usize,
    pub(crate) pause_ns: usize,
}

/// What the CPUs share during the pause.
#[derive(Default)]
struct Progress {
    next_share: AtomicUsize,
    bytes: AtomicUsize,
    has_met_poison: AtomicBool,
}

/// Makes the stale aliases and the dead slots that nothing points at usable again.
pub(crate) fn scan<M: Ram, R: Roots>(
    collector: &mut Collector<M>,
    roots: &R,
    request: M::Request,
    cond_resched: &dyn Fn(),
) -> Outcome {
    if let Some(records) = collector.wanted_records() {
        collector.reserve_records(records, request);
    }
    roots.heap().mark_candidates(cond_resched);
    if let Some(heap) = roots.unaliased_heap() {
        heap.mark_candidates(cond_resched);
    }

    let (windows, progress) = (collector.windows, &Progress::default());
    let mut blocked_pages = None;
    let each = |stopped: &Stopped| {
        Scanner::run(windows, roots, progress, stopped, |it| it.scan_ram());
    };
    let mut last = |alone: &mut Alone| {
        Scanner::run(windows, roots, progress, alone.stopped(), |it| {
            it.scan_extra_ranges()
        });
        let swept = collector.sweep(alone);
        blocked_pages = Some(swept.blocked_pages);
        swept.pruned
    };
    let pause_ns = pause(&each, &mut last);

    // If the machine could not be stopped, no pointer has been looked for.
    if blocked_pages.is_some() {
        roots.heap().free_candidates(cond_resched);
        if let Some(heap) = roots.unaliased_heap() {
            heap.free_candidates(cond_resched);
        }
    }
    Outcome {
        blocked_pages: blocked_pages.unwrap_or(0),
        bytes: progress.bytes.load(Relaxed),
        pause_ns,
    }
}

/// One CPU's part in the pause.
struct Scanner<'a, M: Ram, R> {
    windows: &'a Windows<M>,
    roots: &'a R,
    progress: &'a Progress,
    stopped: &'a Stopped,
    bytes: usize,
    ignored: IgnoredPages,
}

impl<'a, M: Ram, R: Roots> Scanner<'a, M, R> {
    /// A scanner is large, so it is made in place.
    #[inline(always)]
    fn run(
        windows: &'a Windows<M>,
        roots: &'a R,
        progress: &'a Progress,
        stopped: &'a Stopped,
        work: impl FnOnce(&mut Self),
    ) {
        let mut scanner = Self {
            windows,
            roots,
            progress,
            stopped,
            bytes: 0,
            ignored: [0; 256],
        };
        work(&mut scanner);
        progress.bytes.fetch_add(scanner.bytes, Relaxed);
    }

    fn scan_ram(&mut self) {
        let (progress, stopped) = (self.progress, self.stopped);
        let next_share = || progress.next_share.fetch_add(1, Relaxed);
        while M::for_each_run(next_share(), stopped, &mut |run| self.scan_run(run)) {}
    }

    #[inline(always)]
    fn scan_run(&mut self, mut run: RamRun<'_>) {
        while let Some((page, kind)) = run.take::<M>() {
            match kind {
                PageKind::Kernel => {
                    if let Some(words) = page.words::<M>() {
                        self.read(words);
                    }
                }
                // Only live objects are read, so a dead one keeps nothing from being reused.
                PageKind::Slab => self.scan_slab(page.frame(), false),
                PageKind::PoisonedSlab => self.scan_slab(page.frame(), true),
                PageKind::Poisoned => self.progress.has_met_poison.store(true, Relaxed),
                // These hold no pointer that the kernel will follow, and users fill some of them.
                PageKind::Free
                | PageKind::Unaccepted
                | PageKind::Typed
                | PageKind::User
                | PageKind::Constant => (),
                // It points at every slab, dead or not.
                PageKind::Metadata => (),
            }
        }
    }

    #[inline(never)]
    fn scan_slab(&mut self, frame: Frame, has_poison: bool) {
        for_each_live(self.roots, frame, self.stopped, |words| {
            self.read_unless_poisoned(words, has_poison)
        });
    }

    /// Every page of RAM has been looked at by now.
    fn scan_extra_ranges(&mut self) {
        let has_poison = self.progress.has_met_poison.load(Relaxed);
        for_each_extra(self.roots, self.stopped, |words| {
            self.read_unless_poisoned(words, has_poison)
        });
    }

    #[inline(always)]
    fn read_unless_poisoned(&mut self, words: Words<'_>, may_be_poisoned: bool) {
        match may_be_poisoned {
            true => self.read_around_poison(words),
            false => self.read(words),
        }
    }

    #[cold]
    fn read_around_poison(&mut self, words: Words<'_>) {
        (words.without_poison::<M>()).for_each(|piece| self.read(piece));
    }

    /// Nearly all of the pause goes here.
    #[inline(never)]
    fn read(&mut self, mut words: Words<'_>) {
        self.bytes = self.bytes.wrapping_add(words.bytes());
        let (windows, heap) = (self.windows, self.roots.heap());
        // The heap without aliases lies above the windows.
        let lowest = windows.layout().start;
        while let Some(word) = words.next_from::<M>(lowest, &self.ignored) {
            if windows.layout().contains(word) {
                match note_in(heap, word) {
                    Noted::NoSlab => windows.note_pointer(word, self.stopped),
                    Noted::NoDeadSlot => (),
                    Noted::Slot => continue,
                }
            } else if self.roots.is_in_unaliased_heap(word) {
                self.note_in_unaliased_heap(word);
                continue;
            }
            // No further pointer into this page can make a difference.
            let page = word.0 >> PAGE_SHIFT;
            self.ignored[page % self.ignored.len()] = page;
        }
    }

    #[inline(never)]
    fn note_in_unaliased_heap(&self, word: Address) {
        if let Some(heap) = self.roots.unaliased_heap() {
            note_in(heap, word);
        }
    }
}

#[inline(always)]
fn note_in<P: Platform>(heap: &Heap<P>, word: Address) -> Noted {
    heap.note_pointer(word, &P::pin())
}
