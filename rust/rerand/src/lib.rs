// SPDX-License-Identifier: GPL-2.0

//! Module code that keeps moving to new random addresses.
//!
//! A module is loaded as usual, at its *load address*. Its code runs from an *alias*: the same
//! pages, mapped far away. Every pointer names data or a *wrapper*, neither of which moves, so only
//! return addresses name the alias. An alias, its key and the count of its callers are a
//! *generation*:
//!
//! | State | New callers | Ends when |
//! |---|---|---|
//! | current | enter it | the next move |
//! | pinned | do not | its last caller has left |
//! | spare | do not, and nothing is mapped | a move needs a record |
//!
//! | Module | Holds |
//! |---|---|
//! | [`plan`] | what `modrewrite` tells the loader |
//! | [`policy`] | what the boot arguments and the CPU make of modules |
//! | `region` | the choice of addresses, and the page tables |
//! | `generation` | the protocol between wrappers and the mover |
//! | `pools` | the per-CPU pools of stacks |
//! | `mover` | all modules, their moves, and when the next is due |
//!
//! The mover's records and the generations lie in the metadata store. What wrappers write does not:
//! the counters and the stacks' states.
//!
//! # Concurrency
//!
//! One thread at a time owns the [`Mover`]. Wrappers run anywhere, NMIs included, and take no lock.
//! They may hold a stale pointer to a [`Generation`] or a [`Stack`] for any time, so those records
//! are used again but never freed.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod chain;
mod code;
mod generation;
mod machine;
mod mover;
pub mod plan;
pub mod policy;
mod pools;
mod region;
mod stack;

pub use code::{Code, ModuleId};
pub use generation::Generation;
pub use machine::{Counter, Counters, KeyPage, Machine, OutOfMemory, Table};
pub use mover::{Mover, Statistics, Status};
pub use region::Layout;
pub use stack::{Stack, STACKS_PER_CPU, STACK_PAGES};
