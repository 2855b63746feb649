// SPDX-License-Identifier: GPL-2.0

//! The rotation protocol and the promise, on a simulated machine whose CPUs lag.
//!
//! `model` checks the windows alone. `system` puts a real heap and the real driver on them.
//!
//! `IRONHEAP_SEED` and `IRONHEAP_CASES` set the seed and the length of the random tests.

mod machine;
mod model;
mod system;

mod aliases;
mod blocked;
mod boot;
mod budget;
mod faults;
mod pacing;
mod pages;
mod protocol;
mod retry;
mod reuse;
