// SPDX-License-Identifier: GPL-2.0

//! The layer's decisions, and its cells on a simulated machine.

#![cfg(not(loom))]

mod machine;

mod cells;
mod chance;
mod rules;
