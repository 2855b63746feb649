// SPDX-License-Identifier: GPL-2.0
//! Boots the guest that a clock needs and takes one sample of each row.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{ensure, Context, Result};

use super::figures;
use super::programs::Programs;
use super::series::Series;
use super::suite::{Boot, Suite};
use crate::flags::Clock;
use crate::guest::{Accelerator, Emulator, Options};
use crate::kernel::{self, Kernel};
use crate::profile::Profile;
use crate::project::Project;

/// Each repetition of `rep movsb` or `rep stosb` would count as an instruction.
const EMULATED_CPU: &str = "max,erms=off,fsrm=off";
/// A real CPU needs this many times the operations to run long enough to be timed.
const KVM_SCALE: u32 = 50;
const WALL_CLOCK_CPUS: u32 = 2;
const TIMEOUT: Duration = Duration::from_secs(600);

/// A profile's kernel, and each suite's modules built for it.
pub struct Subject {
    pub kernel: Kernel,
    modules: BTreeMap<String, Vec<PathBuf>>,
}

impl Subject {
    pub fn build(project: &Project, profile: &Profile, suites: &[Suite]) -> Result<Self> {
        let kernel = kernel::build(project, profile)?;
        let mut modules = BTreeMap::new();
        for suite in suites {
            let built = kernel.build_modules(project, &suite.modules)?;
            modules.insert(suite.name.clone(), built);
        }
        Ok(Self { kernel, modules })
    }
}

pub struct Machine<'a> {
    pub emulator: &'a Emulator,
    pub programs: &'a Programs,
    /// Where the latest boot's kernel log goes.
    pub console: &'a Path,
}

impl Machine<'_> {
    pub fn measure<'a>(
        &self,
        subject: &Subject,
        series: &Series,
        boot: &'a Boot,
    ) -> Result<Vec<(&'a str, f64)>> {
        let options = self.options(subject, series, boot);
        let outcome = self.emulator.boot(&subject.kernel, &options)?;
        let status = outcome.status()?;
        ensure!(
            outcome.layers_not_in_effect.is_empty(),
            "not in effect in the guest: {}; see `check` in configs/layers, or leave it out",
            outcome.layers_not_in_effect.join(", ")
        );
        ensure!(
            status == 0,
            "its command ended with status {status}:\n{}",
            outcome.stderr.trim_end()
        );
        boot.all_rows()
            .map(|row| Ok((row.as_str(), figures::find(&outcome.stdout, row)?)))
            .collect::<Result<_>>()
            .with_context(|| format!("its command printed {:?}", outcome.stdout))
    }

    fn options(&self, subject: &Subject, series: &Series, boot: &Boot) -> Options {
        let suite = series.suite;
        let icount = series.clock == Some(Clock::Instructions);
        let emulated = icount || self.emulator.accelerator == Accelerator::Tcg;
        let cpus = boot.cpus.map_or(1, u32::from);

        let mut programs = OsString::from("BENCH_PROGRAMS=");
        programs.push(self.programs.folder(suite));
        let scale = format!("BENCH_SCALE={}", if emulated { 1 } else { KVM_SCALE });
        let mut command = vec!["env".into(), programs, scale.into()];
        command.extend(["sh", "-c", &suite.command, &suite.name].map(OsString::from));
        command.extend(boot.all_rows().map(OsString::from));

        Options {
            command,
            directory: Some(suite.directory.clone()),
            cpu: emulated.then(|| EMULATED_CPU.into()),
            smp: match series.clock {
                Some(Clock::Wall) => cpus.max(WALL_CLOCK_CPUS),
                _ => cpus,
            },
            icount,
            modules: subject.modules[&suite.name].clone(),
            timeout: Some(TIMEOUT),
            // Its signs of life would be measured too.
            watchdog: None,
            console: Some(self.console.to_owned()),
            ..Options::default()
        }
    }
}
