// SPDX-License-Identifier: GPL-2.0

//! Reading pending pages: what counts of each, and what each pointer keeps from being reused.
//!
//! It goes by physical memory, so static data, stacks, per-CPU areas, vmalloc and `struct page`s
//! need no code of their own.

use crate::frames::{Batch, FrameSet, GRANULE};
use crate::raw::ram::{PageKind, Ram, RamPage, Sieve, Words};
use crate::raw::roots::{for_each_extra, Roots};
use crate::raw::targets::Targets;
use crate::windows::Windows;
use core::ops::Range;
use ironheap_base::{Address, Cpus, Frame, PAGE_SIZE};
use ironheap_slab::Contents;

/// Finding out what so many pages are takes as long as reading one.
const LOOKS_FOR_A_READ: usize = 32;

/// Whether a scan reads any of such a page. The others hold no pointer that the kernel will follow,
/// and users fill some of them.
#[inline(always)]
fn can_hold_pointers(kind: PageKind) -> bool {
    matches!(kind, PageKind::Kernel | PageKind::Slab | PageKind::Metadata)
}

/// One task's part in a round.
pub(crate) struct Reader<'a, M: Ram, R> {
    windows: &'a Windows<M>,
    frames: &'a FrameSet<M>,
    targets: &'a Targets<M>,
    roots: &'a R,
    /// How much it has read.
    pub(crate) bytes: usize,
    /// How many pages it has looked up.
    looks: usize,
}

impl<'a, M: Ram, R: Roots> Reader<'a, M, R> {
    #[inline(always)]
    pub(crate) fn new(
        windows: &'a Windows<M>,
        frames: &'a FrameSet<M>,
        targets: &'a Targets<M>,
        roots: &'a R,
    ) -> Self {
        Self {
            windows,
            frames,
            targets,
            roots,
            bytes: 0,
            looks: 0,
        }
    }

    /// Its work so far, as so many bytes to read.
    #[inline(always)]
    pub(crate) fn work(&self) -> usize {
        self.bytes + self.looks * (PAGE_SIZE / LOOKS_FOR_A_READ)
    }

    /// Reads until no page is pending, or `go_on` says no between two batches. Says whether it was
    /// the first. It starts in this CPU's node, at a place that follows from `seed`, so that tasks
    /// seldom meet.
    pub(crate) fn read_pending(
        &mut self,
        seed: usize,
        go_on: &mut dyn FnMut(&Self) -> bool,
    ) -> bool {
        let (local, end) = (M::local_frames(), self.frames.end());
        let local = local.start.min(end)..local.end.min(end);
        let fraction = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48;
        let ahead = (local.end.0.saturating_sub(local.start.0) * fraction) >> 16;
        let start = Frame(local.start.0 + ahead);
        let laps = [
            start..local.end,
            local.start..start,
            start..end,
            Frame(0)..start,
        ];
        for mut rest in laps {
            while self.read_batch(&mut rest) {
                if !go_on(self) {
                    return false;
                }
            }
        }
        true
    }

    /// Says whether there was one.
    #[inline(never)]
    fn read_batch(&mut self, rest: &mut Range<Frame>) -> bool {
        let pin = M::pin();
        let Some(mut batch) = self.frames.take(rest.clone(), &pin) else {
            return false;
        };
        rest.start = batch.end();
        let (reading, mut sieve, mut is_inhabited) = (M::begin_reading(), Sieve::new(), false);
        while let Some(page) = batch.first() {
            let facts = page.facts::<M>();
            self.looks += 1;
            if !can_hold_pointers(facts.kind) {
                batch.skip(facts.pages);
                continue;
            }
            if !is_inhabited {
                self.frames.inhabit(page.frame());
                is_inhabited = true;
            }
            self.read_page(page, facts.kind, &pin, (&reading, &mut sieve));
            batch.skip(1);
        }
        true
    }

    #[inline(always)]
    fn read_page(
        &mut self,
        page: RamPage<'_>,
        kind: PageKind,
        pin: &M::Pin,
        (reading, sieve): (&M::Reading, &mut Sieve),
    ) {
        let (roots, frame) = (self.roots, page.frame());
        let mut read = |words| self.read(words, frame, pin, (reading, sieve));
        let (heap, heap_pin) = (roots.heap(), R::Platform::pin());
        // A large object's pages look like any others of the kernel's.
        let contents = (kind != PageKind::Metadata).then(|| heap.contents_of(frame, &heap_pin));
        match (kind, contents) {
            (_, Some(Contents::Whole)) => read(page.words::<M>(0..PAGE_SIZE)),
            // A dead object keeps nothing from being reused.
            (_, Some(Contents::LiveObjects)) => heap.for_each_live_range(
                frame,
                &heap_pin,
                |_| true,
                |offsets| read(page.words::<M>(offsets)),
            ),
            // It is a spare, or has yet to have an object.
            (PageKind::Slab, _) => (),
            (PageKind::Kernel, _) if M::is_cached(frame) => read(page.words::<M>(0..PAGE_SIZE)),
            // The allocator's own metadata points at every slab, dead or not.
            _ => for_each_extra(roots, page, read),
        }
    }

    /// Nearly all of a scan goes here. Whether a word is a pointer is hard to predict, so only a
    /// likely hit takes a branch.
    #[inline(never)]
    fn read(
        &mut self,
        words: Words,
        source: Frame,
        pin: &M::Pin,
        reading: (&M::Reading, &mut Sieve),
    ) {
        self.bytes = self.bytes.wrapping_add(words.bytes());
        let targets = self.targets.lookup(pin);
        words.sift::<M>(self.targets.lowest(), reading, |words| {
            for &word in words {
                if targets.may_be_target(word) {
                    self.note_pointer(Address(word), source);
                }
            }
        })
    }

    #[cold]
    #[inline(never)]
    fn note_pointer(&self, address: Address, source: Frame) {
        if !self.windows.layout().contains(address) {
            if let Some(heap) = self.roots.unaliased_heap() {
                heap.note_pointer(address);
            }
            return self.roots.note_outsider(address, source);
        }
        if let Some((cell, span)) = self.windows.cell_at(address) {
            // The pointer can reach all of its object, so it holds the whole cell.
            span.note_pointer(cell);
            if span.taken() & cell.bit() != 0 {
                self.roots.heap().note_pointer(address);
            }
        }
    }
}

/// How many pages of the granule that starts at `first` can hold pointers.
pub(crate) fn count_inhabitants<M: Ram>(frames: &FrameSet<M>, first: Frame) -> usize {
    let (pin, mut count, mut next) = (M::pin(), 0, first);
    while next.0 < first.0 + GRANULE {
        let mut batch: Batch<'_, M> = frames.ram_at(next, &pin);
        next = batch.end();
        while let Some(page) = batch.first() {
            let facts = page.facts::<M>();
            let counts = can_hold_pointers(facts.kind);
            count += usize::from(counts);
            batch.skip(if counts { 1 } else { facts.pages });
        }
    }
    count
}
