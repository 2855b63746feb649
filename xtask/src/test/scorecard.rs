// SPDX-License-Identifier: GPL-2.0
//! The scorecard's cells whose verdict does not rest on chance.

use anyhow::{ensure, Result};

use super::results::Case;
use super::rig::Rig;
use super::EVERY_LAYER;
use crate::parallel;
use crate::scorecard::{Bench, Rows};

/// With ours, the mistakes are caught; without, the same trials see the harm.
pub const PROFILES: [&str; 3] = ["full", "ironheap", "stock"];

/// The kernel that `profile`'s cells are tried on.
pub fn kernel_for(profile: &str) -> &str {
    match profile {
        "full" => EVERY_LAYER,
        other => other,
    }
}

pub fn run(rig: &Rig, profile: &str, case: Option<&str>) -> Result<Vec<Case>> {
    let (kernel, emulator) = (rig.kernel(kernel_for(profile))?, rig.emulator()?);
    let rows = Rows::load(rig.project, &[])?;
    let bench = Bench::new(rig.project, &emulator, &kernel, &rows)?;
    let chosen = (rows.rows.iter()).filter(|row| row.name.contains(case.unwrap_or_default()));
    let expecting: Vec<_> = chosen
        .filter_map(|row| Some((row, row.expect.get(profile)?.verdicts())))
        .collect();
    parallel::map(&expecting, parallel::guests(), |(row, expected)| {
        let check = || {
            let (finding, _) = bench.attempt(row);
            ensure!(
                expected.contains(&finding.verdict),
                "expected {expected:?}, got {finding:?}"
            );
            Ok(())
        };
        Ok(Case::from_result(&row.name, check()))
    })
}
