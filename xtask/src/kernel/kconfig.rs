// SPDX-License-Identifier: GPL-2.0
//! The Kconfig lines that a profile asks for, and whether it got them.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::{bail, ensure, Result};

use super::symbols::Symbols;
use crate::files;

/// Options that change nearly every object file.
const PERVASIVE: [&str; 4] = [
    "KASAN",
    "PROVE_LOCKING",
    "RANDOM_KMALLOC_CACHES",
    "RANDSTRUCT_FULL",
];

#[derive(Clone, Debug)]
struct Request {
    value: String,
    /// File and line, or why it is needed.
    origin: String,
}

/// By option, without `CONFIG_`. A later line has replaced an earlier one.
#[derive(Clone, Debug, Default)]
pub struct Requests(BTreeMap<String, Request>);

impl Requests {
    /// Its lines replace ours for the same options.
    pub fn extend(&mut self, later: &Self) {
        self.0.extend(later.0.clone());
    }

    pub fn set(&mut self, name: &str, value: &str, origin: &str) {
        let (value, origin) = (value.to_owned(), origin.to_owned());
        self.0.insert(name.to_owned(), Request { value, origin });
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|request| request.value.as_str())
    }

    pub fn origin(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|request| request.origin.as_str())
    }

    pub fn values(&self) -> Values<'_> {
        let requests = self.0.iter();
        (requests.map(|(name, request)| (name.as_str(), request.value.as_str()))).collect()
    }

    /// Reads `fragment`, which is part of `whole`, the text of `file`.
    pub fn parse(fragment: &str, file: &Path, whole: &str) -> Result<Self> {
        // It is not found if it was written with escapes.
        let start = whole.rfind(fragment);
        let lines_before = start.map(|at| whole[..at].matches('\n').count());
        let mut requests = BTreeMap::new();
        for (index, line) in fragment.lines().map(str::trim).enumerate() {
            let number =
                lines_before.map_or_else(|| files::line_of(whole, line), |count| count + index + 1);
            let origin = format!("{}:{number}", file.display());
            if let Some((name, value)) = parse_line(line) {
                let value = value.to_owned();
                requests.insert(name.to_owned(), Request { value, origin });
            } else if !line.is_empty() && !line.starts_with('#') {
                bail!("{origin}: `{line}` is neither `CONFIG_NAME=value` nor `# CONFIG_NAME is not set`; a value is y, m, n, a number or a quoted string");
            }
        }
        Ok(Self(requests))
    }

    /// A line of each that gives one option different values.
    pub fn contradiction(&self, other: &Self) -> Option<(String, String)> {
        self.0.iter().find_map(|(name, ours)| {
            let theirs = other
                .0
                .get(name)
                .filter(|theirs| theirs.value != ours.value)?;
            Some((
                format_line(name, &ours.value),
                format_line(name, &theirs.value),
            ))
        })
    }

    /// Whether `config` has every value that is asked for.
    pub fn hold_in(&self, config: &str) -> bool {
        let actual = values(config);
        let mut requests = self.0.iter();
        requests.all(|(name, request)| *actual.get(name.as_str()).unwrap_or(&"n") == request.value)
    }

    /// All the requests as one fragment, the same however they were written.
    pub fn fragment(&self) -> String {
        self.0
            .iter()
            .map(|(name, request)| format_line(name, &request.value) + "\n")
            .collect()
    }

    /// Whether other configurations' objects are of no use to this one.
    pub fn shares_no_objects(&self) -> bool {
        let is_on = |name: &&str| self.0.get(*name).is_some_and(|found| found.value == "y");
        PERVASIVE.iter().any(is_on)
    }

    pub fn merge_onto(&self, config: &str) -> String {
        let others = config
            .lines()
            .filter(|line| parse_line(line).is_some_and(|(name, _)| !self.0.contains_key(name)));
        others.map(|line| format!("{line}\n")).collect::<String>() + &self.fragment()
    }

    /// Fails unless every request holds in `config`, the `.config` of `tree`.
    pub fn verify(&self, config: &str, tree: &Path) -> Result<()> {
        let actual = values(config);
        let symbols = LazyCell::new(|| Symbols::of(tree));
        let mut problems = String::new();
        for (name, request) in &self.0 {
            if actual.get(name.as_str()) == Some(&request.value.as_str()) {
                continue;
            }
            if let Some(cause) = why_not(name, &request.value, &actual, &symbols) {
                let line = format_line(name, &request.value);
                write!(problems, "\n  {}: {line}: {cause}", request.origin)?;
            }
        }
        ensure!(
            problems.is_empty(),
            "Kconfig did not keep these lines; add what they need, or remove them:{problems}"
        );
        Ok(())
    }
}

pub type Values<'a> = BTreeMap<&'a str, &'a str>;

pub fn values(config: &str) -> Values<'_> {
    config.lines().filter_map(parse_line).collect()
}

/// Why `.config` lacks the line for `name` and `wanted`; `None` if that is no mistake.
fn why_not(name: &str, wanted: &str, actual: &Values, symbols: &Symbols) -> Option<String> {
    let value_of = |name: &str| actual.get(name).copied().unwrap_or("n");
    Some(match symbols.dependencies(name) {
        None => match symbols.near(name) {
            // To turn off what does not exist is harmless, unless it has a new name.
            near if wanted == "n" && near.is_none_or(|near| value_of(near) == "n") => return None,
            Some(near) => format!("this source has no such option; did you mean CONFIG_{near}?"),
            None => "this source has no such option; check the spelling".into(),
        },
        Some(_) if value_of(name) == wanted => return None,
        Some(_) if value_of(name) != "n" => {
            match (symbols.selectors(name)).find(|selector| value_of(selector) != "n") {
                Some(selector) => format!("CONFIG_{selector} selects it"),
                None => format!(
                    "it came out as {}; it has no prompt, or another option limits it",
                    value_of(name)
                ),
            }
        }
        Some(needs) if needs.is_empty() => {
            "its menu is off, it has no prompt, or another member of its choice won".into()
        }
        Some(needs) => format!("it depends on {}", needs.join(" && ")),
    })
}

/// The option that `line` sets, and its value: `n` for "is not set".
fn parse_line(line: &str) -> Option<(&str, &str)> {
    let (name, value) = match line.strip_prefix('#') {
        Some(comment) => match comment.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "is", "not", "set", ..] => (name, "n"),
            _ => return None,
        },
        None => line.split_once('=')?,
    };
    let name = name.trim().strip_prefix("CONFIG_")?;
    let value = value.trim();
    let value = if value.starts_with('"') {
        string_at_start(value)?
    } else {
        value.split('#').next()?.trim()
    };
    let is_name = !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (is_name && is_value(value)).then_some((name, value))
}

fn is_value(text: &str) -> bool {
    let is_hex = |digits| u64::from_str_radix(digits, 16).is_ok();
    matches!(text, "y" | "m" | "n")
        || text.starts_with('"')
        || text.parse::<i128>().is_ok()
        || text.strip_prefix("0x").is_some_and(is_hex)
}

/// Up to and with the closing quote.
fn string_at_start(text: &str) -> Option<&str> {
    let mut escaped = false;
    let end = text[1..].find(|c| {
        let closes = c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    })?;
    Some(&text[..end + 2])
}

fn format_line(name: &str, value: &str) -> String {
    match value {
        "n" => format!("# CONFIG_{name} is not set"),
        _ => format!("CONFIG_{name}={value}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requests(fragment: &str) -> Result<Requests> {
        Requests::parse(fragment, Path::new("x.config"), fragment)
    }

    #[test]
    fn a_later_line_wins_and_spelling_does_not_matter() {
        let found =
            requests("CONFIG_B=y\n# note\n\n CONFIG_A = m # why\n#CONFIG_B  is not set\nCONFIG_S=\"a#b\" # \"c\"")
                .unwrap();
        assert_eq!(
            found.fragment(),
            "CONFIG_A=m\n# CONFIG_B is not set\nCONFIG_S=\"a#b\"\n"
        );
    }

    #[test]
    fn merging_replaces_the_lines_of_the_same_options() {
        let merged = requests("CONFIG_A=y")
            .unwrap()
            .merge_onto("# CONFIG_A is not set\nCONFIG_AB=y\n");
        assert_eq!(merged, "CONFIG_AB=y\nCONFIG_A=y\n");
    }

    #[test]
    fn a_malformed_line_is_named() {
        let error = requests("CONFIG_A=y\nSMP=y").err().unwrap().to_string();
        assert!(error.starts_with("x.config:2: `SMP=y`"), "{error}");
        for line in ["CONFIG_A=yes", "CONFIG_A=y CONFIG_B=y", "CONFIG_A=\"x"] {
            assert!(requests(line).is_err(), "{line}");
        }
    }
}
