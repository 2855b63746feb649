// SPDX-License-Identifier: GPL-2.0

//! How a slot's record holds its history.

use super::track::{Caller, History, Track};
use crate::raw::debug::Record;
use crate::raw::slot::SlotRef;
use crate::raw::types::Platform;
use core::num::NonZeroU32;
use ironheap_base::{Cell, Store};

/// In the CPU of a free: it ended the object before the latest.
const EARLIER: u32 = 1 << 31;

impl<S: Store> Record<S> {
    pub(super) fn note_allocation(&self, track: Option<Track>) {
        let [_, _, cpu, _] = &self.freed;
        cpu.set(cpu.get() | EARLIER);
        write(&self.allocated, track);
    }

    pub(super) fn note_free(&self, track: Option<Track>) {
        let latest = |track: Track| Track {
            cpu: track.cpu & !EARLIER,
            ..track
        };
        write(&self.freed, track.map(latest));
    }
}

impl<P: Platform> SlotRef<'_, P> {
    /// All that is known of its latest object.
    pub(crate) fn history(&self) -> History {
        let (record, callers) = (self.record(), self.packed_callers());
        History {
            allocated: record.and_then(|record| read(&record.allocated)),
            freed: (record.and_then(|record| read(&record.freed)))
                .filter(|track| track.cpu & EARLIER == 0),
            allocated_by: Caller(callers as u32),
            freed_by: Caller((callers >> u32::BITS) as u32),
        }
    }

    /// The last free of the slot, even if that has been handed out since.
    pub(crate) fn last_free(&self) -> Option<Track> {
        let track = read(&self.record()?.freed)?;
        let cpu = track.cpu & !EARLIER;
        Some(Track { cpu, ..track })
    }
}

fn read<S: Store>([stack, task, cpu, time]: &[Cell<u32, S>; 4]) -> Option<Track> {
    Some(Track {
        stack: NonZeroU32::new(stack.get())?,
        task: task.get(),
        cpu: cpu.get(),
        time: time.get(),
    })
}

fn write<S: Store>(cells: &[Cell<u32, S>; 4], track: Option<Track>) {
    let words = track.map_or([0; 4], |it| [it.stack.get(), it.task, it.cpu, it.time]);
    for (cell, word) in cells.iter().zip(words) {
        cell.set(word);
    }
}
