// SPDX-License-Identifier: GPL-2.0

//! Addresses that are used again only when nothing points at them.
//!
//! A *window* is a range of addresses as large as RAM, in which a page can be mapped at its own
//! offset. That place is the page's *alias* there. Each slab gets a clean alias, which then goes
//! through these states, all kept in its page-table entries:
//!
//! | State | An access | Ends when |
//! |---|---|---|
//! | live | reaches the slab | a rotation finds the slab in the quarantine |
//! | locked | faults on a closed key | the next rotation, before that key opens again |
//! | stale | faults | a scan finds no pointer to it |
//! | clean | faults, and nothing points here | it is given to a slab |
//!
//! | Module | Holds |
//! |---|---|
//! | `entry`, `tables` | the page tables |
//! | `windows` | the choice of an alias |
//! | `gate`, `rotation` | the way from live to stale |
//! | `sweep`, `blocked` | the way from stale to clean |
//! | `labels` | which cache a closed alias belonged to |
//! | `budget` | when to rotate and to scan |
//!
//! All other state that decides about an alias lies in the machine's store. The accounts of
//! [`Budget`] do not: they can delay a rotation or a scan, but not make one wrong.
//!
//! # Concurrency
//!
//! Any CPU maps blocks at any time, without a lock: it is pinned, and writes only clean entries of
//! frames that it owns. One *collector* at a time rotates or scans, and changes only entries that
//! are not clean. Tables go only while the machine is stopped, when no task is pinned.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]

mod blocked;
mod budget;
mod entry;
mod gate;
mod labels;
mod machine;
mod retry;
mod rotation;
mod sweep;
mod tables;
mod windows;

pub use budget::Budget;
pub use entry::Key;
pub use gate::{Gate, KeyRegister, Keys, Unmap};
pub use machine::{Machine, Table};
pub use retry::first_with_alias;
pub use rotation::{Collector, Dead};
pub use sweep::Swept;
pub use windows::{Alias, Layout, NoAlias, Windows, LARGEST_SMALL_ORDER};
