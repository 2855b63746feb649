// SPDX-License-Identifier: GPL-2.0
//! `report`: compares stored results, and draws them.

mod bars;
mod cell;
mod comparison;
mod csv;
mod gate;
mod heatmap;
mod html;
mod interaction;
pub mod manual;
mod merge;
mod stats;
mod tables;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{ensure, Context, Result};

use self::comparison::Comparison;
use self::merge::Source;
use crate::files;
use crate::flags::{self, Format, Output};
use crate::results::store::Stored;
use crate::results::{Problem, Results};
use crate::scorecard::Card;
use crate::table::{printable, Table};

pub struct Report {
    sources: Vec<Source>,
    comparison: Comparison,
    scorecard: Option<Card>,
    /// Where it is written.
    folder: PathBuf,
}

pub fn main(flags: &flags::Report) -> Result<ExitCode> {
    let folder = (flags.out.clone()).unwrap_or_else(|| folder_of(&flags.results[0]));
    let report = Report::load(&flags.results, flags.baseline.as_deref(), &folder)?;
    Ok(ExitCode::from(u8::from(
        !report.publish(&flags.output, false)?,
    )))
}

fn folder_of(path: &Path) -> PathBuf {
    match path.parent() {
        _ if path.is_dir() => path.into(),
        Some(parent) if parent != Path::new("") => parent.into(),
        _ => ".".into(),
    }
}

impl Report {
    /// Unless a scorecard is among `paths`, the first that lies beside them is drawn.
    pub fn load(paths: &[PathBuf], baseline: Option<&str>, folder: &Path) -> Result<Self> {
        let is_card =
            |path: &&PathBuf| path.is_file() && files::name(path).starts_with("scorecard.");
        let mut sources: Vec<Source> = Vec::new();
        for path in paths.iter().filter(|path| !is_card(path)) {
            let inside = |name| path.is_dir().then(|| path.join(name));
            let file = inside(Results::FILE).unwrap_or(path.clone());
            if !file.exists() && inside(Card::FILE).is_some_and(|card| card.exists()) {
                continue;
            }
            let results = Results::load(&file)?;
            // Counted twice, its samples would seem steadier than they are.
            if sources.iter().all(|source| source.results != results) {
                sources.push(Source {
                    path: file,
                    results,
                });
            }
        }
        let named: Vec<_> = paths.iter().filter(is_card).cloned().collect();
        ensure!(
            named.len() < 2,
            "a report has room for one scorecard; name one"
        );
        let beside = paths.iter().map(|path| folder_of(path).join(Card::FILE));
        let card = named.into_iter().chain(beside).find(|path| path.exists());
        Ok(Self {
            comparison: Comparison::new(&sources, baseline, folder)?,
            sources,
            scorecard: card.map(|path| Card::load(&path)).transpose()?,
            folder: folder.to_owned(),
        })
    }

    pub fn has_failed_cells(&self) -> bool {
        (self.comparison.cells())
            .any(|(.., cell)| matches!(cell.problem, Some(Problem::Failed { .. })))
    }

    /// Writes each format and prints one. Returns whether the gate, if any, is passed.
    /// A shard's own run must pass it without the other shards.
    pub fn publish(&self, output: &Output, is_shard: bool) -> Result<bool> {
        let comparison = &self.comparison;
        let csv = csv::render(comparison)?;
        let tables = self.tables();
        let join =
            |render: fn(&Table) -> String| tables.iter().map(render).collect::<Vec<_>>().join("\n");
        let markdown = join(Table::markdown);
        let steady = comparison.blocks.iter().filter(|block| !block.beside);
        let heatmap = heatmap::render(comparison, steady).into_string() + "\n";
        let written = [
            ("report.html", &html::render(self)),
            ("report.csv", &csv),
            ("report.md", &markdown),
            ("heatmap.svg", &heatmap),
        ]
        .iter()
        .try_for_each(|(name, content)| files::write(&self.folder.join(name), content));

        // If one of the two fails, the other still has the figures.
        let text = match output.format {
            Format::Table => join(Table::text),
            Format::Csv => csv,
            Format::Markdown => markdown,
        };
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            printed => printed.context("cannot print the report")?,
        }
        written.context("cannot store the report; choose another --out")?;
        eprintln!("Wrote {}", self.folder.join("report.html").display());
        Ok(output
            .fail_above
            .is_none_or(|limit| self.passes(limit, is_shard)))
    }

    fn passes(&self, limit: f64, is_shard: bool) -> bool {
        let mut offenders = gate::offenders(&self.comparison, limit, is_shard);
        offenders.extend(self.missing_shards().filter(|_| !is_shard));
        offenders.extend(self.interruptions());
        for offender in &offenders {
            eprintln!("--fail-above {limit}: {}", printable(offender));
        }
        offenders.is_empty()
    }

    fn tables(&self) -> Vec<Table> {
        let mut all = vec![Table {
            title: "Ironheap report".into(),
            notes: self.preamble(),
            ..Table::default()
        }];
        for block in &self.comparison.blocks {
            all.extend(tables::narrow(&self.comparison, block));
        }
        all.extend(interaction::tables(&self.comparison));
        all.extend(self.scorecard.as_ref().map(Card::table));
        all
    }

    /// Where the figures come from, and how to read them.
    fn preamble(&self) -> Vec<String> {
        let measured = (self.sources.iter()).filter(|source| !source.results.results.is_empty());
        let describe = |source: &Source| {
            format!(
                "{}; clock: {}.",
                source.meta().origin.describe(),
                source.meta().clock
            )
        };
        let mut lines = Vec::from_iter(measured.clone().map(describe).collect::<BTreeSet<_>>());
        if let [baseline, _, ..] = &self.comparison.columns[..] {
            lines.push(format!(
                "Ratios are costs against {}: above 1 is worse.",
                baseline.profile
            ));
            lines.push(format!("Marks: {}.", cell::LEGEND));
        }
        let origins: Vec<_> = measured.map(|source| &source.meta().origin).collect();
        if origins.iter().any(|origin| *origin != origins[0]) {
            lines.push(
                "Each ratio is against its own run's baseline: compare ratios, not figures.".into(),
            );
        }
        if self.comparison.blocks.iter().any(|block| block.beside) {
            lines.push(
                "Emulated wall time is noisy and is not a real CPU's: compare instructions.".into(),
            );
        }
        lines.extend(self.unchecked_layers());
        lines.extend(self.interruptions().chain(self.missing_shards()));
        lines
    }

    fn unchecked_layers(&self) -> BTreeSet<String> {
        let columns = self.comparison.columns.iter();
        let layers = columns
            .flat_map(|column| &column.configuration)
            .flat_map(|it| &it.layers);
        layers
            .filter(|layer| !layer.has_check)
            .map(|layer| {
                format!(
                    "Layer `{}` has no `check`, so its effect is unproven.",
                    layer.name
                )
            })
            .collect()
    }

    fn interruptions(&self) -> impl Iterator<Item = String> + '_ {
        let unfinished = self
            .sources
            .iter()
            .filter(|source| source.meta().unfinished.is_some());
        unfinished.map(|source| format!("The run in {} has not finished.", source.path.display()))
    }

    fn missing_shards(&self) -> Option<String> {
        let texts = self
            .sources
            .iter()
            .filter_map(|source| source.meta().shard.as_ref());
        let shards: Vec<_> = texts
            .filter_map(|text| flags::parse_shard(text).ok())
            .collect();
        let present: BTreeSet<_> = shards.iter().map(|it| (it.count, it.number)).collect();
        let all = (shards.iter()).flat_map(|it| (1..=it.count).map(|number| (it.count, number)));
        let missing = &all.collect::<BTreeSet<_>>() - &present;
        let missing = Vec::from_iter(
            missing
                .iter()
                .map(|(count, number)| format!("{number}/{count}")),
        );
        (!missing.is_empty()).then(|| format!("Shards not in this report: {}.", missing.join(", ")))
    }
}
