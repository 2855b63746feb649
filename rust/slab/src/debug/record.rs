// SPDX-License-Identifier: GPL-2.0

//! What a debugged cache remembers of each slot. The records follow the slab's map.

use crate::meta::{Meta, MetaSlice};
use crate::platform::Unplaced;
use crate::platform::{Cell, Platform};
use crate::slab::{Slab, SlotView};
use core::mem::{align_of, size_of};
use core::num::NonZeroU32;

/// Who allocated or freed an object. The platform says what the numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Track {
    /// Stands for a backtrace.
    pub stack: NonZeroU32,
    /// The task.
    pub task: u32,
    /// The CPU.
    pub cpu: u32,
    /// The time.
    pub time: u32,
}

/// The latest life of a slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// How it began.
    pub allocated: Option<Track>,
    /// The free that ended it. A refused free changes nothing.
    pub freed: Option<Track>,
}

struct StoredTrack<P: Platform>([Cell<u32, P>; 4]);

impl<P: Platform> StoredTrack<P> {
    fn none() -> Self {
        Self([0; 4].map(Cell::<_, P>::unplaced))
    }

    fn get(&self) -> Option<Track> {
        let [stack, task, cpu, time] = &self.0;
        Some(Track {
            stack: NonZeroU32::new(stack.get())?,
            task: task.get(),
            cpu: cpu.get(),
            time: time.get(),
        })
    }

    fn set(&self, track: Option<Track>) {
        let words = track.map_or([0; 4], |it| [it.stack.get(), it.task, it.cpu, it.time]);
        for (cell, word) in self.0.iter().zip(words) {
            cell.set(word);
        }
    }
}

/// Whoever holds the slot writes it. A report may read it at any time.
pub(super) struct Record<P: Platform> {
    allocated: StoredTrack<P>,
    freed: StoredTrack<P>,
    /// How many bytes at the object's end were not asked for, and so are red.
    tail: Cell<u32, P>,
}

impl<P: Platform> Record<P> {
    pub(super) fn note_allocation(&self, track: Option<Track>) {
        self.freed.set(None);
        self.allocated.set(track);
    }

    pub(super) fn note_free(&self, track: Option<Track>) {
        self.freed.set(track);
    }

    pub(super) fn history(&self) -> History {
        History {
            allocated: self.allocated.get(),
            freed: self.freed.get(),
        }
    }

    pub(super) fn set_tail(&self, bytes: usize) {
        self.tail.set(bytes as u32);
    }

    /// Of all who ask at once, one gets the tail and the others get zero.
    pub(super) fn take_tail(&self) -> usize {
        let bytes = self.tail.get();
        if bytes != 0 && self.tail.compare_and_swap(bytes, 0) {
            bytes as usize
        } else {
            0
        }
    }
}

/// How far the record numbered `index` is from the descriptor of a slab of `objects`.
fn offset_of<P: Platform>(objects: u16, index: usize) -> usize {
    let first = Slab::<P>::metadata_bytes(objects).next_multiple_of(align_of::<Record<P>>());
    first + index * size_of::<Record<P>>()
}

pub(super) fn end_of_records<P: Platform>(objects: u16) -> usize {
    offset_of::<P>(objects, objects.into())
}

/// # Safety
///
/// The slab's metadata reaches to [`end_of_records`], and nobody else can reach it.
pub(super) unsafe fn initialize<P: Platform>(slab: Meta<Slab<P>>) {
    let blank = |_| Record::<P> {
        allocated: StoredTrack::none(),
        freed: StoredTrack::none(),
        tail: Cell::<_, P>::unplaced(0),
    };
    // SAFETY: The caller vouches for the room.
    unsafe {
        let first = slab.offset(offset_of::<P>(slab.objects, 0) as isize);
        MetaSlice::new::<P>(first, slab.objects.into(), blank);
    }
}

impl<P: Platform> SlotView<P> {
    /// Only a debugged cache's slots have one.
    pub(super) fn record(&self) -> Option<Meta<Record<P>>> {
        let offset = offset_of::<P>(self.slab.objects, self.index) as isize;
        // SAFETY: Such a slab got a record for each slot before it entered the table.
        self.slab
            .cache
            .is_debugged()
            .then(|| unsafe { Meta::from_raw(self.slab.offset(offset)) })
    }
}
