// SPDX-License-Identifier: GPL-2.0

//! Which frames are RAM, and which of those a scan has yet to read.
//!
//! Each has a bit. Above those, a bit for each *granule* of 2 MiB and for each *section* of 128 MiB
//! says where to look. Any CPU adds frames at any time, without a lock.

use crate::raw::pages::{Directory, Lazy, Plain};
use crate::raw::ram::{Ram, RamFrames, RamPage};
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU64, AtomicUsize};
use ironheap_base::Frame;

const BITS: usize = u64::BITS as usize;
pub(crate) const GRANULE: usize = 512;
pub(crate) const SECTION: usize = BITS * GRANULE;
const GROUP: usize = BITS * SECTION;

type Bitmap<M> = Lazy<[AtomicU64; SECTION / BITS], Plain<M>>;

/// Its frames that are pending and that are RAM, and its granules that may have a pending frame and
/// that are inhabited.
type SectionState<M> = ([Bitmap<M>; 2], [AtomicU64; 2]);

/// The sections that may have a pending frame, and each section.
type Group<M> = (AtomicU64, [SectionState<M>; BITS]);

struct Section<'a> {
    pending: &'a [AtomicU64; SECTION / BITS],
    ram: &'a [AtomicU64; SECTION / BITS],
    granules: &'a AtomicU64,
    inhabited: &'a AtomicU64,
    of_group: &'a AtomicU64,
}

#[inline(always)]
fn bit(frame: usize, unit: usize) -> u64 {
    1 << ((frame >> unit.trailing_zeros()) % BITS)
}

#[inline(always)]
fn after(frame: usize, unit: usize) -> usize {
    (frame | (unit - 1)).wrapping_add(1)
}

#[inline(always)]
fn word_of(bitmap: &[AtomicU64; SECTION / BITS], frame: usize) -> &AtomicU64 {
    &bitmap[frame % SECTION / BITS]
}

/// The first frame and the bits of each word that `frames` are in.
#[inline(always)]
fn words(frames: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let (mut first, end) = (frames.start, frames.end);
    core::iter::from_fn(move || {
        let count =
            Some(after(first, BITS).min(end).saturating_sub(first)).filter(|&it| it != 0)?;
        let word = (
            first,
            (u64::MAX >> ((BITS - count) % BITS)) << (first % BITS),
        );
        first = first.wrapping_add(count);
        Some(word)
    })
}

/// Most are set already, and their lines are shared.
#[inline(always)]
fn raise(summary: &AtomicU64, bit: u64) {
    if summary.load(SeqCst) & bit == 0 {
        summary.fetch_or(bit, SeqCst);
    }
}

/// Clears a summary's bit if what it stands for `is_empty`, also after that.
#[inline(always)]
fn lower(summary: &AtomicU64, bit: u64, is_empty: impl Fn() -> bool) {
    if is_empty() {
        summary.fetch_and(!bit, SeqCst);
        if !is_empty() {
            summary.fetch_or(bit, SeqCst);
        }
    }
}

/// Up to 64 neighbouring frames of RAM.
pub(crate) struct Batch<'pin, M: Ram> {
    first: usize,
    bits: u64,
    pin: &'pin M::Pin,
}

impl<'pin, M: Ram> Batch<'pin, M> {
    /// The frame after the last that it could have.
    #[inline(always)]
    pub(crate) fn end(&self) -> Frame {
        Frame(self.first + BITS)
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> Option<RamPage<'pin>> {
        let frame = Frame(self.first + self.bits.trailing_zeros() as usize);
        (self.bits != 0).then(|| RamPage::new::<M>(frame, self.pin))
    }

    /// Drops so many frames from its first on, and at least that.
    #[inline(always)]
    pub(crate) fn skip(&mut self, frames: usize) {
        let below = (self.bits.trailing_zeros() as usize).saturating_add(frames.max(1));
        self.bits &= if below < BITS { u64::MAX << below } else { 0 };
    }
}

pub(crate) struct FrameSet<M: Ram> {
    groups: Directory<Group<M>, Plain<M>>,
    /// No frame from here on has ever been RAM.
    end: AtomicUsize,
}

impl<M: Ram> FrameSet<M> {
    pub(crate) fn new(request: M::Request) -> Option<Self> {
        Some(Self {
            groups: Directory::new(request)?,
            end: AtomicUsize::new(0),
        })
    }

    pub(crate) fn end(&self) -> Frame {
        Frame(self.end.load(SeqCst))
    }

    #[inline(always)]
    fn section(&self, frame: usize) -> Option<Section<'_>> {
        let (of_group, sections) = self.groups.get(frame / GROUP)?;
        let ([pending, ram], [granules, inhabited]) = &sections[frame / SECTION % BITS];
        Some(Section {
            pending: pending.get()?,
            ram: ram.get()?,
            granules,
            inhabited,
            of_group,
        })
    }

    /// Makes the state for frames that may become RAM. It fails if there is no memory.
    pub(crate) fn prepare(&self, frames: Range<Frame>, request: M::Request) -> Option<()> {
        for section in frames.start.0 / SECTION..frames.end.0.div_ceil(SECTION) {
            let (_, sections) = self.groups.get_or_make(section / BITS, request)?;
            for bitmap in &sections[section % BITS].0 {
                bitmap.get_or_make(request)?;
            }
            M::cond_resched();
        }
        Some(())
    }

    /// They have been prepared. As some may be in use already, they are pending.
    pub(crate) fn add_ram(&self, RamFrames(frames): RamFrames) {
        self.end.fetch_max(frames.end, SeqCst);
        for (first, bits) in words(frames) {
            if let Some(section) = self.section(first) {
                word_of(section.ram, first).fetch_or(bits, SeqCst);
                section.add(first, bits);
            }
            M::cond_resched();
        }
    }

    pub(crate) fn remove_ram(&self, frames: Range<Frame>) {
        for (first, bits) in words(frames.start.0..frames.end.0) {
            if let Some(section) = self.section(first) {
                word_of(section.ram, first).fetch_and(!bits, SeqCst);
            }
            M::cond_resched();
        }
    }

    /// Makes `count` frames pending. They need not be RAM.
    #[inline]
    pub(crate) fn add(&self, first: Frame, count: usize) {
        for (first, bits) in words(first.0..first.0.saturating_add(count)) {
            if let Some(section) = self.section(first) {
                section.add(first, bits);
            }
        }
    }

    /// Makes all of the section that starts at `first` pending, and none of it inhabited.
    pub(crate) fn reset_section(&self, first: Frame) {
        if let Some(section) = self.section(first.0) {
            section.inhabited.store(0, SeqCst);
            (section.pending.iter()).for_each(|word| word.store(u64::MAX, Relaxed));
            section.granules.store(u64::MAX, SeqCst);
            raise(section.of_group, bit(first.0, SECTION));
        }
    }

    /// Notes that the granule of `frame` has a page that can hold pointers.
    #[inline]
    pub(crate) fn inhabit(&self, frame: Frame) {
        if let Some(section) = self.section(frame.0) {
            raise(section.inhabited, bit(frame.0, GRANULE));
        }
    }

    #[inline]
    pub(crate) fn is_inhabited(&self, frame: Frame) -> bool {
        let granule = bit(frame.0, GRANULE);
        (self.section(frame.0)).is_some_and(|it| it.inhabited.load(SeqCst) & granule != 0)
    }

    /// The RAM among the 64 frames from `first`, which is a multiple of that.
    pub(crate) fn ram_at<'pin>(&self, first: Frame, pin: &'pin M::Pin) -> Batch<'pin, M> {
        let ram = self.section(first.0).map(|it| word_of(it.ram, first.0));
        Batch {
            first: first.0 / BITS * BITS,
            bits: ram.map_or(0, |word| word.load(SeqCst)),
            pin,
        }
    }

    /// Takes the first pending frames from about the start of `frames` on.
    #[inline]
    pub(crate) fn take<'pin>(
        &self,
        frames: Range<Frame>,
        pin: &'pin M::Pin,
    ) -> Option<Batch<'pin, M>> {
        let mut at = frames.start.0 / BITS * BITS;
        // The next that `summary` has a bit for, if that is not the one that `at` is in.
        let skip = |at: usize, summary: &AtomicU64, unit: usize| match summary.load(SeqCst)
            >> bit(at, unit).trailing_zeros()
        {
            0 => Some(after(at, BITS * unit)),
            rest => {
                (rest & 1 == 0).then(|| (at & !(unit - 1)) + rest.trailing_zeros() as usize * unit)
            }
        };
        while at < frames.end.0 {
            let Some((sections, _)) = self.groups.get(at / GROUP) else {
                at = after(at, GROUP);
                continue;
            };
            let section = skip(at, sections, SECTION)
                .map_or_else(|| self.section(at).ok_or(after(at, SECTION)), Err);
            let section = match section {
                Ok(section) => section,
                Err(next) => {
                    at = next;
                    continue;
                }
            };
            if let Some(next) = skip(at, section.granules, GRANULE) {
                lower(sections, bit(at, SECTION), || {
                    section.granules.load(SeqCst) == 0
                });
                at = next;
                continue;
            }
            if let Some((first, bits)) = section.take_in_granule(at) {
                return Some(Batch { first, bits, pin });
            }
            at = after(at, GRANULE);
        }
        None
    }
}

impl Section<'_> {
    /// The bits are set by a locked instruction even if they are so already. Whoever takes them
    /// then sees all that the caller has done.
    #[inline(always)]
    fn add(&self, first: usize, bits: u64) {
        word_of(self.pending, first).fetch_or(bits, SeqCst);
        raise(self.granules, bit(first, GRANULE));
        raise(self.of_group, bit(first, SECTION));
    }

    #[inline(always)]
    fn take_in_granule(&self, from: usize) -> Option<(usize, u64)> {
        let starts =
            |from: usize| (from / BITS..after(from, GRANULE) / BITS).map(|word| word * BITS);
        let is_pending = |&first: &usize| word_of(self.pending, first).load(SeqCst) != 0;
        let found = starts(from).filter(is_pending).find_map(|first| {
            let bits = word_of(self.pending, first).swap(0, SeqCst);
            (bits != 0).then(|| (first, bits & word_of(self.ram, first).load(SeqCst)))
        });
        let is_empty = || !starts(from / GRANULE * GRANULE).any(|first| is_pending(&first));
        lower(self.granules, bit(from, GRANULE), is_empty);
        found
    }
}
