// SPDX-License-Identifier: GPL-2.0

//! The table from page frame to slab.
//!
//! It has three levels, like a page table: a root with an entry for each GiB, and below it levels
//! that are made when first needed and never freed. Reading takes no lock.
//!
//! After the frames come the pages of [`crate::Platform::alias_page`], by their numbers. A slab
//! that lies there is entered twice, so that a free needs no walk of the page tables.

use crate::raw::arena::{Arena, MetadataSource};
use crate::raw::level::{Branch, RcuLink, FANOUT};
use crate::raw::meta::{HeldSlice, Meta};
use core::ops::Range;
use ironheap_base::{Address, Cpus, Frame};

pub(crate) type RootEntry<T, P> = Branch<Branch<RcuLink<T, P>, P>, P>;

/// The entries that the root of a table for `frames` has.
pub(crate) fn root_len(frames: usize) -> usize {
    frames.div_ceil(FANOUT * FANOUT)
}

/// `T` is the descriptor of a slab.
pub(crate) struct FrameTable<T, P: MetadataSource> {
    root: HeldSlice<RootEntry<T, P>>,
    end: Frame,
}

impl<T, P: MetadataSource + Cpus> FrameTable<T, P> {
    /// The first `frame_entries` of `root` are for frames.
    pub(crate) fn new(root: HeldSlice<RootEntry<T, P>>, frame_entries: usize) -> Self {
        let end = Frame(frame_entries * FANOUT * FANOUT);
        Self { root, end }
    }

    /// The first frame that the table cannot hold.
    pub(crate) fn end(&self) -> Frame {
        self.end
    }

    pub(crate) fn root_address(&self) -> Address {
        Address(self.root.as_ptr() as usize)
    }

    /// What stands for a frame, for the alias page of that `number`.
    #[inline(always)]
    pub(crate) fn alias_key(&self, number: usize) -> Frame {
        Frame(self.end.0.wrapping_add(number))
    }

    /// The slab that `frame` is in.
    #[inline(always)]
    pub(crate) fn slab_at<'pin>(&self, frame: Frame, pin: &'pin P::Pin) -> Option<Meta<'pin, T>> {
        self.leaf(frame)?[frame.0 % FANOUT].get(pin)
    }

    /// Makes the entries for the `count` frames from `first`.
    pub(crate) fn prepare(
        &self,
        first: Frame,
        count: usize,
        arena: &Arena<P>,
        request: P::Request,
    ) -> Option<()> {
        for leaf in first.0 / FANOUT..(first.0 + count).div_ceil(FANOUT) {
            let middle = self.root.get(leaf / FANOUT)?.get_or_make(arena, request)?;
            middle[leaf % FANOUT].get_or_make(arena, request)?;
        }
        Some(())
    }

    /// Shows the entry of each of the `count` frames from `first`, which have been prepared.
    #[inline(always)]
    pub(crate) fn for_each_entry(
        &self,
        first: Frame,
        count: usize,
        visit: impl Fn(&RcuLink<T, P>),
    ) {
        let (mut frame, mut left) = (first.0, count);
        while let Some(leaf) = self.leaf(Frame(frame)) {
            let links = &leaf[frame % FANOUT..];
            links.iter().take(left).for_each(&visit);
            if left <= links.len() {
                return;
            }
            frame += links.len();
            left -= links.len();
        }
    }

    /// The first of `frames` that was in a slab a moment ago.
    #[inline]
    pub(crate) fn first_in_use(&self, frames: Range<Frame>) -> Option<Frame> {
        let mut frame = frames.start.0;
        while frame < frames.end.0 {
            let links = self.leaf(Frame(frame)).map(|leaf| &leaf[frame % FANOUT..]);
            if let Some(index) = links.and_then(|links| links.iter().position(RcuLink::is_set)) {
                return Some(Frame(frame + index)).filter(|&found| found < frames.end);
            }
            frame = (frame / FANOUT + 1) * FANOUT;
        }
        None
    }

    /// Calls `visit`, with the task pinned, for each frame that is in a slab throughout, and
    /// `cond_resched` now and then between them.
    #[inline]
    pub(crate) fn for_each_frame(
        &self,
        mut cond_resched: impl FnMut(),
        mut visit: impl FnMut(Frame, Meta<'_, T>),
    ) {
        let present = (self.root.iter().take(root_len(self.end.0)).enumerate())
            .filter(|(_, entry)| entry.get().is_some());
        for leaf in present.flat_map(|(index, _)| index * FANOUT..(index + 1) * FANOUT) {
            let frames = leaf * FANOUT..(leaf + 1) * FANOUT;
            let Some(links) = self.leaf(Frame(frames.start)) else {
                continue;
            };
            cond_resched();
            for (frame, link) in frames.zip(links).filter(|(_, link)| link.is_set()) {
                let pin = P::pin();
                if let Some(slab) = link.get(&pin) {
                    visit(Frame(frame), slab);
                }
            }
        }
    }

    #[inline(always)]
    fn leaf(&self, frame: Frame) -> Option<&[RcuLink<T, P>; FANOUT]> {
        let middle = self.root.get(frame.0 / (FANOUT * FANOUT))?.get()?;
        middle[frame.0 / FANOUT % FANOUT].get()
    }
}
