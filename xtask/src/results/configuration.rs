// SPDX-License-Identifier: GPL-2.0
//! The exact kernel behind a profile, and which layers were found in it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Problem;
use crate::guest::Check;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Configuration {
    pub profile: String,
    pub layers: Vec<LayerSummary>,
    /// What its layers add to the command line.
    pub boot_args: Vec<String>,
    /// For its own layers and for those of the other profiles in its run.
    pub checks: BTreeMap<String, Check>,
    /// The options that are set in `.config`.
    pub kconfig: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct LayerSummary {
    pub name: String,
    pub description: String,
    pub has_check: bool,
    pub needs_kvm: bool,
}

impl Configuration {
    /// Its layers that `other` lacks.
    pub fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a LayerSummary> {
        let is_new = |layer: &&LayerSummary| other.layers.iter().all(|it| it.name != layer.name);
        self.layers.iter().filter(is_new)
    }

    /// Why its figures against `baseline` would not be the cost of its layers.
    pub fn not_in_effect(&self, baseline: &Self) -> Option<Problem> {
        let absent = self.layers.iter().find_map(|layer| {
            let check = self.checks.get(&layer.name).filter(|check| !check.holds)?;
            Some(format!("`{}`: {}", layer.name, check.reason))
        });
        let nothing_new = self.beyond(baseline).find_map(|layer| {
            baseline
                .checks
                .get(&layer.name)
                .filter(|check| check.holds)?;
            Some(format!(
                "`{}`: the baseline already has its effect",
                layer.name
            ))
        });
        (absent.or(nothing_new)).map(|reason| Problem::NotInEffect { reason })
    }

    /// Whether what sets it apart from `baseline` has a cost that emulation hides.
    pub fn needs_kvm(&self, baseline: &Self) -> bool {
        (self.beyond(baseline).chain(baseline.beyond(self))).any(|layer| layer.needs_kvm)
    }
}
