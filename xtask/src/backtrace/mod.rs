// SPDX-License-Identifier: GPL-2.0
//! A kernel's reports, made fit to read: each frame has its file and line, and the user's come first.
//!
//! It goes by the names and offsets that the kernel prints, so KASLR does not matter.

mod binary;
mod digest;
mod frame;
mod lead;
mod listing;
mod names;
mod owner;
mod sources;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use crate::guest::log::Report;
use crate::kernel::Kernel;
use crate::project::Project;
use digest::Digest;
use sources::{Atlas, Sources};

/// `text`, which holds one report. `modules` are the `.ko` files that were built out of the tree.
pub fn with_sources(project: &Project, kernel: &Kernel, modules: &[PathBuf], text: &str) -> String {
    let atlas = Atlas::of(Sources::of(project, kernel, modules), [text]);
    listing::of(text, &atlas) + &atlas.apology()
}

/// As [`with_sources`], for all the reports of a boot, each under a heading that says where to look.
pub fn describe(
    project: &Project,
    kernel: &Kernel,
    modules: &[PathBuf],
    reports: &[Report],
) -> String {
    let digest = Digest::of(reports);
    let atlas = Atlas::of(Sources::of(project, kernel, modules), digest.texts());
    digest.show(&atlas) + &atlas.apology()
}
