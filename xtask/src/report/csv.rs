// SPDX-License-Identifier: GPL-2.0
//! One line for each cell.

use anyhow::Result;
use serde::Serialize;

use super::comparison::{Comparison, Role};
use super::stats::Estimate;
use crate::results::Better;

#[derive(Serialize)]
struct Line {
    benchmark: String,
    profile: String,
    baseline: String,
    status: &'static str,
    unit: String,
    better: Better,
    accelerator: String,
    clock: String,
    boots: usize,
    median: Option<f64>,
    median_low: Option<f64>,
    median_high: Option<f64>,
    ratio: Option<f64>,
    ratio_low: Option<f64>,
    ratio_high: Option<f64>,
    control: bool,
    within_noise: bool,
    unstable: bool,
    needs_kvm: bool,
    reason: String,
}

pub fn render(comparison: &Comparison) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for (block, row, column, cell) in comparison.cells() {
        let [median, median_low, median_high] = numbers(cell.median.as_ref());
        let [ratio, ratio_low, ratio_high] = numbers(cell.cost.as_ref());
        writer.serialize(Line {
            benchmark: text(&row.benchmark),
            profile: text(&column.profile),
            baseline: text(&comparison.columns[0].profile),
            status: match (&cell.problem, median) {
                (Some(problem), _) => problem.status(),
                (None, Some(_)) => "measured",
                (None, None) => "not measured",
            },
            unit: text(&row.unit),
            better: row.better,
            accelerator: text(&comparison.accelerator),
            clock: text(if block.beside {
                "wall"
            } else {
                &comparison.clock
            }),
            boots: cell.runs,
            median,
            median_low,
            median_high,
            ratio,
            ratio_low,
            ratio_high,
            control: row.role == Role::Control,
            within_noise: cell.is_noise(),
            unstable: cell.unstable,
            needs_kvm: cell.needs_kvm,
            reason: text(
                &cell
                    .problem
                    .as_ref()
                    .map(|it| it.explain())
                    .unwrap_or_default(),
            ),
        })?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn numbers(estimate: Option<&Estimate>) -> [Option<f64>; 3] {
    let (low, high) = estimate.and_then(Estimate::interval).unzip();
    [estimate.map(|estimate| estimate.value), low, high]
}

/// A spreadsheet would run a cell that begins like a formula.
fn text(text: &str) -> String {
    let text = crate::table::printable(text);
    match text.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{text}"),
        false => text,
    }
}
