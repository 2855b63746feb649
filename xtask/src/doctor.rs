// SPDX-License-Identifier: GPL-2.0
//! `cargo xtask doctor`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{ensure, Result};

use crate::host::qemu::kvm_obstacle;
use crate::host::{self, Version};
use crate::project::Project;

pub fn main(project: &Project) -> Result<ExitCode> {
    let (survey, _) = host::resolve(project, |survey| {
        host::survey_for_guests(project, survey);
        Some(())
    })?;
    for (tool, probe) in &survey.rows {
        match probe {
            Ok(found) => println!("ok       {tool:<14} {}{found}", version_of(tool, found)),
            Err(missing) => println!("MISSING  {tool:<14} {}", missing.problem),
        }
    }
    match kvm_obstacle() {
        None => println!("ok       {:<14} /dev/kvm", "KVM"),
        Some(obstacle) => println!("absent   {:<14} {obstacle}; guests are emulated", "KVM"),
    }
    println!("         {:<14} {}", "cache", project.cache.root.display());
    ensure!(survey.missing().is_empty(), survey.explain());
    Ok(ExitCode::SUCCESS)
}

/// Builds do not wait to ask each small tool for its version, so ask here.
fn version_of(tool: &str, found: &str) -> String {
    let program = host::which(tool).filter(|program| program == Path::new(found));
    program
        .and_then(|program| Version::of(&program).ok())
        .map(|version| format!("{version} "))
        .unwrap_or_default()
}
