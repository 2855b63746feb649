// SPDX-License-Identifier: GPL-2.0
//! What the Kconfig files of a source say about an option.

use std::collections::HashMap;
use std::path::Path;

use walkdir::WalkDir;

use crate::suggest;

/// The text of every Kconfig file that applies to x86.
pub struct Symbols(Vec<String>);

impl Symbols {
    pub fn of(tree: &Path) -> Self {
        let arch = tree.join("arch");
        let is_other_arch =
            |path: &Path| path.parent() == Some(&arch) && path.is_dir() && !path.ends_with("x86");
        let entries = WalkDir::new(tree)
            .into_iter()
            .filter_entry(|entry| !is_other_arch(entry.path()))
            .flatten();
        let texts = entries
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"Kconfig"))
            .filter_map(|entry| std::fs::read_to_string(entry.path()).ok());
        Self(texts.collect())
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        let lines = self.0.iter().flat_map(|text| text.lines());
        lines.filter_map(defined_by)
    }

    /// What an option that does not exist is probably called.
    pub fn near(&self, name: &str) -> Option<&str> {
        // Linux 6.9 gave the mitigations a common prefix.
        let renamed = match name {
            "SPECULATION_MITIGATIONS" => "CPU_MITIGATIONS".into(),
            _ => format!("MITIGATION_{}", name.trim_start_matches("CPU_")),
        };
        (self.names().find(|known| *known == renamed))
            .or_else(|| suggest::nearest(&name.to_uppercase(), self.names()))
    }

    /// The `depends on` lines of an option, or `None` if nothing defines it.
    pub fn dependencies(&self, name: &str) -> Option<Vec<String>> {
        let mut mentioning = self.0.iter().filter(|text| text.contains(name));
        let definition = mentioning.find_map(|text| definitions_in(text).remove(name))?;
        let bracket = |need: String| match need.contains("||") {
            true => format!("({need})"),
            false => need,
        };
        Some(definition.needs.into_iter().map(bracket).collect())
    }

    pub fn definitions(&self) -> HashMap<String, Definition> {
        let mut all: HashMap<_, Definition> = HashMap::new();
        for (name, definition) in self.0.iter().flat_map(|text| definitions_in(text)) {
            let known = all.entry(name).or_default();
            known.has_prompt |= definition.has_prompt;
            known.needs.extend(definition.needs);
        }
        all
    }

    /// The options with a `select` of `name`.
    pub fn selectors<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let mut option = "";
        let mentioning = self.0.iter().filter(move |text| text.contains(name));
        mentioning
            .flat_map(|text| text.lines())
            .filter_map(move |line| {
                option = defined_by(line).unwrap_or(option);
                (line.split_whitespace().take(2).eq(["select", name])).then_some(option)
            })
    }
}

#[derive(Default)]
pub struct Definition {
    pub has_prompt: bool,
    /// Its `depends on` lines.
    needs: Vec<String>,
}

impl Definition {
    /// The options that it depends on.
    pub fn mentions(&self) -> impl Iterator<Item = &str> {
        let is_outside = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        self.needs
            .iter()
            .flat_map(move |need| need.split(is_outside))
    }
}

fn definitions_in(text: &str) -> HashMap<String, Definition> {
    let mut found: HashMap<_, Definition> = HashMap::new();
    let text = text.replace("\\\n", " ");
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let Some(name) = defined_by(line) else {
            continue;
        };
        let definition = found.entry(name.to_owned()).or_default();
        let is_body = |line: &&str| {
            (line.is_empty() || line.starts_with([' ', '\t', '#']))
                && line.trim() != "help"
                && defined_by(line).is_none()
        };
        while let Some(line) = lines.next_if(is_body) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["depends", "on", ref need @ ..] => definition.needs.push(need.join(" ")),
                ["bool" | "tristate" | "int" | "hex" | "string" | "prompt", _, ..] => {
                    definition.has_prompt = true;
                }
                _ => {}
            }
        }
    }
    found
}

fn defined_by(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace();
    match (words.next()?, words.next()?, words.next()) {
        ("config" | "menuconfig", name, None) => Some(name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_option_that_selects_another_is_found() {
        let text = "config A\n\tselect BC\n\nmenuconfig WLAN\n\tselect B if X\n";
        assert!(Symbols(vec![text.into()]).selectors("B").eq(["WLAN"]));
    }

    #[test]
    fn a_renamed_option_wins_over_a_similar_one() {
        let names = "MITIGATION_RETPOLINE MITIGATION_IBRS_ENTRY CPU_IDLE_ENTRY KASAN";
        let symbols = Symbols(
            names
                .split(' ')
                .map(|name| format!("config {name}"))
                .collect(),
        );
        assert_eq!(symbols.near("RETPOLINE"), Some("MITIGATION_RETPOLINE"));
        assert_eq!(
            symbols.near("CPU_IBRS_ENTRY"),
            Some("MITIGATION_IBRS_ENTRY")
        );
        assert_eq!(symbols.near("KASSAN"), Some("KASAN"));
        assert_eq!(symbols.near("NOTHING_LIKE_IT"), None);
    }
}
