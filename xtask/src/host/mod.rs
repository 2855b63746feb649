// SPDX-License-Identifier: GPL-2.0
//! Finding the host's tools, and installing those that are missing.

pub mod cc;
mod distro;
mod install;
pub mod llvm;
mod make;
mod missing;
mod packages;
mod program;
pub mod qemu;
mod requirements;
pub mod rust;
mod search;
pub mod toolchain;
mod version;

pub use distro::Distro;
pub use install::{ensure, resolve, Survey};
pub use make::Make;
pub use missing::{Cure, Missing, Probe};
pub use program::{Need, Program};
pub use requirements::{require, require_for_guests, survey_for_guests};
pub use search::{search_path, which, which_all};
pub use version::Version;
