// SPDX-License-Identifier: GPL-2.0
//! Boots the guest that a clock needs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::programs::Programs;
use super::scale::REAL_CPU_SCALE;
use super::series::Series;
use super::suite::{Boot, Suite};
use crate::flags::Clock;
use crate::guest::{Accelerator, Emulator, Options, Outcome};
use crate::kernel::Kernel;
use crate::profile::Layer;
use crate::project::Project;

/// Each repetition of `rep movsb` or `rep stosb` would count as an instruction.
const EMULATED_CPU: &str = "max,erms=off,fsrm=off";
/// Calibrating the APIC timer spins for a fifth of a guest second, which is most
/// of a boot when instructions are counted. The HPET gives the tick instead.
const SKIP_TIMER_CALIBRATION: &str = "nolapic_timer";
const WALL_CLOCK_CPUS: u32 = 2;
pub const TIMEOUT: Duration = Duration::from_secs(600);

/// A profile's kernel, and the modules of its suites.
pub struct Subject {
    pub kernel: Kernel,
    /// By suite, with an entry for each that it runs.
    pub modules: BTreeMap<String, Vec<PathBuf>>,
}

impl Subject {
    pub fn build<'a>(
        project: &Project,
        kernel: Kernel,
        suites: impl Iterator<Item = &'a Suite>,
    ) -> Result<Self> {
        let mut modules = BTreeMap::new();
        for suite in suites {
            let built = kernel.build_modules(project, &suite.modules)?;
            modules.insert(suite.name.clone(), built);
        }
        Ok(Self { kernel, modules })
    }

    pub fn name(&self) -> &str {
        &self.kernel.profile.name
    }

    pub fn runs(&self, series: &Series) -> bool {
        self.modules.contains_key(&series.suite.name)
    }
}

pub struct Machine<'a> {
    pub emulator: &'a Emulator,
    pub programs: &'a Programs,
}

impl Machine<'_> {
    /// Runs nothing but the checks of the kernel's layers and of `others`.
    pub fn check(&self, kernel: &Kernel, others: Vec<Layer>) -> Outcome {
        let options = Options {
            command: vec!["true".into()],
            directory: Some("/".into()),
            also_check: others,
            ..self.options()
        };
        self.emulator.attempt(kernel, &options)
    }

    pub fn run(
        &self,
        subject: &Subject,
        series: &Series,
        boot: &Boot,
        rows: &[&String],
    ) -> Outcome {
        let suite = series.suite;
        let mut options = self.options();

        let mut programs = OsString::from("BENCH_PROGRAMS=");
        programs.push(self.programs.folder(suite));
        let scale = format!(
            "BENCH_SCALE={}",
            if self.is_emulated() {
                1
            } else {
                REAL_CPU_SCALE
            }
        );
        options.command = vec!["env".into(), programs, scale.into()];
        let shell = ["sh", "-c", &suite.command, &suite.name];
        options.command.extend(shell.map(OsString::from));
        options.command.extend(rows.iter().map(OsString::from));
        options.directory = Some(suite.directory.clone());
        options.modules = subject.modules[&suite.name].clone();

        options.smp = boot.cpus.map_or(1, u32::from);
        match series.clock {
            Some(Clock::Instructions) => {
                options.icount = true;
                options.append.push(SKIP_TIMER_CALIBRATION.into());
            }
            Some(Clock::Wall) => options.smp = options.smp.max(WALL_CLOCK_CPUS),
            None => {}
        }
        options.devices = suite.devices.clone();
        options.memory_mib = suite.memory.unwrap_or(options.memory_mib);
        if let Some(seconds) = suite.timeout {
            options.timeout = Some(Duration::from_secs(seconds.get().into()));
        }
        self.emulator.attempt(&subject.kernel, &options)
    }

    fn is_emulated(&self) -> bool {
        self.emulator.accelerator == Accelerator::Tcg
    }

    fn options(&self) -> Options {
        Options {
            cpu: self.is_emulated().then(|| EMULATED_CPU.into()),
            // Built-in tests would leave their objects in the heap.
            append: vec!["kunit.enable=0".into()],
            timeout: Some(TIMEOUT),
            // Its signs of life would be measured too.
            watchdog: None,
            ..Options::default()
        }
    }
}
