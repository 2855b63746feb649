// SPDX-License-Identifier: GPL-2.0
//! The samples of a run, and `results.json`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::meta::Meta;
use super::series::Series;
use super::suite::Better;
use crate::files;

const SCHEMA: u32 = 1;

#[derive(Default, Serialize)]
pub struct Results(Vec<Entry>);

#[derive(Serialize)]
struct Entry {
    profile: String,
    benchmark: String,
    unit: String,
    better: Better,
    /// One from each run.
    samples: Vec<f64>,
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    meta: &'a Meta,
    results: &'a Results,
}

impl Results {
    pub fn record(&mut self, profile: &str, series: &Series, row: &str, sample: f64) {
        let benchmark = series.benchmark(row);
        match self.position(profile, &benchmark) {
            Some(index) => self.0[index].samples.push(sample),
            None => self.0.push(Entry {
                profile: profile.into(),
                benchmark,
                unit: series.unit().into(),
                better: series.suite.better,
                samples: vec![sample],
            }),
        }
    }

    pub fn samples(&self, profile: &str, benchmark: &str) -> &[f64] {
        self.position(profile, benchmark)
            .map_or(&[], |index| &self.0[index].samples)
    }

    fn position(&self, profile: &str, benchmark: &str) -> Option<usize> {
        let wanted = |entry: &Entry| entry.profile == profile && entry.benchmark == benchmark;
        self.0.iter().position(wanted)
    }

    /// Writes `results.json` in `folder`, and returns where the earlier one is kept.
    pub fn save(&self, meta: &Meta, folder: &Path) -> Result<Option<PathBuf>> {
        let json = serde_json::to_string_pretty(&Document {
            schema: SCHEMA,
            meta,
            results: self,
        })?;
        // Two runs that end together must not both set aside the same file.
        let lock = File::open(folder)?;
        lock.lock()?;
        let path = folder.join("results.json");
        let earlier = keep_earlier(&path)?;
        files::write(&path, json + "\n")?;
        Ok(earlier)
    }
}

/// Copies, so that there is no moment without a `results.json`.
fn keep_earlier(path: &Path) -> Result<Option<PathBuf>> {
    if !path.exists() {
        return Ok(None);
    }
    let kept = (1..u32::MAX)
        .map(|number| path.with_extension(format!("{number}.json")))
        .find(|candidate| fs::symlink_metadata(candidate).is_err())
        .context("no name is left for the earlier results; choose another --out")?;
    files::copy(path, &kept)?;
    Ok(Some(kept))
}

#[cfg(test)]
mod tests {
    use serde_json::{json, Value};

    use super::*;
    use crate::bench::suite::Suite;
    use crate::flags::Clock;

    fn meta() -> Meta {
        Meta {
            kernel: "6.12.1".into(),
            commit: "abc".into(),
            host_cpu: "cpu".into(),
            accelerator: "tcg",
            clock: Clock::Instructions,
            qemu: "7.2.0".into(),
            baseline: "stock".into(),
            controls: vec![],
        }
    }

    #[test]
    fn the_file_follows_the_schema() {
        let suite = Suite {
            name: "slab".into(),
            ..toml::from_str("description = ''\ncommand = ''\nboot = []").unwrap()
        };
        let series = Series {
            suite: &suite,
            clock: Some(Clock::Instructions),
            beside: false,
        };
        let mut results = Results::default();
        for (profile, sample) in [("stock", 2.5), ("other", 1.5), ("stock", 3.5)] {
            results.record(profile, &series, "pair", sample);
        }
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(results.save(&meta(), folder.path()).unwrap(), None);

        let written = fs::read(folder.path().join("results.json")).unwrap();
        let entry = |profile, samples: &[f64]| {
            json!({"profile": profile, "benchmark": "slab/pair", "unit": "instructions",
                   "better": "lower", "samples": samples})
        };
        assert_eq!(
            serde_json::from_slice::<Value>(&written).unwrap(),
            json!({
                "schema": 1,
                "meta": {"kernel": "6.12.1", "commit": "abc", "host_cpu": "cpu",
                         "accelerator": "tcg", "clock": "instructions", "qemu": "7.2.0",
                         "baseline": "stock", "controls": []},
                "results": [entry("stock", &[2.5, 3.5]), entry("other", &[1.5])],
            })
        );
    }

    #[test]
    fn earlier_files_survive_even_if_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let file = |name| folder.path().join(name);
        fs::write(file("results.json"), b"{\xff").unwrap();
        for kept in ["results.1.json", "results.2.json"] {
            let earlier = Results::default().save(&meta(), folder.path()).unwrap();
            assert_eq!(earlier, Some(file(kept)));
        }
        assert_eq!(fs::read(file("results.1.json")).unwrap(), b"{\xff");
        assert_eq!(files::list(folder.path()).unwrap().len(), 3);
    }
}
