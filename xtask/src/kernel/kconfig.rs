// SPDX-License-Identifier: GPL-2.0
//! The Kconfig lines that a profile asks for, and whether it got them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::{bail, ensure, Result};
use walkdir::WalkDir;

use crate::files;
use crate::profile::Profile;
use crate::project::Project;

/// Options that turn `CONFIG_RUST` off without a word.
const EXCLUDE_RUST: [&str; 5] = [
    "MODVERSIONS",
    "RANDSTRUCT_FULL",
    "RANDSTRUCT_PERFORMANCE",
    "RANDSTRUCT",
    "GCC_PLUGIN_RANDSTRUCT",
];

struct Request {
    value: String,
    /// File and line.
    origin: String,
}

/// By option, without `CONFIG_`. A later line has replaced an earlier one.
#[derive(Default)]
pub struct Requests(BTreeMap<String, Request>);

impl Requests {
    pub fn of(project: &Project, profile: &Profile) -> Result<Self> {
        let mut requests = Self::default();
        requests.add(
            &files::read_text(&project.base_config)?,
            project.relative(&project.base_config),
            0,
        )?;
        for layer in &profile.layers {
            let text = files::read_text(&layer.file)?;
            let lines_before = text
                .find(&layer.kconfig)
                .map_or(0, |at| text[..at].matches('\n').count());
            requests.add(&layer.kconfig, project.relative(&layer.file), lines_before)?;
        }
        Ok(requests)
    }

    fn add(&mut self, fragment: &str, file: &Path, lines_before: usize) -> Result<()> {
        for (index, line) in fragment.lines().map(str::trim).enumerate() {
            let origin = format!("{}:{}", file.display(), lines_before + index + 1);
            if let Some((name, value)) = parse_line(line) {
                self.0.insert(
                    name.to_owned(),
                    Request {
                        value: value.to_owned(),
                        origin,
                    },
                );
            } else if !line.is_empty() && !line.starts_with('#') {
                bail!("{origin}: `{line}` is neither `CONFIG_NAME=value` nor `# CONFIG_NAME is not set`");
            }
        }
        Ok(())
    }

    /// All the requests as one fragment, the same however they were written.
    pub fn fragment(&self) -> String {
        self.0
            .iter()
            .map(|(name, request)| format_line(name, &request.value) + "\n")
            .collect()
    }

    pub fn merge_onto(&self, config: &str) -> String {
        let kept = config
            .lines()
            .filter(|line| parse_line(line).is_some_and(|(name, _)| !self.0.contains_key(name)));
        kept.map(|line| format!("{line}\n")).collect::<String>() + &self.fragment()
    }

    /// Fails unless every request holds in `config`, the `.config` of `tree`.
    pub fn verify(&self, config: &str, tree: &Path) -> Result<()> {
        let actual: BTreeMap<_, _> = config.lines().filter_map(parse_line).collect();
        let value_of = |name: &str| actual.get(name).copied().unwrap_or("n");
        let dropped: Vec<_> = self
            .0
            .iter()
            .filter(|(name, request)| value_of(name) != request.value)
            .collect();
        let definitions = if dropped.is_empty() {
            Vec::new()
        } else {
            kconfig_files(tree)
        };
        let mut problems = String::new();
        for (name, request) in dropped {
            let excluder = EXCLUDE_RUST
                .iter()
                .find(|other| name == "RUST" && value_of(other) == "y");
            let cause = match (excluder, dependencies(&definitions, name)) {
                (Some(other), _) => {
                    format!("Linux 6.12 cannot build Rust with CONFIG_{other}=y; turn that off")
                }
                (None, None) => "this source has no such option; check the spelling".into(),
                (None, Some(_)) if value_of(name) != "n" => {
                    match selectors(&definitions, name).find(|selector| value_of(selector) != "n") {
                        Some(selector) => format!("CONFIG_{selector} selects it"),
                        None => format!(
                            "it came out as {}; it has no prompt, or another option limits it",
                            value_of(name)
                        ),
                    }
                }
                (None, Some(needs)) if needs.is_empty() => {
                    "its menu is off, it has no prompt, or another member of its choice won".into()
                }
                (None, Some(needs)) => format!("it depends on {}", needs.join(" && ")),
            };
            write!(
                problems,
                "\n  {}: {}: {cause}",
                request.origin,
                format_line(name, &request.value)
            )?;
        }
        ensure!(
            problems.is_empty(),
            "Kconfig did not keep these lines; add what they need, or remove them:{problems}"
        );
        Ok(())
    }
}

/// The option that `line` sets, and its value: `n` for "is not set".
fn parse_line(line: &str) -> Option<(&str, &str)> {
    let (name, value) = match line.strip_prefix('#') {
        Some(comment) => (comment.strip_suffix("is not set")?, "n"),
        None => line.split_once('=')?,
    };
    let name = name.trim().strip_prefix("CONFIG_")?;
    let value = value.trim();
    let value = if value.starts_with('"') {
        value
    } else {
        value.split('#').next()?.trim()
    };
    let is_name = !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (is_name && !value.is_empty()).then_some((name, value))
}

fn format_line(name: &str, value: &str) -> String {
    match value {
        "n" => format!("# CONFIG_{name} is not set"),
        _ => format!("CONFIG_{name}={value}"),
    }
}

/// The text of every Kconfig file that applies to x86.
fn kconfig_files(tree: &Path) -> Vec<String> {
    let arch = tree.join("arch");
    let is_other_arch =
        |path: &Path| path.parent() == Some(&arch) && path.is_dir() && !path.ends_with("x86");
    let entries = WalkDir::new(tree)
        .into_iter()
        .filter_entry(|entry| !is_other_arch(entry.path()))
        .flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"Kconfig"))
        .filter_map(|entry| std::fs::read_to_string(entry.path()).ok())
        .collect()
}

/// The `depends on` lines of an option, or `None` if nothing defines it.
fn dependencies(kconfig_files: &[String], name: &str) -> Option<Vec<String>> {
    let headings = [format!("config {name}"), format!("menuconfig {name}")];
    kconfig_files
        .iter()
        .filter(|text| text.contains(&headings[0]))
        .find_map(|text| {
            let text = text.replace("\\\n", " ");
            let mut lines = text
                .lines()
                .skip_while(|line| !headings.iter().any(|heading| line.trim() == heading));
            lines.next()?;
            let body = lines
                .take_while(|line| line.starts_with(char::is_whitespace) && line.trim() != "help");
            let needs = body.filter_map(|line| line.trim().strip_prefix("depends on "));
            let needs = needs.map(|need| need.split_whitespace().collect::<Vec<_>>().join(" "));
            Some(
                needs
                    .map(|need| {
                        if need.contains("||") {
                            format!("({need})")
                        } else {
                            need
                        }
                    })
                    .collect(),
            )
        })
}

/// The options with a `select` of `name`.
fn selectors<'a>(kconfig_files: &'a [String], name: &'a str) -> impl Iterator<Item = &'a str> {
    let mut option = "";
    let lines = kconfig_files
        .iter()
        .filter(move |text| text.contains(name))
        .flat_map(|text| text.lines());
    lines.filter_map(move |line| {
        let mut words = line.split_whitespace();
        match (words.next()?, words.next()?) {
            ("config" | "menuconfig", defined) => option = defined,
            ("select", selected) if selected == name => return Some(option),
            _ => {}
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_option_that_selects_another_is_found() {
        let files = ["config A\n\tselect BC\n\nmenuconfig WLAN\n\tselect B if X\n".to_owned()];
        assert_eq!(selectors(&files, "B").collect::<Vec<_>>(), ["WLAN"]);
    }

    fn requests(fragment: &str) -> Result<Requests> {
        let mut requests = Requests::default();
        requests
            .add(fragment, Path::new("x.config"), 0)
            .map(|()| requests)
    }

    #[test]
    fn a_later_line_wins_and_spelling_does_not_matter() {
        let found =
            requests("CONFIG_B=y\n# note\n\n CONFIG_A = m # why\nCONFIG_B=n\nCONFIG_S=\"a#b\"")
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
    }
}
