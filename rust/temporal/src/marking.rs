// SPDX-License-Identifier: GPL-2.0

//! The two ends of a scan: choosing what it looks for, and freeing what it has not found.

use crate::crew::Crew;
use crate::frames::SECTION;
use crate::layout::{Class, SpanId, CELLS, LEAF_BYTES};
use crate::pacer::Threads;
use crate::raw::machine::share_out;
use crate::raw::ram::Ram;
use crate::raw::roots::Roots;
use crate::spans::Span;
use crate::state::Temporal;
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use ironheap_base::{Address, Frame};
use ironheap_slab::{Heap, Platform};

const SPANS_IN_SHARE: usize = 256;

/// What was marked, in bytes.
pub(crate) struct Marked {
    /// Dead slots.
    pub(crate) slots: usize,
    /// Slots that were used once, and have been free since some scan.
    pub(crate) holes: usize,
}

impl<M: Ram, T: Threads> Temporal<M, T> {
    /// Makes candidates, and targets, of all that has been freed so far.
    pub(crate) fn mark(&self, roots: &impl Roots, crew: Crew) -> Marked {
        (self.closed_cells.iter()).for_each(|count| count.store(0, Relaxed));
        self.for_each_span(crew, &|span| self.mark_cells(span));
        // Only now, so that each candidate's record is among the sealed ones.
        (self.pacer.threads).between_rotations(&mut || self.histories.seal());

        let mut marked = self.mark_slots(roots.heap(), self.frames.end(), crew);
        if let Some(heap) = roots.unaliased_heap() {
            let more = self.mark_slots(heap, heap.frame_limit(), crew);
            marked.slots += more.slots;
            marked.holes += more.holes;
        }
        roots.mark_outsiders(&|range| self.targets.add(range));
        marked
    }

    fn mark_cells(&self, span: &Span<'_, M>) -> usize {
        let (candidates, taken) = (span.mark_candidates(), span.taken());
        let cells = (0..CELLS as u32).map(|index| span.id.cell(index));
        let mut left = candidates;
        for cell in cells.take_while(|_| candidates != 0) {
            if left & cell.bit() == 0 {
                continue;
            }
            let Range { start, end } = self.windows.layout().addresses_of(cell);
            // A whole leaf takes no memory, and without a slab in it, few words point there.
            if taken & cell.sharing_leaf() == 0 {
                left &= !cell.sharing_leaf();
                let leaves = start.0 & !(LEAF_BYTES - 1)..((end.0 - 1) | (LEAF_BYTES - 1)) + 1;
                self.targets.add(Address(leaves.start)..Address(leaves.end));
            } else {
                self.targets.add(start..end);
            }
        }
        0
    }

    fn mark_slots<P: Platform<Owner = impl Sync>>(
        &self,
        heap: &Heap<P>,
        end: Frame,
        crew: Crew,
    ) -> Marked {
        let slots = AtomicUsize::new(0);
        let holes = sum_over_sections::<M>(end, crew, &|frames| {
            let mut bytes = 0;
            let holes = heap.mark_candidates(frames, M::cond_resched, |slot| {
                bytes += slot.end.offset_from(slot.start);
                self.targets.add(slot)
            });
            slots.fetch_add(bytes, Relaxed);
            holes
        });
        let slots = slots.into_inner();
        Marked { slots, holes }
    }

    /// Frees the candidates that are left. Returns the size of the slots among them, and the pages
    /// of the cells that were pointed at.
    pub(crate) fn sweep(&self, roots: &impl Roots, crew: Crew) -> (usize, usize) {
        let mut freed = free_slots::<M>(roots.heap(), self.frames.end(), crew);
        if let Some(heap) = roots.unaliased_heap() {
            freed += free_slots::<M>(heap, heap.frame_limit(), crew);
        }
        roots.sweep_outsiders();
        let mut blocked = 0;
        (self.pacer.threads).between_rotations(&mut || {
            blocked = self.for_each_span(crew, &|span| span.sweep() * span.id.class.pages())
        });
        // Before the cells are taken again, or their old records would look current.
        (self.histories).sweep(self.windows, crew, self.pacer.budget().histories / 2);
        self.windows.spans.rewind();
        (freed, blocked)
    }

    /// Sums up what `work` gives for each span that has been used.
    fn for_each_span(&self, crew: Crew, work: &(dyn Fn(&Span<'_, M>) -> usize + Sync)) -> usize {
        let sum = AtomicUsize::new(0);
        for class in Class::all() {
            let used = self.windows.spans.used(class);
            share_out::<M>(crew, used.div_ceil(SPANS_IN_SHARE), &|share| {
                let numbers = share * SPANS_IN_SHARE..used.min((share + 1) * SPANS_IN_SHARE);
                let spans =
                    numbers.filter_map(|number| self.windows.spans.get(SpanId { class, number }));
                let part = spans.map(|span| work(&span)).inspect(|_| M::cond_resched());
                sum.fetch_add(part.sum(), Relaxed);
            });
        }
        sum.into_inner()
    }
}

fn free_slots<M: Ram>(
    heap: &Heap<impl Platform<Owner = impl Sync>>,
    end: Frame,
    crew: Crew,
) -> usize {
    sum_over_sections::<M>(end, crew, &|frames| {
        heap.free_candidates(frames, M::cond_resched)
    })
}

pub(crate) fn sum_over_sections<M: Ram>(
    end: Frame,
    crew: Crew,
    work: &(dyn Fn(Range<Frame>) -> usize + Sync),
) -> usize {
    let sum = AtomicUsize::new(0);
    share_out::<M>(crew, end.0.div_ceil(SECTION), &|section| {
        sum.fetch_add(
            work(Frame(section * SECTION)..Frame((section + 1) * SECTION)),
            Relaxed,
        );
    });
    sum.into_inner()
}
