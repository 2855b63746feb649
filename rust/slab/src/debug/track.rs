// SPDX-License-Identifier: GPL-2.0

//! Who allocated and freed an object.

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

impl Track {
    /// What stands for a task and a CPU that are not known.
    pub const UNKNOWN: u32 = u32::MAX;

    /// One of which only the backtrace has been kept.
    pub fn of_stack(stack: NonZeroU32) -> Self {
        Self {
            stack,
            task: Self::UNKNOWN,
            cpu: Self::UNKNOWN,
            time: 0,
        }
    }
}

/// Stands for the address that an allocation or a free was called from. Zero is nobody.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caller(pub u32);

/// The latest life of a slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// How it began.
    pub allocated: Option<Track>,
    /// The free that ended it. A refused free changes nothing.
    pub freed: Option<Track>,
    /// Who began it, in a guarded cache.
    pub allocated_by: Caller,
    /// Who ended it.
    pub freed_by: Caller,
}
