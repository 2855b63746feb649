// SPDX-License-Identifier: GPL-2.0

//! The kernel helper for libmpk: a protection key's rights, set in all threads of a process.
//!
//! A process attaches once, and from then on each of its threads has a *record*. A change marks the
//! key *stale* in the record of each other thread, and queues task work there. A thread that is
//! running gets an IPI. One that sleeps is left alone, and sees the change when it next runs.
//!
//! Sets of keys are in PKRU's layout, with both bits of each key set.
//!
//! The order of the locks is: the attach lock, the task list's, a process's, the record table's.
//! Interrupts and the scheduler take none of them.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]
#![forbid(unsafe_code)]

mod error;
mod process;
pub mod registry;
pub mod thread;

pub use error::Error;
pub use process::{Current, Process, Request, Tags, KEYS};
