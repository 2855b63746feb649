// SPDX-License-Identifier: GPL-2.0

//! The rotation protocol and the promise, on a simulated machine whose CPUs lag.
//!
//! `IRONHEAP_SEED` and `IRONHEAP_CASES` set the seed and the length of the random tests.

mod machine;
mod model;

mod aliases;
mod budget;
mod protocol;
mod retry;
mod shelf;
