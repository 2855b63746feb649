// SPDX-License-Identifier: GPL-2.0
//! `scorecard.json`, and its tables.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::verdict::{Finding, Verdict};
use crate::results::store::Stored;
use crate::results::Origin;
use crate::table::Table;

#[derive(Deserialize, Serialize)]
pub struct Card {
    pub schema: u32,
    pub meta: Origin,
    pub profiles: Vec<String>,
    pub rows: Vec<CardRow>,
}

#[derive(Deserialize, Serialize)]
pub struct CardRow {
    pub name: String,
    pub class: String,
    pub mistake: String,
    pub harm: String,
    pub cells: Vec<CardCell>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct CardCell {
    pub profile: String,
    #[serde(flatten)]
    pub finding: Finding,
    /// Relative to the file.
    pub log: String,
}

impl Stored for Card {
    const FILE: &'static str = "scorecard.json";
    const SCHEMA: u32 = 1;

    fn validate(&self) -> Result<()> {
        Ok(())
    }
}

impl Card {
    pub fn cells(&self) -> impl Iterator<Item = (&CardRow, &CardCell)> {
        (self.rows.iter()).flat_map(|row| row.cells.iter().map(move |cell| (row, cell)))
    }

    pub fn table(&self) -> Table {
        let header = ["Class".into(), "Mistake".into()].into_iter();
        let mut lines = vec![header.chain(self.profiles.clone()).collect()];
        let mut class = "";
        for row in &self.rows {
            let heading = if row.class == class { "" } else { &row.class };
            class = &row.class;
            let mut line = vec![heading.to_owned(), row.mistake.clone()];
            line.extend(self.profiles.iter().map(|profile| {
                let cell = row.cells.iter().find(|cell| cell.profile == *profile);
                cell.map_or("-".into(), |cell| word(&cell.finding))
            }));
            lines.push(line);
        }
        let mut notes = vec![
            format!("{}; one boot a cell.", self.meta.describe()),
            "* The kernel reported the mistake, but did not prevent this.".into(),
        ];
        for (
            row,
            CardCell {
                profile,
                finding,
                log,
            },
        ) in self.cells()
        {
            let note = match finding.verdict {
                Verdict::Failed => format!("{} on {profile}: {}; see {log}", row.name, finding.saw),
                Verdict::NotInEffect => format!("{profile}: {}", finding.saw),
                _ => continue,
            };
            notes.extend((!notes.contains(&note)).then_some(note));
        }
        Table {
            title: "Scorecard: what became of each mistake".into(),
            words: 2 + self.profiles.len(),
            lines,
            notes,
        }
    }

    pub fn details(&self) -> Table {
        let header = [
            "Row",
            "Harm looked for",
            "Profile",
            "Verdict",
            "Seen",
            "The kernel's report",
        ];
        let lines = self.cells().map(
            |(
                row,
                CardCell {
                    profile, finding, ..
                },
            )| {
                let (verdict, detection) =
                    (word(finding), finding.detection.clone().unwrap_or_default());
                [
                    &row.name,
                    &row.harm,
                    profile,
                    &verdict,
                    &finding.saw,
                    &detection,
                ]
                .map(String::clone)
            },
        );
        Table {
            title: "Cell by cell".into(),
            lines: ([header.map(String::from)]
                .into_iter()
                .chain(lines)
                .map(Vec::from))
            .collect(),
            words: header.len(),
            notes: Vec::new(),
        }
    }
}

fn word(finding: &Finding) -> String {
    let in_vain = finding.detection.is_some() && finding.verdict != Verdict::Caught;
    format!(
        "{}{}",
        finding.verdict.name(),
        if in_vain { "*" } else { "" }
    )
}
