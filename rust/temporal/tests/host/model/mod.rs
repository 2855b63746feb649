// SPDX-License-Identifier: GPL-2.0

//! The real scan, beside tasks that move the only pointer to a freed object.
//!
//! What is pointed at is never used again, and the rest is. Each [`crate::machine::Flaw`] must make
//! one of the two models fail.

mod exhaustive;
mod explorer;
mod random;
mod workload;

const LOST: &str = "an address that is pointed at can be used again";
