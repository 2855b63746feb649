// SPDX-License-Identifier: GPL-2.0
//! The samples of one benchmark on one profile, or why there are none.

use serde::{Deserialize, Serialize};

/// Ends the name of wall time that stands beside instruction counts.
pub const WALL_SUFFIX: &str = ":wall";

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
