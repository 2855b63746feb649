// SPDX-License-Identifier: GPL-2.0
//! How a kernel's configuration differs from the user's own, and why.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::Result;

use super::kconfig::{values, Values};
use super::prerequisites::is_guarded;
use super::recipe::Recipe;
use super::symbols::{Definition, Symbols};
use super::tree::{BuildTree, UNCHANGED};
use crate::files;

const LIST: &str = ".xtask/config-changes.txt";
/// Of the changes that Kconfig made by itself. The file has them all.
const SHOWN: usize = 30;

struct Change<'a> {
    name: &'a str,
    from: &'a str,
    to: &'a str,
    why: String,
    is_requested: bool,
}

/// Prints the changes to the user's own configuration, and fails if one needs consent.
pub fn review(recipe: &Recipe, tree: &BuildTree) -> Result<()> {
    let Some(own) = &recipe.own else {
        return Ok(());
    };
    let unchanged = files::read_text(&tree.path.join(UNCHANGED))?;
    let config = files::read_text(&tree.path.join(".config"))?;
    let stages = [own, &unchanged, &config].map(|text| values(text));
    let changes = between(&stages, recipe, &Symbols::of(&tree.path));

    let (mut all, mut shown) = (String::new(), String::new());
    let requested = changes.iter().filter(|change| change.is_requested).count();
    for (
        index,
        Change {
            name,
            from,
            to,
            why,
            ..
        },
    ) in changes.iter().enumerate()
    {
        let line = format!("CONFIG_{name}: {from} -> {to}: {why}");
        writeln!(all, "{line}")?;
        if index < requested + SHOWN {
            write!(shown, "\n  {line}")?;
        }
    }
    let list = tree.path.join(LIST);
    files::write(&list, all)?;
    eprintln!(
        "{} changes to your configuration, all listed in {}:{shown}",
        changes.len(),
        list.display()
    );
    let losses = changes.into_iter().filter(Change::is_loss);
    recipe.refuse_losses(losses.map(|it| (it.name.to_owned(), it.why)).collect())
}

/// `stages` are the user's file, what Kconfig makes of it here, and our result.
fn between<'a>(stages: &[Values<'a>; 3], recipe: &Recipe, symbols: &Symbols) -> Vec<Change<'a>> {
    let definitions = symbols.definitions();
    let at = |stage: usize, name: &str| stages[stage].get(name).copied().unwrap_or("n");
    let names: BTreeSet<&str> = stages[0].keys().chain(stages[2].keys()).copied().collect();
    let mut changes = Vec::new();
    for name in names.into_iter().filter(|name| at(0, name) != at(2, name)) {
        let definition = definitions.get(name);
        let culprit = |from: usize| {
            let mut needs = definition.into_iter().flat_map(Definition::mentions);
            needs.find(|other| at(from, other) != at(from + 1, other))
        };
        let why = match (recipe.requests.origin(name), definition) {
            (Some(origin), _) => origin.to_owned(),
            (None, None) => "this source has no such option".into(),
            // Kconfig works these out, from the tools or from other options.
            (None, Some(definition)) if !definition.has_prompt => continue,
            (None, _) if at(1, name) != at(2, name) => match culprit(1) {
                Some(other) => format!("it depends on CONFIG_{other}"),
                None => "it follows from the changes that were asked for".into(),
            },
            (None, _) if !stages[0].contains_key(name) => {
                "your file lacks it, and this is its default".into()
            }
            (None, _) => match culprit(0) {
                Some(other) => format!("it depends on CONFIG_{other}, which differs here"),
                None => "Kconfig decides so, with this source and these tools".into(),
            },
        };
        changes.push(Change {
            name,
            from: at(0, name),
            to: at(2, name),
            why,
            is_requested: recipe.requests.value(name).is_some(),
        });
    }
    changes.sort_by_key(|it| {
        (
            !it.is_requested,
            !(it.is_loss() && is_guarded(it.name)),
            !it.is_loss(),
        )
    });
    changes
}

impl Change<'_> {
    fn is_loss(&self) -> bool {
        matches!(self.from, "y" | "m") && self.to == "n"
    }
}
