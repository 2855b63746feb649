// SPDX-License-Identifier: GPL-2.0

//! The tasks that share the work of a rotation or a scan.

/// How much of the machine to ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crew {
    /// How many tasks, the caller included. It is at least 1.
    pub size: usize,
    /// Whether they should run before ordinary tasks. Real-time ones still come first.
    pub is_urgent: bool,
    /// A scan's crew and a rotation's can be at work at once.
    pub is_for_scan: bool,
}
