// SPDX-License-Identifier: GPL-2.0
//! The commands of `cargo xtask` and what they are made of.
//!
//! [`profile::Profile::resolve`] names a kernel, [`kernel::build`] builds it and
//! [`guest::Emulator::boot`] runs a program on it.

pub mod backtrace;
pub mod bench;
pub mod cache;
pub mod carried;
pub mod catalog;
pub mod clean;
pub mod diagnostics;
pub mod dist;
pub mod doc;
pub mod doctor;
pub mod files;
pub mod flags;
pub mod guest;
pub mod host;
pub mod kernel;
pub mod lint;
pub mod parallel;
pub mod process;
pub mod profile;
pub mod progress;
pub mod project;
pub mod report;
pub mod results;
pub mod run;
pub mod scorecard;
pub mod suggest;
pub mod table;
pub mod test;
pub mod test_folders;
