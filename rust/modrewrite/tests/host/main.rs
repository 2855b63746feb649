// SPDX-License-Identifier: GPL-2.0

//! modrewrite on objects that clang compiles as Kbuild would. They also run, in this process.

mod command;
mod compile;
mod fuzz;
mod loader;
mod refusals;
mod running;
mod tables;
