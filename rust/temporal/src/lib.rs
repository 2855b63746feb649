// SPDX-License-Identifier: GPL-2.0

//! Addresses that are used again only when nothing points at them.
//!
//! The *windows* are a range of addresses that is cut into *cells*. Each slab is mapped in a cell of
//! its own, and that address is its *alias*. A cell goes through these states:
//!
//! | State | An access | Ends when |
//! |---|---|---|
//! | live | reaches the slab | a rotation finds the slab in a quarantine |
//! | closed | faults | a scan finds no pointer to it |
//! | clean | faults, and nothing points here | it is given to a slab |
//!
//! | Module | Holds |
//! |---|---|
//! | `method`, `layout`, `exemptions` | what is chosen at boot |
//! | `entry`, `spans`, `windows` | the choice of an alias, and its mapping |
//! | `rotation`, `keys` | the way from live to closed |
//! | `history`, `origins`, `faults` | what a closed alias led to, and the mistakes made with it |
//! | `scan`, `marking` | the way from closed to clean, and from a dead slot to a free one |
//! | `frames`, `harvest`, `reader`, `pause` | which pages a scan must read, and reading them |
//! | `convergence`, `crew` | how much of the machine a scan takes |
//! | `budget`, `pacer`, `statistics` | when rotations and scans are due |
//! | `state` | all of it together |
//! | `raw` | the traits that a system implements, and all unsafe code |
//!
//! # Concurrency
//!
//! Any CPU maps blocks at any time, without a lock. One rotation and one scan can be under way, and
//! each shares its work with a crew. Nothing that a scan does to find pointers takes a lock, as it
//! also runs while the other CPUs are stopped at any instruction.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]
#![deny(unsafe_code)]

mod budget;
mod convergence;
mod crew;
mod entry;
mod exemptions;
mod faults;
mod frames;
mod harvest;
mod history;
mod keys;
mod layout;
mod marking;
mod method;
mod origins;
mod pacer;
mod pause;
#[allow(unsafe_code)]
mod raw;
mod reader;
mod rotation;
mod scan;
mod spans;
mod state;
mod statistics;
mod windows;

pub use budget::{Budget, Memory};
pub use convergence::{Convergence, Next, Zeal};
pub use crew::Crew;
pub use entry::{EntryBits, Key};
pub use exemptions::Exemptions;
pub use faults::use_after_free;
pub use history::Epitaph;
pub use layout::Layout;
pub use method::{Method, Obstacles, Setting};
pub use pacer::{Need, Pacer, Threads};
pub use raw::blocks::{Frames, UnusedAlias};
pub use raw::machine::{Machine, Rotating, Scanning, Table};
pub use raw::ram::{KernelTables, PageFacts, PageKind, Ram, RamFrames};
pub use raw::roots::Roots;
pub use raw::tables::Reservation;
pub use scan::Tracking;
pub use state::Temporal;
pub use statistics::Statistic;
pub use windows::{Alias, NoAlias, Windows};
