// SPDX-License-Identifier: GPL-2.0

//! Lists on a simulated machine.

#![cfg(not(loom))]

mod machine;
mod memory;
mod model;
mod refusals;
mod reports;
