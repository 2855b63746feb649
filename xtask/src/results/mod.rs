// SPDX-License-Identifier: GPL-2.0
//! `results.json`, as `docs/results.md` describes it.

mod configuration;
mod meta;
pub mod store;

use anyhow::{ensure, Result};
use serde::{Deserialize, Serialize};

pub use configuration::{Configuration, LayerSummary};
pub use meta::{Meta, Origin, Unfinished};

/// Ends the name of wall time that stands beside instruction counts.
pub const WALL_SUFFIX: &str = ":wall";

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Results {
    pub schema: u32,
    pub meta: Meta,
    pub results: Vec<Entry>,
}

/// One benchmark on one profile.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Entry {
    pub profile: String,
    pub benchmark: String,
    pub unit: String,
    pub better: Better,
    /// One from each boot.
    pub samples: Vec<f64>,
    /// If there is one, the samples are not to be trusted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "status")]
pub enum Problem {
    /// `log` is relative to the results file.
    #[serde(rename = "failed")]
    Failed { reason: String, log: String },
    #[serde(rename = "not in effect")]
    NotInEffect { reason: String },
}

/// Whether `unit` is one of memory, and so depends on no clock.
pub fn is_size(unit: &str) -> bool {
    ["bytes", "B", "kB", "KiB", "MB", "MiB", "GB", "GiB"].contains(&unit)
}

impl Problem {
    pub fn status(&self) -> &'static str {
        match self {
            Self::Failed { .. } => "failed",
            Self::NotInEffect { .. } => "not in effect",
        }
    }

    pub fn explain(&self) -> String {
        match self {
            Self::Failed { reason, log } => format!("{reason}; see {log}"),
            Self::NotInEffect { reason } => reason.clone(),
        }
    }
}

impl Results {
    pub fn entry(&self, profile: &str, benchmark: &str) -> Option<&Entry> {
        (self.results.iter()).find(|entry| entry.profile == profile && entry.benchmark == benchmark)
    }

    /// Adds the samples and the problem of `new` to its cell.
    pub fn record(&mut self, new: Entry) {
        let mut entries = self.results.iter_mut();
        match entries.find(|old| old.profile == new.profile && old.benchmark == new.benchmark) {
            Some(old) => {
                old.samples.extend(new.samples);
                old.problem = old.problem.take().or(new.problem);
            }
            None => self.results.push(new),
        }
    }
}

impl store::Stored for Results {
    const FILE: &'static str = "results.json";
    const SCHEMA: u32 = 1;

    fn validate(&self) -> Result<()> {
        let mut seen = std::collections::BTreeSet::new();
        for Entry {
            profile,
            benchmark,
            samples,
            ..
        } in &self.results
        {
            ensure!(
                seen.insert((profile, benchmark)),
                "it lists `{benchmark}` on `{profile}` twice"
            );
            ensure!(
                samples.iter().all(|sample| *sample >= 0.0),
                "`{benchmark}` on `{profile}` has a negative sample"
            );
        }
        Ok(())
    }
}
