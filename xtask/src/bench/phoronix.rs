// SPDX-License-Identifier: GPL-2.0
//! Reads `composite.xml`, the result file of the Phoronix Test Suite.

use anyhow::{ensure, Context, Result};
use roxmltree::{Document, Node};

use super::reading::Reading;
use crate::results::Better;

const OPENING: &str = "<PhoronixTestSuite";
const CLOSING: &str = "</PhoronixTestSuite>";

/// The results of `test`, such as `pts/sqlite`, in the files that `output` holds.
/// A test has a result for each choice of its options.
pub fn read(output: &str, test: &str) -> Result<Vec<Reading>> {
    let mut readings: Vec<Reading> = Vec::new();
    let files = output.split_inclusive(CLOSING);
    for xml in files.filter_map(|text| Some(&text[text.find(OPENING)?..])) {
        let document = Document::parse(xml).context("the Phoronix result file is damaged")?;
        let results = children(document.root_element(), "Result");
        for reading in results.filter_map(|result| reading(result, test)) {
            ensure!(
                readings.iter().all(|other| other.row != reading.row),
                "several Phoronix results are called `{}`",
                reading.row
            );
            readings.push(reading);
        }
    }
    ensure!(
        !readings.is_empty(),
        "no Phoronix result for `{test}`: the command must print the composite.xml of a run of it"
    );
    Ok(readings)
}

/// `None` for another test's result, and for a sensor's trace or a pass or fail.
fn reading(result: Node, test: &str) -> Option<Reading> {
    let identifier = text(result, "Identifier");
    let is_version = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.');
    let unversioned = identifier
        .rsplit_once('-')
        .filter(|(_, rest)| is_version(rest));
    let is_test = identifier == test || unversioned.is_some_and(|(name, _)| name == test);
    if !is_test || !["", "BAR_GRAPH"].contains(&text(result, "DisplayFormat")) {
        return None;
    }
    let better = match text(result, "Proportion") {
        "LIB" => Better::Lower,
        "HIB" => Better::Higher,
        _ => return None,
    };
    let unit = text(result, "Scale");
    let row = match text(result, "Description") {
        "" => format!("{} ({unit})", text(result, "Title")),
        options => format!("{}, {options} ({unit})", text(result, "Title")),
    };
    let entries = children(result, "Data").flat_map(|data| children(data, "Entry"));
    let value = match entries
        .map(|entry| text(entry, "Value"))
        .collect::<Vec<_>>()[..]
    {
        [value] => (value.parse().ok())
            .filter(|value: &f64| value.is_normal() && *value > 0.0)
            .ok_or("the Phoronix test gave no value"),
        [] => Err("the Phoronix test gave no value"),
        _ => Err("the Phoronix result holds other systems' figures too; save it under a new name"),
    };
    Some(Reading {
        row,
        scale: Some((unit.to_owned(), better)),
        value: value.map_err(String::from),
    })
}

fn children<'a, 'x>(node: Node<'a, 'x>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.has_tag_name(tag))
}

fn text<'a>(node: Node<'a, '_>, tag: &'a str) -> &'a str {
    let text = children(node, tag).next().and_then(|child| child.text());
    text.unwrap_or_default().trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../tests/samples/composite.xml");

    #[test]
    fn each_result_keeps_its_unit_and_direction() {
        let output = format!("Running...\n{SAMPLE}\nDone.\n");
        let found = read(&output, "pts/sqlite").unwrap();
        let reading = |row: &str, unit: &str, better, value| Reading {
            row: row.into(),
            scale: Some((unit.into(), better)),
            value: Ok(value),
        };
        let row = "SQLite, Threads / Copies: 1 (Seconds)";
        assert_eq!(found[0], reading(row, "Seconds", Better::Lower, 12.5));
        assert_eq!(found.len(), 2);
        let row = "Redis, Test: GET & SET (Requests Per Second)";
        assert_eq!(
            read(&output, "pts/redis").unwrap(),
            [reading(
                row,
                "Requests Per Second",
                Better::Higher,
                98765.43
            )]
        );
    }

    #[test]
    fn a_test_that_failed_has_no_value() {
        let found = read(SAMPLE, "pts/sqlite").unwrap();
        assert!(found[1].value.as_ref().unwrap_err().contains("no value"));
    }

    #[test]
    fn absent_and_damaged_results_are_refused() {
        let refusal = |output, test| read(output, test).unwrap_err().to_string();
        assert!(refusal(SAMPLE, "pts/sql").contains("no Phoronix result for `pts/sql`"));
        assert!(refusal(&SAMPLE[..900], "pts/sqlite").contains("damaged"));
    }
}
