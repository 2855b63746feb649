// SPDX-License-Identifier: GPL-2.0
//! The kernels and the emulator that tests share, made when first asked for.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{anyhow, Result};

use crate::guest::Emulator;
use crate::kernel::{self, Kernel};
use crate::profile::Profile;
use crate::project::Project;

pub struct Rig<'a> {
    pub project: &'a Project,
    /// Used in place of each test's own.
    profile: Option<&'a str>,
    /// A failed build is kept too, so that it is not tried for every test.
    kernels: HashMap<String, Result<Rc<Kernel>>>,
    emulator: Option<Rc<Emulator>>,
}

impl<'a> Rig<'a> {
    pub fn new(project: &'a Project, profile: Option<&'a str>) -> Self {
        Self {
            project,
            profile,
            kernels: HashMap::new(),
            emulator: None,
        }
    }

    pub fn profile(&self, wanted: &str) -> Result<Profile> {
        Profile::resolve(self.project, self.profile.unwrap_or(wanted))
    }

    pub fn kernel(&mut self, wanted: &str) -> Result<Rc<Kernel>> {
        let profile = self.profile(wanted)?;
        let build = || kernel::build(self.project, &profile).map(Rc::new);
        match self
            .kernels
            .entry(profile.name.clone())
            .or_insert_with(build)
        {
            Ok(kernel) => Ok(kernel.clone()),
            Err(error) => Err(anyhow!("{error:#}")),
        }
    }

    pub fn emulator(&mut self) -> Result<Rc<Emulator>> {
        match &self.emulator {
            Some(emulator) => Ok(emulator.clone()),
            None => Ok(self
                .emulator
                .insert(Rc::new(Emulator::find(self.project)?))
                .clone()),
        }
    }
}
