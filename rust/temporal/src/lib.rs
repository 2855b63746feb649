// SPDX-License-Identifier: GPL-2.0

//! Addresses that are used again only when nothing points at them.
//!
//! A *window* is a range of addresses as large as RAM, in which a page can be mapped at its own
//! offset. That place is the page's *alias* there. Each slab gets a clean alias, which then goes
//! through these states, all recorded in its page-table entries:
//!
//! | State | An access | Ends when |
//! |---|---|---|
//! | live | reaches the slab | a rotation finds the slab in the quarantine |
//! | locked | faults on a closed key | the next rotation, before that key opens again |
//! | stale | faults | a scan finds no pointer to it |
//! | clean | faults, and nothing points here | it is given to a slab |
//!
//! The time from one rotation to the next is an *epoch*.
//!
//! | Module | Holds |
//! |---|---|
//! | `method`, `layout`, `exemptions` | what is chosen at boot |
//! | `entry`, `origins` | a page-table entry, and which cache a closed one belonged to |
//! | `windows`, `retry` | the choice of an alias |
//! | `rotation` | the way from live to stale |
//! | `scan`, `sweep`, `blocked` | the way from stale to clean |
//! | `faults` | what an access to a window, or a free there, has done wrong |
//! | `budget`, `queue`, `pacer` | when the collector works, and who waits for it |
//! | `driver`, `statistics` | what it then does |
//! | `raw` | the traits that a system implements, and all unsafe code |
//!
//! All other state that decides about an alias lies in the metadata store. The [`Pacer`] does not:
//! it can delay a rotation or a scan, but not make one wrong.
//!
//! # Concurrency
//!
//! Any CPU maps blocks at any time, without a lock: it is pinned, and writes only clean entries of
//! frames that it owns. One *collector* at a time rotates or scans, and changes only entries that
//! are not clean. Tables go only while the machine is stopped, when no task is pinned.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]
#![deny(unsafe_code)]

mod blocked;
mod budget;
mod driver;
mod entry;
mod exemptions;
mod faults;
mod layout;
mod method;
mod origins;
mod pacer;
mod queue;
#[allow(unsafe_code)]
mod raw;
mod retry;
mod rotation;
mod scan;
mod statistics;
mod sweep;
mod windows;

pub use budget::Budget;
pub use driver::Driver;
pub use entry::{EntryBits, Key};
pub use exemptions::Exemptions;
pub use layout::{Layout, Region};
pub use method::{Method, Obstacles, Setting};
pub use pacer::{Allowed, Pacer, Worker};
pub use queue::{Job, Queue, Ticket};
pub use raw::blocks::{Frames, Supply, UnusedAlias};
pub use raw::dead::Dead;
pub use raw::machine::{Alone, Machine, Stopped, Table};
pub use raw::ram::{IgnoredPages, PageFacts, PageKind, Ram, RamRun};
pub use raw::roots::Roots;
pub use raw::tables::{Pruned, Reservation};
pub use retry::first_with_alias;
pub use rotation::Collector;
pub use statistics::Statistic;
pub use sweep::Swept;
pub use windows::{Alias, NoAlias, Windows, LARGEST_SMALL_ORDER};
