// SPDX-License-Identifier: GPL-2.0
//! Finds the values in what a suite's command prints.

use anyhow::{bail, Result};

use super::phoronix;
use super::reading::Reading;
use super::suite::Format;

/// What `output` has for `row`, which may be several readings in another format.
pub fn read(format: Format, output: &str, row: &str, may_be_zero: bool) -> Result<Vec<Reading>> {
    match format {
        Format::Phoronix => phoronix::read(output, row),
        Format::Lines => Ok(vec![Reading {
            row: row.to_owned(),
            scale: None,
            value: Ok(find(output, row, may_be_zero)?),
        }]),
    }
}

/// The value in the line `ROW VALUE`. Other lines are ignored.
fn find(output: &str, row: &str, may_be_zero: bool) -> Result<f64> {
    let mut values = output.lines().filter_map(|line| {
        let (name, value) = line.trim().rsplit_once(char::is_whitespace)?;
        (name.trim_end() == row).then_some(value)
    });
    let Some(value) = values.next() else {
        bail!("no figure for `{row}`: the command must print a line `{row} VALUE`");
    };
    if values.next().is_some() {
        bail!("several figures for `{row}`: the command must print it once");
    }
    match value.parse::<f64>() {
        // Ratios and their logarithms need more than zero.
        Ok(reading) if reading.is_normal() && reading > 0.0 || may_be_zero && reading == 0.0 => {
            Ok(reading)
        }
        _ => bail!("`{row}` is {value:?}: the command must print a positive number"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_row_among_other_output() {
        let output = "warming up\r\nselect 100 7\r\n\r\n  select\t 1.5 \r\n";
        assert_eq!(find(output, "select", false).unwrap(), 1.5);
        assert_eq!(find(output, "select 100", false).unwrap(), 7.0);
    }

    #[test]
    fn refuses_missing_and_repeated_rows() {
        let refusal = |output| find(output, "a", false).unwrap_err().to_string();
        assert!(refusal("b 1").starts_with("no figure for `a`"));
        assert!(refusal("a 1\na 2").starts_with("several figures for `a`"));
    }

    #[test]
    fn refuses_what_cannot_be_a_ratio() {
        for value in ["0", "-1", "NaN", "inf", "1ms", "fast"] {
            let error = find(&format!("a {value}"), "a", false).unwrap_err();
            assert!(error.to_string().contains("positive number"), "{value}");
        }
        assert_eq!(find("a 0", "a", true).unwrap(), 0.0);
    }
}
