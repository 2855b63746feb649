// SPDX-License-Identifier: GPL-2.0
//! Booting a kernel under QEMU and running a program of the host in it.

mod checks;
mod devices;
mod initramfs;
pub mod log;
mod machine;
mod monitor;
mod options;
mod out_folder;
mod signals;
mod streams;
mod terminal;

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};

use anyhow::{bail, Context, Result};

pub use checks::Check;
pub use devices::Device;
pub use options::{mebibytes, End, Options, Streams};
pub use out_folder::OutFolder;
pub use signals::pass_interrupt_up;
pub use terminal::Terminal;

use crate::host::qemu::{kvm_obstacle, Qemu};
use crate::kernel::Kernel;
use crate::profile::Profile;
use crate::project::Project;
use crate::{host, process};
use machine::Machine;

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
    qemu: Qemu,
}

pub struct Outcome {
    pub end: End,
    pub stdout: String,
    pub stderr: String,
    /// The kernel's log.
    pub console: String,
    /// By layer. It lacks those that nothing is known of.
    pub checks: BTreeMap<String, Check>,
}

impl Outcome {
    /// A sentence for each of `profile`'s layers that did not take effect.
    pub fn not_in_effect(&self, profile: &Profile) -> Vec<String> {
        let failed = profile.layers.iter().filter_map(|layer| {
            let check = self.checks.get(&layer.name).filter(|check| !check.holds)?;
            Some(check.complaint(&layer.name))
        });
        failed.collect()
    }

    /// All that it printed, for a log file.
    pub fn transcript(&self) -> String {
        format!(
            "{}\n\n== standard output\n{}\n== standard error\n{}\n== the kernel's log\n{}",
            self.end, self.stdout, self.stderr, self.console
        )
    }

    /// The command's status, or an error that holds the kernel's first report if
    /// it crashed, warned, hung or failed to boot.
    pub fn status(&self) -> Result<u8> {
        match (&self.end, log::reports(&self.console).first()) {
            (End::Exited(status), None) => Ok(*status),
            (End::Exited(_), Some(report)) => {
                bail!("the kernel reported a problem:\n{}", report.text)
            }
            (end, Some(report)) => bail!("{end}. The kernel's first report:\n{}", report.text),
            (end, None) if self.console.is_empty() => bail!("{end}. The kernel printed nothing."),
            (end, None) => bail!(
                "{end}. The kernel's log ends:\n{}",
                process::tail(&self.console, 10)
            ),
        }
    }
}

impl Emulator {
    pub fn find(project: &Project) -> Result<Self> {
        let qemu = host::ensure(project, Qemu::survey)?;
        let accelerator = match kvm_obstacle() {
            None => Accelerator::Kvm,
            Some(obstacle) => {
                eprintln!("Emulating, without KVM: {obstacle}");
                Accelerator::Tcg
            }
        };
        Ok(Self {
            version: qemu.version.to_string(),
            accelerator,
            qemu,
        })
    }

    /// For one boot of many: if QEMU fails, that is the outcome.
    pub fn attempt(&self, kernel: &Kernel, options: &Options) -> Outcome {
        self.boot(kernel, options).unwrap_or_else(|error| Outcome {
            end: End::SetupFailed(format!("{error:#}").replace('\n', " ")),
            stdout: String::new(),
            stderr: String::new(),
            console: String::new(),
            checks: BTreeMap::new(),
        })
    }

    /// Fails only if QEMU does; what the guest did is in the outcome.
    pub fn boot(&self, kernel: &Kernel, options: &Options) -> Result<Outcome> {
        let create = |path| {
            File::create(path)
                .with_context(|| format!("cannot write {}", std::path::Path::display(path)))
        };
        let console_file = options.console.as_deref().map(create).transpose()?;
        // It opens with a control character, so that a prompt is never held back as its start.
        let end_mark = format!("\x1e{:016x}", RandomState::new().hash_one(0));
        let initramfs = initramfs::create(&self.qemu.busybox, kernel, options, &end_mark)?;
        let (machine, ports) = Machine::start(self, kernel, options, initramfs)?;
        let (mut outcome, answers) =
            monitor::follow(machine, ports, options, &end_mark, console_file)?;
        outcome.checks = checks::gather(kernel, options, answers, &outcome.console);
        Ok(outcome)
    }
}
