// SPDX-License-Identifier: GPL-2.0
//! The core names no layer, and a layer names no other. Comments, strings and help texts may.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use regex_lite::{Captures, Regex};

use super::source::{words_in, Source};
use crate::files;
use crate::kernel::includes::included_by;
use crate::kernel::layers::{self, COMPOSE, OUR_FOLDER};

pub fn of_other_layers(sources: &[Source], layers: &[String]) -> Result<Vec<String>> {
    let prose = Regex::new(r#"(?s)/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"#)?;
    let is_kernel_code = |source: &&Source| {
        let is_used = source.target.is_some() || files::has_extension(&source.path, &["patch"]);
        is_used && !source.path.starts_with("tests")
    };
    let code = sources
        .iter()
        .filter(is_kernel_code)
        .map(|it| Code::of(it, layers, &prose));
    let code = Vec::from_iter(code.filter(|it| it.owner != COMPOSE));

    let mut findings = Vec::new();
    for layer in layers {
        let names = Names::of(layer, &code);
        for code in code.iter().filter(|it| it.owner != layer) {
            let mut by_line = BTreeMap::new();
            for (line, word) in code.words.iter().filter(|it| names.has(&it.1)) {
                by_line.insert(*line, word.clone());
            }
            for (number, line) in (1..).zip(&code.lines) {
                by_line.extend(names.file_in(code.source, line).map(|file| (number, file)));
            }
            findings.extend(by_line.into_iter().map(|(line, name)| {
                let owner = code.owner;
                let text = format!("{owner} names the layer {layer} (`{name}`); use a hook or a type parameter, and join them in compose");
                code.source.finding(line, &text)
            }));
        }
    }
    Ok(findings)
}

/// A file without its prose.
struct Code<'a> {
    source: &'a Source,
    owner: &'a str,
    /// Those that may be code, with an empty one for each other. Rust has none.
    lines: Vec<&'a str>,
    /// Each with its line.
    words: Vec<(usize, String)>,
}

impl<'a> Code<'a> {
    fn of(source: &'a Source, layers: &'a [String], prose: &Regex) -> Self {
        let name = files::name(&source.path);
        let code_in: fn(&str) -> Option<&str> = match name.rsplit('.').next() {
            Some("rs") => |_| None,
            Some("Kconfig") => |line| line.split('#').next().filter(|it| !it.starts_with("\t  ")),
            Some("Makefile" | "mk") => |line| line.split('#').next(),
            // A line may be added in the middle of a comment.
            Some("patch") => |line| {
                let is_prose = |it: &str| {
                    ["* ", "# ", "++ "]
                        .iter()
                        .any(|start| it.trim_start().starts_with(start))
                };
                line.strip_prefix('+').filter(|it| !is_prose(it))
            },
            _ => |line| Some(line),
        };
        let lines = Vec::from_iter(
            source
                .text
                .lines()
                .map(|line| code_in(line).unwrap_or_default()),
        );
        let text = lines.join("\n");
        let text = prose.replace_all(&text, |found: &Captures| {
            format!(" {}", "\n".repeat(found[0].matches('\n').count()))
        });
        let mut words = words_in(&source.tokens);
        for (number, line) in (1..).zip(text.lines()) {
            let pieces = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            words.extend(
                pieces
                    .filter(|it| !it.is_empty())
                    .map(|word| (number, word)),
            );
        }
        Self {
            source,
            owner: layers::owner(&source.path, layers),
            lines,
            words: words
                .into_iter()
                .map(|(line, word)| (line, word.into()))
                .collect(),
        }
    }
}

/// What belongs to one layer. Its name alone does not, as `lists` is also a plain word.
struct Names<'a> {
    /// `_ironheap_LAYER_`, which its options and crates have.
    infix: String,
    /// The names of its public headers, which are the prefixes of its API.
    prefixes: Vec<String>,
    /// The names in its headers that have the layer's as one of their parts.
    symbols: BTreeSet<&'a str>,
    folder: String,
    headers: Vec<&'a Source>,
}

impl<'a> Names<'a> {
    fn of(layer: &str, code: &'a [Code]) -> Self {
        let own = Vec::from_iter(
            code.iter()
                .filter(|it| it.owner == layer && it.source.is_header()),
        );
        let public = own.iter().filter_map(|it| it.source.target.as_ref());
        let public = public.filter(|it| it.starts_with("include"));
        let words = own.iter().flat_map(|it| &it.words).map(|(_, word)| &**word);
        let part = parts_of(layer);
        Self {
            infix: format!("_ironheap{part}"),
            prefixes: public.map(|it| parts_of(&files::stem(it))).collect(),
            symbols: words
                .filter(|it| it.contains('_') && parts_of(it).contains(&part))
                .collect(),
            folder: format!("{OUR_FOLDER}{layer}/"),
            headers: own.iter().map(|it| it.source).collect(),
        }
    }

    fn has(&self, word: &str) -> bool {
        let parts = parts_of(word);
        parts.contains(&self.infix)
            || self.prefixes.iter().any(|prefix| parts.starts_with(prefix))
            || self.symbols.contains(word)
    }

    /// The layer's file that `line` of `source` includes or sources.
    fn file_in(&self, source: &Source, line: &str) -> Option<String> {
        let file = match line.strip_prefix("source ") {
            Some(file) => file.trim().trim_matches('"').into(),
            None => included_by(source.target.as_ref().unwrap_or(&source.path), line)?,
        };
        let is_header = self
            .headers
            .iter()
            .any(|it| it.target.as_ref() == Some(&file));
        (is_header || file.starts_with(&self.folder)).then(|| file.display().to_string())
    }
}

/// `word` in lower case, with an underscore on either side of each of its parts.
fn parts_of(word: &str) -> String {
    format!("_{}_", word.trim_matches('_').to_lowercase())
}
