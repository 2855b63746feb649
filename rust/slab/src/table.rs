// SPDX-License-Identifier: GPL-2.0

//! The table from page frame to slab.
//!
//! It has three levels, like a page table: a root with an entry for each GiB, and below it tables
//! that are made when first needed and never freed. Reading takes no lock.

use crate::arena::Arena;
use crate::meta::{Link, Meta, MetaSlice, Pointer};
use crate::platform::Platform;
use crate::slab::Slab;
use core::mem::size_of;
use core::ptr::NonNull;
use ironheap_base::Frame;

// loom tracks every cell, so its tables are small.
const FANOUT: usize = if cfg!(loom) { 8 } else { 512 };

type Level<T, P> = [Link<T, P>; FANOUT];
type Leaf<P> = Level<Slab<P>, P>;
type Middle<P> = Level<Leaf<P>, P>;

pub(crate) struct FrameTable<P: Platform> {
    root: MetaSlice<Link<Middle<P>, P>>,
}

impl<P: Platform> FrameTable<P> {
    fn root_len(frames: usize) -> usize {
        frames.div_ceil(FANOUT * FANOUT)
    }

    /// The metadata that an empty table for `frames` takes.
    pub(crate) fn metadata_bytes(frames: usize) -> usize {
        MetaSlice::<Link<Middle<P>, P>>::bytes(Self::root_len(frames))
    }

    /// # Safety
    ///
    /// `place` is metadata of [`FrameTable::metadata_bytes`] that the caller gives up for good.
    pub(crate) unsafe fn new(place: NonNull<u8>, frames: usize) -> Self {
        // SAFETY: The caller vouches for `place`.
        let root =
            unsafe { MetaSlice::new::<P>(place, Self::root_len(frames), |_| Pointer::empty()) };
        Self { root }
    }

    /// The first frame that the table cannot hold.
    pub(crate) fn end(&self) -> Frame {
        Frame(self.root.len() * FANOUT * FANOUT)
    }

    /// The slab that `frame` is in. It may be used for as long as `_pin` is held.
    #[inline(always)]
    pub(crate) fn slab_at(&self, frame: Frame, _pin: &P::Pin) -> Option<Meta<Slab<P>>> {
        self.leaf(frame)?[frame.0 % FANOUT].acquire()
    }

    /// Makes room for the `count` frames from `first`.
    pub(crate) fn prepare(
        &self,
        first: Frame,
        count: usize,
        arena: &Arena<P>,
        request: P::Request,
    ) -> Option<()> {
        for leaf in first.0 / FANOUT..(first.0 + count).div_ceil(FANOUT) {
            let middle = get_or_make(self.root.get(leaf / FANOUT)?, arena, request)?;
            get_or_make(&middle[leaf % FANOUT], arena, request)?;
        }
        Some(())
    }

    /// Enters `slab`, whose frames have been prepared.
    pub(crate) fn insert(&self, slab: Meta<Slab<P>>) {
        self.set_frames_of(&slab, Some(slab));
    }

    pub(crate) fn remove(&self, slab: &Slab<P>) {
        self.set_frames_of(slab, None);
    }

    /// Calls `visit`, with the task pinned, once for each slab that is there throughout, and
    /// `cond_resched` now and then between them.
    pub(crate) fn for_each_slab(
        &self,
        mut cond_resched: impl FnMut(),
        mut visit: impl FnMut(Meta<Slab<P>>, &P::Pin),
    ) {
        let present = self
            .root
            .iter()
            .enumerate()
            .filter(|(_, link)| link.acquire().is_some());
        for leaf in present.flat_map(|(index, _)| index * FANOUT..(index + 1) * FANOUT) {
            let frames = leaf * FANOUT..(leaf + 1) * FANOUT;
            let Some(links) = self.leaf(Frame(frames.start)) else {
                continue;
            };
            cond_resched();
            let used = frames.zip(&*links).filter(|(_, link)| link.get().is_some());
            for (frame, link) in used {
                let pin = P::pin();
                if let Some(slab) = link.acquire().filter(|slab| slab.frame.0 == frame) {
                    visit(slab, &pin);
                }
            }
        }
    }

    #[inline(always)]
    fn leaf(&self, frame: Frame) -> Option<Meta<Leaf<P>>> {
        let middle = self.root.get(frame.0 / (FANOUT * FANOUT))?.acquire()?;
        middle[frame.0 / FANOUT % FANOUT].acquire()
    }

    fn set_frames_of(&self, slab: &Slab<P>, value: Option<Meta<Slab<P>>>) {
        let (mut frame, mut left) = (slab.frame.0, 1 << slab.order);
        while let Some(leaf) = self.leaf(Frame(frame)) {
            let links = &leaf[frame % FANOUT..];
            links.iter().take(left).for_each(|link| link.publish(value));
            if left <= links.len() {
                return;
            }
            frame += links.len();
            left -= links.len();
        }
    }
}

#[inline]
fn get_or_make<T, P: Platform>(
    link: &Link<Level<T, P>, P>,
    arena: &Arena<P>,
    request: P::Request,
) -> Option<Meta<Level<T, P>>> {
    if let Some(level) = link.acquire() {
        return Some(level);
    }
    let place = arena.alloc(size_of::<Level<T, P>>(), request)?;
    // SAFETY: `place` has room for a level, which is an array of links. If another CPU was first,
    // nobody has seen this one.
    unsafe {
        MetaSlice::new::<P>(place, FANOUT, |_| Link::<T, P>::empty());
        if !link.install(Meta::from_raw(place)) {
            arena.free(place);
        }
    }
    link.acquire()
}
