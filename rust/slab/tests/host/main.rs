// SPDX-License-Identifier: GPL-2.0

//! The allocator on a simulated machine, through its public interface.
//!
//! A test that dies of `SIGSEGV` has caught the allocator writing metadata without the store, or
//! touching an object, the unused ends of a metadata block, or a block that it has released.
//!
//! `IRONHEAP_SEED` and `IRONHEAP_CASES` set the seed and the length of the random tests.

#![cfg(not(loom))]

mod machine;
mod model;
mod support;

mod bounded;
mod debug_options;
mod debugging;
mod geometry;
mod lifetimes;
mod metadata;
mod placement;
mod policy;
mod refusal;
mod sampled;
mod scanned;
mod scenarios;
mod sharing;
mod shuffling;
mod usage;
mod violations;
