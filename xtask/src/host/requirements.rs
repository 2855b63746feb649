// SPDX-License-Identifier: GPL-2.0
//! What a command makes sure of before it starts.

use anyhow::Result;

use super::qemu::Qemu;
use super::toolchain::Toolchain;
use super::{ensure, Program, Survey};
use crate::project::Project;

/// Makes sure of `programs`: installs the missing ones, or says how to.
pub fn require(project: &Project, programs: &[Program]) -> Result<()> {
    ensure(project, |survey| {
        survey.programs(programs);
        Some(())
    })
}

/// Makes sure of all that building and booting need, and of `programs`, in one
/// go: nobody should learn of a missing QEMU after a quarter of an hour's build.
pub fn require_for_guests(project: &Project, programs: &[Program]) -> Result<()> {
    ensure(project, |survey| {
        survey_for_guests(project, survey);
        survey.programs(programs);
        Some(())
    })
}

pub fn survey_for_guests(project: &Project, survey: &mut Survey) {
    Toolchain::survey(project, survey);
    Qemu::survey(survey);
}
