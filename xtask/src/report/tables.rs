// SPDX-License-Identifier: GPL-2.0
//! The tables of figures and ratios.

use std::ops::Range;

use super::cell::Cell;
use super::comparison::{Block, Comparison, Role};
use crate::table::Table;

/// Up to this many profiles, the baseline included, get medians and intervals.
const DETAILED: usize = 3;
/// More are split into tables of this many, with ratios alone.
const BRIEF: usize = 5;

/// Tables that fit a terminal.
pub fn narrow(comparison: &Comparison, block: &Block) -> Vec<Table> {
    let count = comparison.columns.len();
    if count <= DETAILED {
        return vec![table(comparison, block, 1..count, true)];
    }
    let chunks = (1..count)
        .step_by(BRIEF)
        .map(|first| first..count.min(first + BRIEF));
    chunks
        .map(|chunk| table(comparison, block, chunk, false))
        .collect()
}

/// The baseline and the profiles in `others`.
pub fn table(
    comparison: &Comparison,
    block: &Block,
    others: Range<usize>,
    detailed: bool,
) -> Table {
    let columns = &comparison.columns;
    let line = &|label: String, first: String, of: &dyn Fn(usize) -> [String; 3]| {
        let cells = others.clone().flat_map(|column| {
            let [median, cost, interval] = of(column);
            if detailed {
                vec![median, cost, interval]
            } else {
                vec![cost]
            }
        });
        [label, first].into_iter().chain(cells).collect::<Vec<_>>()
    };
    let mut lines = vec![line(String::new(), columns[0].label.clone(), &|column| {
        let label = columns[column].label.clone();
        let cost = if detailed {
            "ratio".into()
        } else {
            label.clone()
        };
        [label, cost, "interval".into()]
    })];
    let rows = |role| {
        let rows = block.rows.iter().filter(move |row| row.role == role);
        rows.map(move |row| {
            let label = match block.unit() {
                Some(_) => row.label(),
                None => format!("{} [{}]", row.label(), row.scale()),
            };
            line(
                label,
                row.cells[0].median_text(),
                &|column| match (role, &row.cells[column]) {
                    (Role::Part, cell) if detailed => {
                        [cell.median_text(), String::new(), String::new()]
                    }
                    (Role::Part, cell) => [String::new(), cell.median_text(), String::new()],
                    (_, cell) if detailed && cell.problem.is_some() => {
                        [cell.median_text(), String::new(), String::new()]
                    }
                    (_, cell) => [cell.median_text(), marked(cell), cell.interval_text()],
                },
            )
        })
    };
    lines.extend(rows(Role::Counts));
    if block.has_mean() {
        lines.push(line("geometric mean".into(), String::new(), &|column| {
            let mean = &block.means[column];
            [String::new(), marked(mean), mean.interval_text()]
        }));
        lines.push(line("worst".into(), String::new(), &|column| {
            worst(block, column)
        }));
    }
    lines.extend(rows(Role::Control).chain(rows(Role::Part)));
    Table {
        title: title(block),
        lines,
        words: 1,
        notes: notes(comparison, block, others),
    }
}

/// Padded, so that the digits line up.
fn marked(cell: &Cell) -> String {
    format!("{}{:2}", cell.cost_text(), cell.marks())
}

fn worst(block: &Block, column: usize) -> [String; 3] {
    match block.worst(column) {
        Some(row) if block.means[column].cost.is_some() => {
            [row.name.clone(), marked(&row.cells[column]), String::new()]
        }
        _ => Default::default(),
    }
}

pub fn title(block: &Block) -> String {
    let runs = block
        .rows
        .iter()
        .flat_map(|row| &row.cells)
        .map(|cell| cell.runs);
    let boots = match runs.filter(|&runs| runs > 0).min() {
        None => String::new(),
        Some(1) => "1 boot, so no intervals".into(),
        Some(runs @ ..5) => format!("medians of {runs} boots, too few to trust an interval"),
        Some(runs) => format!("medians of {runs} boots"),
    };
    let scale = block
        .unit()
        .map(|_| block.rows[0].scale())
        .unwrap_or_default();
    let mut details = vec![block.description.clone(), scale, boots];
    details.retain(|detail| !detail.is_empty());
    format!("{}: {}", block.name(), details.join("; "))
}

/// Why cells have no figure, and which rest on less than they seem to.
pub fn notes(comparison: &Comparison, block: &Block, others: Range<usize>) -> Vec<String> {
    let mut notes = Vec::new();
    for column in [0].into_iter().chain(others) {
        let profile = &comparison.columns[column].profile;
        if let Some(problem) = block.common_problem(column) {
            notes.push(format!(
                "{profile}: {}: {}",
                problem.status(),
                problem.explain()
            ));
            continue;
        }
        for row in &block.rows {
            notes.extend(row.cells[column].problem.iter().map(|problem| {
                format!(
                    "{} on {profile}: {}: {}",
                    row.name,
                    problem.status(),
                    problem.explain()
                )
            }));
        }
        if block.rows.iter().any(|row| row.cells[column].needs_kvm) {
            notes.push(format!("{profile}: needs KVM"));
        }
        if column == 0 {
            let unstable = block.rows.iter().filter(|row| row.cells[0].unstable);
            let names: Vec<_> = unstable.map(|row| row.name.as_str()).collect();
            if !names.is_empty() && comparison.columns.len() == 1 {
                notes.push(format!("unstable: {}", names.join(", ")));
            }
        }
    }
    notes
}
