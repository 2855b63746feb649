// SPDX-License-Identifier: GPL-2.0

//! The decisions at boot, plans, and the mover on a simulated machine.

mod generations;
mod machine;
mod model;
mod plans;
mod policy;
mod region;
mod stacks;
