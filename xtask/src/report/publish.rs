// SPDX-License-Identifier: GPL-2.0
//! Writes and prints a report, and holds it to its gate.

use std::io::{self, Write};

use anyhow::{Context, Result};

use super::contents::Report;
use super::{csv, gate, heatmap, html, interaction, tables};
use crate::files;
use crate::flags::{Format, Output};
use crate::scorecard::Card;
use crate::table::{printable, Table};

impl Report {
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
}
