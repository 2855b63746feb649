// SPDX-License-Identifier: GPL-2.0
//! The kernels, programs and emulator that tests share, made when first asked for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{anyhow, Result};

use crate::files;
use crate::guest::{Accelerator, Emulator};
use crate::host::Make;
use crate::kernel::{self, Kernel};
use crate::profile::Profile;
use crate::project::Project;

pub struct Rig<'a> {
    pub project: &'a Project,
    /// Used in place of each test's own.
    profile: Option<&'a str>,
    /// A failed build is kept too, so that it is not tried for every test.
    /// It is held during a build: one uses every core.
    kernels: Mutex<HashMap<String, Result<Arc<Kernel>>>>,
    made: Mutex<HashMap<(PathBuf, Make), Result<()>>>,
    emulator: Mutex<Option<Arc<Emulator>>>,
}

impl<'a> Rig<'a> {
    pub fn new(project: &'a Project, profile: Option<&'a str>) -> Self {
        Self {
            project,
            profile,
            kernels: Mutex::default(),
            made: Mutex::default(),
            emulator: Mutex::default(),
        }
    }

    pub fn profile(&self, wanted: &str) -> Result<Profile> {
        Profile::resolve(self.project, self.profile.unwrap_or(wanted))
    }

    pub fn kernel(&self, wanted: &str) -> Result<Arc<Kernel>> {
        let profile = self.profile(wanted)?;
        let build = || kernel::build(self.project, &profile).map(Arc::new);
        let mut kernels = self.kernels.lock().unwrap_or_else(PoisonError::into_inner);
        match kernels.entry(profile.name.clone()).or_insert_with(build) {
            Ok(kernel) => Ok(kernel.clone()),
            Err(error) => Err(anyhow!("{error:#}")),
        }
    }

    /// Once for all tests, so that no program changes while one of them runs it.
    pub fn make(&self, base: &Path, make: Option<&Make>) -> Result<()> {
        let Some(make) = make else { return Ok(()) };
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        let result = made.entry((base.to_owned(), make.clone()));
        match result.or_insert_with(|| make.run(base, &[])) {
            Ok(()) => Ok(()),
            Err(error) => Err(anyhow!("{error:#}")),
        }
    }

    pub fn emulator(&self) -> Result<Arc<Emulator>> {
        let mut emulator = self.emulator.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(match &*emulator {
            Some(found) => found.clone(),
            None => (emulator.insert(find_emulator(self.project)?.into())).clone(),
        })
    }
}

/// Under KVM a guest has the host's CPU, on which a layer that the tests expect may stay off.
fn find_emulator(project: &Project) -> Result<Emulator> {
    let mut emulator = Emulator::find(project)?;
    if emulator.accelerator == Accelerator::Kvm
        && !suits_every_layer(&files::read_text(Path::new("/proc/cpuinfo"))?)
    {
        eprintln!("Emulating, without KVM: not every layer works on this CPU");
        emulator.accelerator = Accelerator::Tcg;
    }
    Ok(emulator)
}

/// Most tests expect `ksmap`'s gate `smap`, and libmpk needs keys. The mitigations of those two bugs
/// can turn `rerand` off.
fn suits_every_layer(cpuinfo: &str) -> bool {
    let has = |wanted| cpuinfo.split_whitespace().any(|word| word == wanted);
    has("smap") && has("ospke") && !has("srso") && !has("retbleed")
}

#[cfg(test)]
mod tests {
    use super::suits_every_layer;

    #[test]
    fn kvm_is_for_cpus_that_run_every_layer() {
        assert!(suits_every_layer("flags : smap ospke\nbugs : spectre_v1\n"));
        assert!(!suits_every_layer("flags : smap\nbugs : spectre_v1\n"));
        assert!(!suits_every_layer("flags : smap ospke\nbugs : srso\n"));
    }
}
