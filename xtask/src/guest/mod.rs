// SPDX-License-Identifier: GPL-2.0
//! Booting a kernel under QEMU and running a program of the host in it.

mod options;

use anyhow::{bail, Result};

pub use options::{parse_mebibytes, End, Options, Streams};

use crate::kernel::Kernel;
use crate::project::Project;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accelerator {
    Kvm,
    Tcg,
}

pub struct Emulator {
    /// QEMU's version, such as `7.2.19`.
    pub version: String,
    /// What a boot uses unless it asks for `icount`.
    pub accelerator: Accelerator,
}

pub struct Outcome {
    pub end: End,
    pub stdout: String,
    pub stderr: String,
    /// The kernel's log.
    pub console: String,
    /// The layers whose check failed in the guest.
    pub layers_not_in_effect: Vec<String>,
}

impl Outcome {
    /// The command's status, or an error that holds the kernel's first report if
    /// it crashed, warned, hung or failed to boot.
    pub fn status(&self) -> Result<u8> {
        bail!("not written yet")
    }
}

impl Emulator {
    pub fn find(_project: &Project) -> Result<Self> {
        bail!("not written yet")
    }

    /// Fails only if QEMU does; what the guest did is in the outcome.
    pub fn boot(&self, _kernel: &Kernel, _options: &Options) -> Result<Outcome> {
        bail!("not written yet")
    }
}
