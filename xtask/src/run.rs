// SPDX-License-Identifier: GPL-2.0
//! `cargo xtask run`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use crate::guest::{Emulator, Options, Streams};
use crate::kernel::{self, Kernel};
use crate::profile::{BootArg, Profile};
use crate::project::Project;
use crate::{backtrace, flags, host};

/// The kernel crashed, warned, hung or failed to boot.
pub const KERNEL_FAILED: u8 = 125;

pub fn main(project: &Project, flags: flags::Run) -> Result<ExitCode> {
    let profile = Profile::resolve(project, &flags.profile)?;
    for argument in BootArg::split(&flags.append.join(" ")) {
        // Only a warning: to see what the kernel makes of it may be the point.
        if let Err(error) = argument.validate() {
            eprintln!("warning: --append: {error}");
        }
    }
    for folder in &flags.module {
        Kernel::module_folder(folder)?;
    }
    host::require_for_guests(project, &[])?;
    let emulator = Emulator::find(project)?;
    let kernel = kernel::build(project, &profile)?;
    let options = Options {
        command: flags.command,
        append: flags.append,
        cpu: flags.cpu,
        smp: flags
            .smp
            .unwrap_or(flags.numa.max(if flags.icount { 1 } else { 2 })),
        numa_nodes: flags.numa,
        memory_mib: flags.memory,
        icount: flags.icount,
        modules: kernel.build_modules(project, &flags.module)?,
        devices: flags.device,
        timeout: flags.timeout.map(Duration::from_secs),
        console: flags.console,
        gdb: flags.gdb,
        streams: Streams::Inherit,
        ..Options::default()
    };
    let outcome = emulator.boot(&kernel, &options)?;
    for complaint in outcome.not_in_effect(&profile) {
        eprintln!("warning: {complaint}");
    }
    Ok(ExitCode::from(outcome.status().unwrap_or_else(|error| {
        let report = format!("{error:#}");
        let report = backtrace::with_sources(project, &kernel, &options.modules, &report);
        eprintln!("error: {report}");
        KERNEL_FAILED
    })))
}
