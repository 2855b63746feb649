// SPDX-License-Identifier: GPL-2.0
//! `figures`: writes the results that are stored in `docs/figures` into the manual.
//!
//! A page asks with `<!-- figures: WHAT -->`, and gets the answer between that line and
//! `<!-- end -->`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure, Context, Result};
use serde::Deserialize;

use super::cell::Cell;
use super::comparison::{Block, Comparison};
use super::merge::Source;
use super::tables;
use crate::results::store::Stored;
use crate::results::Results;
use crate::scorecard::Card;
use crate::table::Table;
use crate::{files, flags};

const FOLDER: &str = "docs/figures";
const START: &str = "<!-- figures: ";
const END: &str = "<!-- end -->\n";

pub fn main(root: &Path, flags: &flags::Figures) -> Result<ExitCode> {
    for (page, text) in outdated(root)? {
        let name = page.strip_prefix(root)?.display();
        ensure!(
            !flags.check,
            "{name} differs from the results in {FOLDER}; run `cargo xtask figures`"
        );
        files::write(&page, text)?;
        eprintln!("Wrote {name}");
    }
    Ok(ExitCode::SUCCESS)
}

/// The pages that would change, each with its new text.
fn outdated(root: &Path) -> Result<Vec<(PathBuf, String)>> {
    let mut pages = files::list_with_extension(&root.join("docs"), "md")?;
    pages.push(root.join("README.md"));
    let mut changed = Vec::new();
    for page in pages {
        let old = files::read_text(&page)?;
        let new = fill(&old, |request| answer(&root.join(FOLDER), request))
            .with_context(|| page.display().to_string())?;
        changed.extend((new != old).then_some((page, new)));
    }
    Ok(changed)
}

fn fill(page: &str, answer: impl Fn(&str) -> Result<String>) -> Result<String> {
    let (mut filled, mut lines) = (String::new(), page.split_inclusive('\n'));
    while let Some(line) = lines.next() {
        filled += line;
        let Some(request) = line.strip_prefix(START) else {
            continue;
        };
        let request = request.trim_end().trim_end_matches("-->").trim();
        let next = lines.find(|it| it.trim_end() == END.trim_end() || it.starts_with(START));
        ensure!(
            next.is_some_and(|it| !it.starts_with(START)),
            "`{request}` has no `{}` after it",
            END.trim_end()
        );
        filled += &answer(request).with_context(|| format!("`{request}`"))?;
        filled += END;
    }
    Ok(filled)
}

fn answer(folder: &Path, request: &str) -> Result<String> {
    Ok(match request.split_whitespace().collect::<Vec<_>>()[..] {
        ["method", run] => Run::load(folder, run)?.method(),
        ["table", run, suite] => Run::load(folder, run)?.table(suite)?.markdown_body(),
        ["output", run, suite] => {
            format!("```\n{}```\n", Run::load(folder, run)?.table(suite)?.text())
        }
        ["summary"] => summary(folder)?.markdown_body(),
        ["scorecard", name] => scorecard(&Card::load(&folder.join(format!("{name}.json")))?),
        _ => bail!(
            "ask for `method RUN`, `table RUN SUITE`, `output RUN SUITE`, `summary` or `scorecard NAME`"
        ),
    })
}

fn scorecard(card: &Card) -> String {
    let mut table = card.table();
    // The other notes name logs, which are not stored.
    table.notes.truncate(1);
    table.markdown_body()
}

/// One stored `results.json`.
struct Run {
    results: Results,
    comparison: Comparison,
}

impl Run {
    fn load(folder: &Path, name: &str) -> Result<Self> {
        let path = folder.join(format!("{name}.json"));
        let sources = [Source {
            results: Results::load(&path)?,
            path,
        }];
        let comparison = Comparison::new(&sources, None, folder)?;
        let [Source { results, .. }] = sources;
        ensure!(
            results.meta.unfinished.is_none(),
            "the run has not finished"
        );
        if let Some(entry) = results.results.iter().find(|it| it.problem.is_some()) {
            bail!("`{}` has no figure on `{}`", entry.benchmark, entry.profile);
        }
        Ok(Self {
            results,
            comparison,
        })
    }

    fn block(&self, suite: &str) -> Result<&Block> {
        let mut blocks = self.comparison.blocks.iter();
        (blocks.find(|block| block.suite == suite && !block.beside))
            .with_context(|| format!("the run has no suite `{suite}`"))
    }

    fn table(&self, suite: &str) -> Result<Table> {
        let count = self.comparison.columns.len();
        let mut table = tables::table(&self.comparison, self.block(suite)?, 1..count, count == 2);
        // The page says once what emulation hides.
        table.notes.clear();
        let says_nothing = |cell: &String| matches!(cell.trim(), "" | "0");
        table
            .lines
            .retain(|line| !line[1..].iter().all(says_nothing));
        // One boot gives no intervals.
        let mut last_column = table.lines[1..].iter().flat_map(|line| line.last());
        if last_column.all(|cell| cell.trim().is_empty()) {
            table.lines.iter_mut().for_each(|line| drop(line.pop()));
        }
        Ok(table)
    }

    /// The command that repeats it, and where it ran.
    fn method(&self) -> String {
        let meta = &self.results.meta;
        let profiles = Vec::from_iter(self.comparison.columns.iter().map(|it| it.profile.as_str()));
        let suites = Vec::from_iter(meta.suites.keys().map(String::as_str)).join(",");
        let runs = self.results.results.iter().map(|it| it.samples.len()).min();
        let runs = runs.unwrap_or_default();
        let command = match meta.origin.is_native() {
            true => format!("bench --runs {runs} --suites {suites}"),
            false => format!(
                "qemu-bench --clock {} --runs {runs} --suites {suites} \\\n    --profiles {}",
                meta.clock,
                profiles.join(",")
            ),
        };
        format!(
            "```sh\ncargo xtask {command}\n```\n\n{}.\n",
            meta.origin.describe()
        )
    }

    /// The geometric mean of `suite` on `profile`, and its dearest row.
    fn costs(&self, profile: &str, suite: &str) -> Result<(&Cell, (&str, &Cell))> {
        let column = (self
            .comparison
            .columns
            .iter()
            .position(|it| it.profile == profile))
        .with_context(|| format!("the run has no profile `{profile}`"))?;
        let block = self.block(suite)?;
        let worst = block.worst(column).context("it has no ratio")?;
        Ok((&block.means[column], (&worst.name, &worst.cells[column])))
    }
}

/// `summary.toml`
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Summary {
    row: Vec<SummaryRow>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SummaryRow {
    layer: String,
    stops: String,
    /// Its run has this suite and `memory`, and the baseline first.
    run: String,
    profile: String,
    suite: String,
}

fn summary(folder: &Path) -> Result<Table> {
    let Summary { row: rows } = files::read_toml(&folder.join("summary.toml"))?;
    let header = [
        "Layer",
        "Stops",
        "Measured on",
        "Mean",
        "Worst operation",
        "Most memory",
    ];
    let mut lines = vec![header.map(String::from).into()];
    let rounded = |cell: &Cell| {
        let cost = cell.cost.as_ref();
        cost.map_or("-".into(), |cost| format!("{:.2}", cost.value))
    };
    for row in rows {
        let run = Run::load(folder, &row.run)?;
        let (mean, (name, worst)) = run.costs(&row.profile, &row.suite)?;
        let (_, (_, memory)) = run.costs(&row.profile, "memory")?;
        lines.push(vec![
            row.layer,
            row.stops,
            format!(
                "{}, against {}",
                row.suite, run.comparison.columns[0].profile
            ),
            rounded(mean),
            format!("{} ({name})", rounded(worst)),
            rounded(memory),
        ]);
    }
    Ok(Table {
        lines,
        words: 3,
        ..Table::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn echoed(page: &str) -> Result<String> {
        fill(page, |request| Ok(format!("[{request}]\n")))
    }

    #[test]
    fn only_what_lies_between_the_marks_is_replaced() {
        let page = "a\n<!-- figures: table x y -->\nold\n<!-- end -->\nb\n";
        let filled = echoed(page).unwrap();
        assert_eq!(filled, page.replace("old", "[table x y]"));
        assert_eq!(echoed(&filled).unwrap(), filled);
    }

    #[test]
    fn a_missing_end_swallows_no_prose() {
        for rest in ["", "<!-- figures: b -->\n<!-- end -->\n"] {
            let error = echoed(&format!("<!-- figures: a -->\nprose\n{rest}")).unwrap_err();
            assert!(error.to_string().contains("`a` has no `<!-- end -->`"));
        }
    }

    #[test]
    fn the_manual_has_the_stored_figures() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        main(&root, &flags::Figures { check: true }).unwrap();
    }
}
