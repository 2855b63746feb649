// SPDX-License-Identifier: GPL-2.0
//! How a kernel's configuration differs from the user's own, and why.

use std::collections::BTreeSet;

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

    let compiler = change_of_compiler(&stages[0], &stages[2]);
    let requested = changes.iter().filter(|change| change.is_requested).count();
    let shown = compiler.iter().count() + requested + SHOWN;
    let lines: Vec<_> = (compiler.into_iter().chain(changes.iter().map(Change::line))).collect();
    let list = tree.path.join(LIST);
    files::write(
        &list,
        lines
            .iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>(),
    )?;
    let shown = lines.iter().take(shown).map(|line| format!("\n  {line}"));
    eprintln!(
        "{} changes to your configuration, all listed in {}:{}",
        lines.len(),
        list.display(),
        shown.collect::<String>()
    );
    let losses = changes.into_iter().filter(Change::is_loss);
    recipe.refuse_losses(losses.map(|it| (it.name.to_owned(), it.why)).collect())
}

/// Its options have no prompt, and so are not among the other changes.
fn change_of_compiler(own: &Values, ours: &Values) -> Option<String> {
    let (from, to) = (compiler_of(own)?, compiler_of(ours)?);
    let why = "this tool builds every kernel with the host's LLVM";
    (from != to).then(|| format!("the compiler: {from} -> {to}: {why}"))
}

fn compiler_of(config: &Values) -> Option<String> {
    let mut compilers = [("GCC", "GCC_VERSION"), ("clang", "CLANG_VERSION")].into_iter();
    let by_number = compilers.find_map(|(name, option)| {
        let number: u32 = config.get(option)?.parse().ok().filter(|it| *it > 0)?;
        let (major, minor, patch) = (number / 10_000, number / 100 % 100, number % 100);
        Some(format!("{name} {major}.{minor}.{patch}"))
    });
    by_number.or_else(|| Some(config.get("CC_VERSION_TEXT")?.to_string()))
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
            let other = needs.find(|other| at(from, other) != at(from + 1, other))?;
            Some(because_of(other, at(from + 1, other), at(2, name)))
        };
        let why = match (recipe.requests.origin(name), definition) {
            (Some(origin), _) => origin.to_owned(),
            (None, None) => "this source has no such option".into(),
            // Kconfig works these out, from the tools or from other options.
            (None, Some(definition)) if !definition.has_prompt => continue,
            (None, _) if at(1, name) != at(2, name) => {
                culprit(1).unwrap_or("it follows from the changes that were asked for".into())
            }
            (None, _) if !stages[0].contains_key(name) => {
                "your file lacks it, and this is its default".into()
            }
            (None, _) => match culprit(0) {
                Some(why) => format!("{why}, which differs here"),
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

/// Why an option became `value` when `other`, which its `depends on` names, became `theirs`.
fn because_of(other: &str, theirs: &str, value: &str) -> String {
    match (value, theirs) {
        ("n", "n") => format!("it depends on CONFIG_{other}"),
        ("n", _) => format!("it cannot be on with CONFIG_{other}={theirs}"),
        _ => format!("it follows from CONFIG_{other}={theirs}"),
    }
}

impl Change<'_> {
    fn line(&self) -> String {
        format!(
            "CONFIG_{}: {} -> {}: {}",
            self.name, self.from, self.to, self.why
        )
    }

    fn is_loss(&self) -> bool {
        matches!(self.from, "y" | "m") && self.to == "n"
    }
}
