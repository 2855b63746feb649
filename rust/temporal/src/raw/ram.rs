// SPDX-License-Identifier: GPL-2.0

//! Stopping the machine, and reading its memory meanwhile.

use super::machine::{Alone, Machine, Stopped};
use super::tables::Pruned;
use core::iter;
use core::marker::PhantomData;
use core::mem::size_of;
use core::ops::Range;
use ironheap_base::{Address, Frame, PAGE_SIZE};

const WORD: usize = size_of::<usize>();

/// The numbers of pages that a scan need note no more pointers to, each at its lowest byte.
pub type IgnoredPages = [usize; 256];

/// What a page of RAM is used for. If several apply, it is the first of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageKind {
    /// It starts a block that the page allocator has.
    Free,
    /// It starts a block that the guest has yet to accept from its host.
    Unaccepted,
    /// It is in a slab that has a poisoned page.
    PoisonedSlab,
    /// It is in any other slab.
    Slab,
    /// The hardware has found an error in it.
    Poisoned,
    /// A page table, a huge page, compressed swap or a ballooned page.
    Typed,
    /// Anonymous memory, the page cache, or whatever else is mapped into a process.
    User,
    /// The metadata of the allocator or of a layer.
    Metadata,
    /// The kernel's code or constants.
    Constant,
    /// Any other page of the kernel's.
    Kernel,
}

/// What the system knows of a page.
#[derive(Clone, Copy, Debug)]
pub struct PageFacts {
    /// What it is used for.
    pub kind: PageKind,
    /// How many pages, from this one on, are in the same block or slab. It is at least 1.
    pub pages: usize,
}

/// A machine whose memory can be scanned. A read of a poisoned page halts it.
///
/// # Safety
///
/// - [`Ram::stop_machine`] does as it says.
/// - A page that [`Ram::readable_address`] gives can be read until the machine runs again.
/// - [`Ram::skip`] returns an aligned place from `place` to `end`.
pub unsafe trait Ram: Machine {
    /// Stops the machine and runs `each` on every CPU. When all have returned, it runs `last` on
    /// one of them, and then every CPU flushes its TLB. Returns how many nanoseconds that took.
    fn stop_machine(
        each: &(dyn Fn(&Stopped) + Sync),
        last: &mut (dyn FnMut(&mut Alone) + Send),
    ) -> usize;

    /// Shows the RAM in one *share* of physical memory, which is what a CPU takes on at a time. No
    /// block crosses a share's ends. Says whether there is a share of that number.
    fn for_each_run(share: usize, stopped: &Stopped, visit: &mut dyn FnMut(RamRun<'_>)) -> bool;

    /// # Safety
    ///
    /// `frame` is in a [`RamRun`] that still exists.
    unsafe fn facts(frame: Frame) -> PageFacts;

    /// Where the page can be read, if it is mapped and cached.
    ///
    /// # Safety
    ///
    /// `frame` is in a [`RamRun`] that still exists.
    unsafe fn readable_address(frame: Frame) -> Option<Address>;

    /// # Safety
    ///
    /// `address` is in RAM, and is mapped unless it is poisoned.
    unsafe fn is_poisoned(address: Address) -> bool;

    /// Goes past words that are below `lowest` or in an ignored page. It may stop early.
    ///
    /// # Safety
    ///
    /// Both ends are aligned, and the words from `place` to `end` are mapped or poisoned.
    unsafe fn skip(
        place: Address,
        end: Address,
        lowest: Address,
        ignored: &IgnoredPages,
    ) -> Address;

    /// Reads a word, which a device or an NMI may be writing.
    ///
    /// # Safety
    ///
    /// `place` is aligned, and is mapped or poisoned.
    unsafe fn read(place: Address) -> Address;
}

/// [`Ram::stop_machine`], after which the tables that `last` has pruned are freed.
///
/// The closures' types would make its symbols too long for kallsyms, so they are `dyn`.
pub(crate) fn pause<M: Ram>(
    each: &(dyn Fn(&Stopped) + Sync),
    last: &mut (dyn FnMut(&mut Alone) -> Pruned<M> + Send),
) -> usize {
    let mut pruned = None;
    let nanoseconds = M::stop_machine(each, &mut |alone| pruned = Some(last(alone)));
    if let Some(pruned) = pruned {
        // SAFETY: Every CPU has flushed its TLB since `last` returned.
        unsafe { pruned.free() };
    }
    nanoseconds
}

/// Frames in a row.
///
/// # Invariants
///
/// They are RAM that is online, and the machine is stopped during `'a`.
pub struct RamRun<'a>(Range<usize>, PhantomData<&'a Stopped>);

/// One frame of a [`RamRun`].
pub(crate) struct RamPage<'a>(Frame, PhantomData<&'a Stopped>);

impl<'a> RamRun<'a> {
    /// # Safety
    ///
    /// The `frames` are RAM that is online.
    #[inline(always)]
    pub unsafe fn new(frames: Range<Frame>, _: &'a Stopped) -> Self {
        Self(frames.start.0..frames.end.0, PhantomData)
    }

    /// Takes the next page, and the rest of its block or slab.
    #[inline(always)]
    pub(crate) fn take<M: Ram>(&mut self) -> Option<(RamPage<'a>, PageKind)> {
        let frame = (!self.0.is_empty()).then_some(Frame(self.0.start))?;
        // SAFETY: The frame is in this run.
        let facts = unsafe { M::facts(frame) };
        self.0.start += facts.pages;
        Some((RamPage(frame, PhantomData), facts.kind))
    }
}

impl<'a> RamPage<'a> {
    #[inline(always)]
    pub(crate) fn frame(&self) -> Frame {
        self.0
    }

    #[inline(always)]
    pub(crate) fn words<M: Ram>(&self) -> Option<Words<'a>> {
        // SAFETY: The frame is from a run, and the machine is still stopped. So the page that this
        // gives can be read during `'a`.
        unsafe { M::readable_address(self.0).map(|start| Words::new(start..start.plus(PAGE_SIZE))) }
    }
}

/// Words that have yet to be read.
///
/// # Invariants
///
/// Both ends are aligned. During `'a`, what lies between them is RAM that is mapped or poisoned.
pub(crate) struct Words<'a> {
    place: Address,
    end: Address,
    stopped: PhantomData<&'a Stopped>,
}

impl<'a> Words<'a> {
    /// The whole words in `range`.
    ///
    /// # Safety
    ///
    /// During `'a`, the range is RAM that is mapped or poisoned.
    #[inline(always)]
    pub(super) unsafe fn new(range: Range<Address>) -> Self {
        Self {
            place: Address(range.start.0.next_multiple_of(WORD)),
            end: Address(range.end.0 / WORD * WORD),
            stopped: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> usize {
        self.end.0.saturating_sub(self.place.0)
    }

    /// Reads on to the next word that is not below `lowest`. Most that are in an ignored page are
    /// passed over too.
    #[inline(always)]
    pub(crate) fn next_from<M: Ram>(
        &mut self,
        lowest: Address,
        ignored: &IgnoredPages,
    ) -> Option<Address> {
        while self.place < self.end {
            // SAFETY: The rest of the words are aligned, and are mapped or poisoned.
            self.place = unsafe { M::skip(self.place, self.end, lowest, ignored) };
            if self.place == self.end {
                break;
            }
            // SAFETY: `skip` has stopped at one of those words.
            let word = unsafe { M::read(self.place) };
            self.place = self.place.plus(WORD);
            if word >= lowest {
                return Some(word);
            }
        }
        None
    }

    /// The words in each page that is not poisoned.
    #[inline(always)]
    pub(crate) fn without_poison<M: Ram>(mut self) -> impl Iterator<Item = Words<'a>> {
        let pieces = iter::from_fn(move || {
            let place = (self.place < self.end).then_some(self.place)?;
            let last = (place.0 | (PAGE_SIZE - 1)).min(self.end.0 - 1);
            self.place = Address(last + 1);
            Some(Self {
                place,
                end: self.place,
                stopped: PhantomData,
            })
        });
        // SAFETY: A piece is not empty, and is RAM that is mapped or poisoned.
        pieces.filter(|piece| !unsafe { M::is_poisoned(piece.place) })
    }
}
