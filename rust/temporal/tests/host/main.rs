// SPDX-License-Identifier: GPL-2.0

//! The real heap and the real layer, on a simulated `machine`.
//!
//! `model` explores interleavings, `scale` has large machines, and the rest test one part each.
//! `IRONHEAP_SEED` and `IRONHEAP_CASES` set the first seed of the random tests, and how many.

mod machine;

mod boot;
mod budget;
mod cells;
mod convergence;
mod faults;
mod history;
mod keys;
mod model;
mod pacing;
mod pages;
mod pauses;
mod reuse;
mod scale;
