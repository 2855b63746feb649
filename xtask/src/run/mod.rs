// SPDX-License-Identifier: GPL-2.0
//! `cargo xtask run`.

mod cycles;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{ensure, Result};

use self::cycles::Wrapper;
use crate::flags::Clock;
use crate::guest::{self, Emulator, Failure, Options, OutFolder, Streams, Terminal};
use crate::kernel::module::Package;
use crate::kernel::{self, Kernel};
use crate::profile::{BootArg, Profile};
use crate::project::Project;
use crate::{backtrace, flags, host};

/// The kernel crashed, warned, hung or failed to boot.
pub const KERNEL_FAILED: u8 = 125;

pub fn main(project: &Project, flags: flags::Run) -> Result<ExitCode> {
    let status = run(project, flags)?;
    guest::pass_interrupt_up(status);
    Ok(ExitCode::from(status))
}

fn run(project: &Project, flags: flags::Run) -> Result<u8> {
    let profile = Profile::resolve(project, &flags.profile)?;
    for argument in BootArg::split(&flags.append.join(" ")) {
        // Only a warning: to see what the kernel makes of it may be the point.
        if let Err(error) = argument.validate() {
            eprintln!("warning: --append: {error}");
        }
    }
    let packages = (flags.modules.0.iter()).map(|module| Package::find(project, module));
    let packages = packages.collect::<Result<Vec<_>>>()?;
    let is_modelled = flags.clock == Some(Clock::Cycles);
    let icount = flags.icount || flags.clock.is_some_and(|clock| clock != Clock::Wall);
    if is_modelled {
        ensure!(
            !flags.command.is_empty(),
            "--clock cycles needs a command to measure, after `--`"
        );
        ensure!(
            flags.numa == 1,
            "the model of cycles has one node; leave out --numa"
        );
    }
    let out = flags.out.as_deref().map(OutFolder::claim).transpose()?;
    host::require_for_guests(project, &[])?;
    let emulator = Emulator::find(project)?;
    let model = is_modelled.then(|| emulator.model(project)).transpose()?;
    let wrapper = is_modelled.then(|| Wrapper::compile(project)).transpose()?;
    let kernel = kernel::build(project, &profile)?;
    let mut modules = Vec::new();
    for package in &packages {
        modules.extend(kernel.build_package(project, package)?);
    }
    let options = Options {
        command: match &wrapper {
            Some(wrapper) => wrapper.around(flags.command),
            None => flags.command,
        },
        append: flags.append,
        cpu: flags.cpu,
        smp: flags
            .smp
            .unwrap_or(flags.numa.max(if icount { 1 } else { 2 })),
        numa_nodes: flags.numa,
        memory_mib: flags.memory,
        icount,
        model: model.map(Arc::new),
        modules,
        install_modules: true,
        devices: flags.device,
        timeout: flags.timeout.map(Duration::from_secs),
        console: flags.console,
        gdb: flags.gdb,
        streams: Streams::Inherit,
        terminal: terminal_for(&kernel)?.map(Arc::new),
        out: out.map(Arc::new),
        ..Options::default()
    };
    let outcome = emulator.boot(&kernel, &options)?;
    eprint!("{}", cycles::describe(&outcome.spans));
    for complaint in outcome.not_in_effect(&profile) {
        eprintln!("warning: {complaint}");
    }
    if let Some(out) = options.out.as_ref().filter(|out| out.is_empty()) {
        eprintln!(
            "warning: the guest wrote nothing to {}, and what it wrote elsewhere is gone",
            out.path.display()
        );
    }
    Ok(outcome
        .status()
        .unwrap_or_else(|Failure { summary, reports }| {
            let modules = &options.modules;
            if reports.is_empty() {
                let summary = backtrace::with_sources(project, &kernel, modules, &summary);
                eprintln!("error: {summary}");
            } else {
                let reports = backtrace::describe(project, &kernel, modules, &reports);
                eprintln!("error: {summary}\n\n{reports}");
            }
            KERNEL_FAILED
        }))
}

fn terminal_for(kernel: &Kernel) -> Result<Option<Terminal>> {
    let terminal = Terminal::find()?;
    if terminal.is_some() && !kernel.config()?.contains("\nCONFIG_UNIX98_PTYS=y") {
        eprintln!("warning: the command gets no terminal, as the kernel lacks CONFIG_UNIX98_PTYS");
        return Ok(None);
    }
    Ok(terminal)
}
