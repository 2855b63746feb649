// SPDX-License-Identifier: GPL-2.0

//! The mover on a simulated machine.

mod generations;
mod machine;
mod model;
mod plans;
mod region;
mod stacks;
