// SPDX-License-Identifier: GPL-2.0
//! xtask as its users meet it, with stand-ins for the compilers, QEMU and Linux.

mod building;
mod installing;
mod layers;
mod modules;
mod own_config;
mod refusals;
mod reporting;
mod running;
mod sandbox;
mod series;
