// SPDX-License-Identifier: GPL-2.0
//! Boots the guest that a clock needs and takes one sample of each row.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{bail, ensure, Result};

use super::figures;
use super::programs::Programs;
use super::series::Series;
use super::suite::{Boot, Suite};
use crate::files;
use crate::flags::Clock;
use crate::guest::{Accelerator, Emulator, Options, Outcome};
use crate::kernel::{self, Kernel};
use crate::profile::Profile;
use crate::project::Project;

/// Each repetition of `rep movsb` or `rep stosb` would count as an instruction.
const EMULATED_CPU: &str = "max,erms=off,fsrm=off";
/// A real CPU needs this many times the operations to run long enough to be timed.
const KVM_SCALE: u32 = 50;
/// Calibrating the APIC timer spins for a fifth of a guest second, which is most
/// of a boot when instructions are counted. The HPET gives the tick instead.
const SKIP_TIMER_CALIBRATION: &str = "nolapic_timer";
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
    /// Where the kernel's log of a failed boot goes.
    pub out: &'a Path,
}

impl Machine<'_> {
    /// One sample for each of the boot's rows, in their order.
    pub fn measure(&self, subject: &Subject, series: &Series, boot: &Boot) -> Result<Vec<f64>> {
        let options = self.options(subject, series, boot);
        let outcome = self.emulator.boot(&subject.kernel, &options)?;
        samples(&outcome, boot).or_else(|error| {
            let name = format!("{}-{}.log", series.suite.name, subject.kernel.profile.name);
            let log = self.out.join(name);
            files::write(&log, &outcome.console)?;
            bail!("{error:#}\nThe kernel's log is in {}", log.display())
        })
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

        // Built-in tests would leave their objects in the heap.
        let mut append = vec!["kunit.enable=0".to_owned()];
        append.extend(icount.then(|| SKIP_TIMER_CALIBRATION.into()));

        Options {
            command,
            directory: Some(suite.directory.clone()),
            cpu: emulated.then(|| EMULATED_CPU.into()),
            smp: match series.clock {
                Some(Clock::Wall) => cpus.max(WALL_CLOCK_CPUS),
                _ => cpus,
            },
            icount,
            append,
            modules: subject.modules[&suite.name].clone(),
            timeout: Some(TIMEOUT),
            // Its signs of life would be measured too.
            watchdog: None,
            ..Options::default()
        }
    }
}

fn samples(outcome: &Outcome, boot: &Boot) -> Result<Vec<f64>> {
    let status = outcome.status()?;
    ensure!(
        outcome.layers_not_in_effect.is_empty(),
        "not in effect in the guest: {}; see its `check` in configs/layers, or leave it out",
        outcome.layers_not_in_effect.join(", ")
    );
    ensure!(
        status == 0,
        "its command ended with status {status}:\n{}",
        outcome.stderr.trim_end()
    );
    boot.all_rows()
        .map(|row| figures::find(&outcome.stdout, row))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::End;

    fn read(end: End, layers_not_in_effect: &[&str]) -> Result<Vec<f64>> {
        let outcome = Outcome {
            end,
            stdout: "b 2\na 1\n".into(),
            stderr: "no space left\n".into(),
            console: String::new(),
            layers_not_in_effect: layers_not_in_effect
                .iter()
                .map(ToString::to_string)
                .collect(),
        };
        samples(&outcome, &toml::from_str("rows = ['a']\ncontrols = ['b']")?)
    }

    #[test]
    fn samples_follow_the_order_of_the_suite() {
        assert_eq!(read(End::Exited(0), &[]).unwrap(), [1.0, 2.0]);
    }

    #[test]
    fn figures_of_a_doubtful_boot_are_refused() {
        let refusal = |end, layers| read(end, layers).unwrap_err().to_string();
        assert!(refusal(End::Exited(0), &["pti_on"]).contains("not in effect in the guest: pti_on"));
        assert!(refusal(End::Exited(3), &[]).contains("status 3:\nno space left"));
        assert!(refusal(End::Stopped, &[]).contains("the guest stopped"));
    }
}
