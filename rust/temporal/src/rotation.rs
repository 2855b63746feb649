// SPDX-License-Identifier: GPL-2.0

//! A rotation: the aliases of dead slabs are closed, and their pages can be used again.

use crate::crew::Crew;
use crate::history::Lives;
use crate::layout::{Class, CLASSES};
use crate::pacer::Threads;
use crate::raw::closing::close_sealed;
use crate::raw::machine::Rotating;
use crate::raw::ram::Ram;
use crate::raw::roots::Roots;
use crate::state::Temporal;
use core::sync::atomic::Ordering::Relaxed;
use ironheap_slab::{DeadSlab, Pages};

/// Less than this is not worth another task.
const BYTES_FOR_A_TASK: usize = 8 << 20;

impl<M: Ram, T: Threads> Temporal<M, T> {
    /// Rotates if that is due, or has been asked for.
    pub fn rotate_if_due(&self, roots: &impl Roots, rotating: &mut Rotating) {
        if let Some(pages) = self.pacer.take_due_rotation() {
            self.rotate(roots, rotating, pages);
        }
    }

    /// Closes all slabs that are in the quarantines. It sleeps.
    pub fn rotate<R: Roots>(&self, roots: &R, rotating: &mut Rotating, pages: Pages) {
        let waiting = self.pacer.begin_rotation();
        let busy = (0..M::possible()).filter(|&cpu| roots.heap().seal_quarantine(cpu));
        let crew = Crew {
            size: busy.count().min(waiting.div_ceil(BYTES_FOR_A_TASK)).max(1),
            is_urgent: true,
            is_for_scan: false,
        };
        let closed = close_sealed(
            self.windows,
            roots,
            rotating,
            (crew, pages),
            &|cpu, close| {
                let (mut lives, mut cells) = (Lives::new(), [0usize; CLASSES]);
                close(&mut |slab: &DeadSlab<'_, R::Platform>| {
                    self.histories.record(self.windows, cpu, slab, &mut lives);
                    cells[Class::of(slab.block().order).index()] += 1;
                });
                for (total, count) in self.closed_cells.iter().zip(cells) {
                    if count != 0 {
                        total.fetch_add(count, Relaxed);
                    }
                }
            },
            &|class, cells| _ = self.closed_cells[class.index()].fetch_add(cells, Relaxed),
        );
        self.pacer.end_rotation(closed, pages);
        self.poll();
    }
}
