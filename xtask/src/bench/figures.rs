// SPDX-License-Identifier: GPL-2.0
//! Reads the `ROW VALUE` lines that a suite's command prints.

use anyhow::{bail, Result};

/// The figure for `row`. Lines that do not begin with its name are ignored.
pub fn find(output: &str, row: &str) -> Result<f64> {
    let mut values = output.lines().filter_map(|line| {
        let (name, value) = line.trim().split_once(char::is_whitespace)?;
        (name == row).then_some(value.trim())
    });
    let Some(value) = values.next() else {
        bail!("no figure for `{row}`: the command must print a line `{row} VALUE`");
    };
    if values.next().is_some() {
        bail!("several figures for `{row}`: the command must print it once");
    }
    match value.parse::<f64>() {
        // Ratios and their logarithms need more than zero.
        Ok(figure) if figure.is_finite() && figure > 0.0 => Ok(figure),
        _ => bail!("`{row}` is {value:?}: the command must print a positive number"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_row_among_other_output() {
        let output = "warming up\r\nselect_100 7\r\n\r\n  select_10\t 1.5 \r\n";
        assert_eq!(find(output, "select_10").unwrap(), 1.5);
        assert_eq!(find(output, "select_100").unwrap(), 7.0);
    }

    #[test]
    fn refuses_missing_and_repeated_rows() {
        let refusal = |output| find(output, "a").unwrap_err().to_string();
        assert!(refusal("b 1").starts_with("no figure for `a`"));
        assert!(refusal("a 1\na 2").starts_with("several figures for `a`"));
    }

    #[test]
    fn refuses_what_cannot_be_a_ratio() {
        for value in ["0", "-1", "NaN", "inf", "1 ms", "fast"] {
            let error = find(&format!("a {value}"), "a").unwrap_err();
            assert!(error.to_string().contains("positive number"), "{value}");
        }
    }
}
