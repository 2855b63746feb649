// SPDX-License-Identifier: GPL-2.0
//! How much work a benchmark does.

/// A real CPU needs this many times the operations to run long enough to be timed.
pub const REAL_CPU_SCALE: u32 = 50;
