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

/// The latest life of a slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// How it began.
    pub allocated: Option<Track>,
    /// The free that ended it. A refused free changes nothing.
    pub freed: Option<Track>,
}
