// SPDX-License-Identifier: GPL-2.0
//! The whole of `results.json`.

use anyhow::{ensure, Result};
use serde::{Deserialize, Serialize};

use super::store::Stored;
use super::{Entry, Meta};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Results {
    pub schema: u32,
    pub meta: Meta,
    pub results: Vec<Entry>,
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

impl Stored for Results {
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
