// SPDX-License-Identifier: GPL-2.0
//! Profiles: layers joined with `+`.

mod boot_args;
mod conflicts;
mod layer;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{bail, ensure, Context, Result};

pub use boot_args::BootArg;
pub use layer::{Layer, Tree};

use crate::catalog::{self, Catalog};
use crate::files;
use crate::project::Project;

#[derive(Clone, Debug)]
pub struct Profile {
    /// As it was typed, but with each path reduced to its layer's name.
    pub name: String,
    /// Each layer once, after those that it requires.
    pub layers: Vec<Layer>,
    pub tree: Tree,
}

impl Profile {
    pub fn resolve(project: &Project, text: &str) -> Result<Self> {
        Self::resolve_from(project, text, Path::new(""))
    }

    /// Resolves profiles that are to be compared. Relative paths start at `base`.
    pub fn resolve_all(project: &Project, texts: &[String], base: &Path) -> Result<Vec<Self>> {
        ensure!(!texts.is_empty(), "no profile is named; name at least one");
        let mut profiles: Vec<Self> = Vec::new();
        for text in texts {
            let profile = Self::resolve_from(project, text, base)?;
            for earlier in profiles.iter().flat_map(|earlier| &earlier.layers) {
                for layer in &profile.layers {
                    catalog::refuse_name_clash("layer", &earlier.file, &layer.file)?;
                }
            }
            ensure!(
                profiles.iter().all(|earlier| earlier.name != profile.name),
                "profile `{}` is named twice; name it once",
                profile.name
            );
            profiles.push(profile);
        }
        Ok(profiles)
    }

    fn resolve_from(project: &Project, text: &str, base: &Path) -> Result<Self> {
        let mut stack = Stack {
            project,
            layers: Vec::new(),
            requirements: Vec::new(),
            chain: Vec::new(),
        };
        let mut names = Vec::new();
        for reference in split(&Catalog::of(project, "layer"), text, base) {
            let index = stack.add(&reference, base)?;
            names.push(stack.layers[index].name.clone());
        }
        let trees = stack.layers.iter().filter_map(|layer| layer.tree);
        Ok(Self {
            name: names.join("+"),
            tree: trees.max().unwrap_or(Tree::Pristine),
            layers: stack.layers,
        })
    }

    /// What its layers add to the command line, without what has been replaced.
    pub fn boot_args(&self) -> Vec<&BootArg> {
        let fallbacks = self.layers.iter().map(|layer| &layer.fallback_boot_args);
        let mut all: Vec<&BootArg> = Vec::new();
        for arguments in fallbacks.chain(self.layers.iter().map(|layer| &layer.boot_args)) {
            all.retain(|old| {
                !arguments
                    .iter()
                    .any(|new| new == *old || new.contradicts(old))
            });
            all.extend(arguments);
        }
        all
    }
}

/// Splits at each `+` that is not part of the path of an existing file.
fn split(layers: &Catalog, text: &str, base: &Path) -> Vec<String> {
    let parts: Vec<_> = text.split('+').collect();
    let (mut references, mut rest) = (Vec::new(), &parts[..]);
    while !rest.is_empty() {
        let is_file = |&count: &usize| {
            let joined = rest[..count].join("+");
            catalog::is_path(&joined) && layers.locate(&base.join(joined.trim())).is_file()
        };
        let count = (1..=rest.len()).find(is_file).unwrap_or(1);
        references.push(rest[..count].join("+"));
        rest = &rest[count..];
    }
    references
}

/// The layers of a profile while they are gathered.
struct Stack<'a> {
    project: &'a Project,
    layers: Vec<Layer>,
    /// For each layer, those that it requires, however indirectly.
    requirements: Vec<BTreeSet<usize>>,
    /// The layers whose requirements led to the one being added.
    chain: Vec<String>,
}

impl Stack<'_> {
    /// Returns the layer's index.
    fn add(&mut self, reference: &str, base: &Path) -> Result<usize> {
        let file = Catalog::of(self.project, "layer").find(reference, base)?;
        let name = files::stem(&file);
        if let Some(index) = self.layers.iter().position(|layer| layer.name == name) {
            catalog::refuse_name_clash("layer", &self.layers[index].file, &file)?;
            return Ok(index);
        }
        ensure!(
            !self.chain.contains(&name),
            "layers require each other: {} -> {name}; remove one `requires`",
            self.chain.join(" -> ")
        );
        let layer = Layer::load(self.project, &file)?;

        self.chain.push(name.clone());
        let mut all_required = BTreeSet::new();
        for required in &layer.requires {
            let index = (self.add(required, file.parent().unwrap_or(base)))
                .with_context(|| format!("`{name}` requires `{required}`"))?;
            all_required.insert(index);
            all_required.extend(&self.requirements[index]);
        }
        self.chain.pop();

        for (index, earlier) in self.layers.iter().enumerate() {
            if let Some(why) = conflicts::between(earlier, &layer, all_required.contains(&index)) {
                bail!(
                    "layer `{}` contradicts layer `{name}`: {why}; leave one out",
                    earlier.name
                );
            }
        }
        self.layers.push(layer);
        self.requirements.push(all_required);
        Ok(self.layers.len() - 1)
    }
}
