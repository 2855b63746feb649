// SPDX-License-Identifier: GPL-2.0
//! Layers, and the profiles that are made by joining them with `+`.

use std::path::PathBuf;

use anyhow::{bail, ensure, Result};
use serde::Deserialize;

use crate::files;
use crate::project::Project;

/// Whether a kernel is built with our files and patches.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Tree {
    Pristine,
    Patched,
}

/// One file of `configs/layers`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub file: PathBuf,
    pub description: String,
    /// Layers that are applied before this one.
    #[serde(default)]
    pub requires: Vec<String>,
    /// The tree that it needs; `None` if either will do.
    pub tree: Option<Tree>,
    #[serde(default)]
    pub kconfig: String,
    #[serde(default)]
    pub boot_args: Vec<String>,
    /// A shell command that succeeds in the guest if the layer took effect.
    pub check: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    /// Each layer once, after those that it requires.
    pub layers: Vec<Layer>,
    pub tree: Tree,
}

impl Profile {
    pub fn resolve(project: &Project, name: &str) -> Result<Self> {
        let known = files::list_with_extension(&project.root.join("configs/layers"), "toml")?;
        let mut layers = Vec::new();
        for part in name.split('+') {
            add_layer(&known, part.trim(), &mut Vec::new(), &mut layers)?;
        }
        let needing = |tree| layers.iter().find(|layer| layer.tree == Some(tree));
        let tree = match (needing(Tree::Pristine), needing(Tree::Patched)) {
            (Some(pristine), Some(patched)) => bail!(
                "profile `{name}` cannot be built: layer `{}` needs unpatched Linux and layer `{}` needs our patches; leave one out",
                pristine.name,
                patched.name
            ),
            (None, Some(_)) => Tree::Patched,
            (_, None) => Tree::Pristine,
        };
        Ok(Self {
            name: name.to_owned(),
            layers,
            tree,
        })
    }

    pub fn boot_args(&self) -> impl Iterator<Item = &String> {
        self.layers.iter().flat_map(|layer| &layer.boot_args)
    }
}

/// `chain` holds the layers whose requirements led here.
fn add_layer(
    known: &[PathBuf],
    name: &str,
    chain: &mut Vec<String>,
    layers: &mut Vec<Layer>,
) -> Result<()> {
    if layers.iter().any(|layer| layer.name == name) {
        return Ok(());
    }
    ensure!(
        !chain.iter().any(|link| link == name),
        "layers require each other: {} -> {name}; remove one `requires`",
        chain.join(" -> ")
    );
    let Some(file) = known.iter().find(|file| files::stem(file) == name) else {
        let names: Vec<_> = known.iter().map(|file| files::stem(file)).collect();
        let wanted_by = chain
            .last()
            .map(|by| format!(", which `{by}` requires"))
            .unwrap_or_default();
        bail!(
            "unknown layer `{name}`{wanted_by}; a profile is one or more of these, joined by `+`: {}",
            names.join(", ")
        );
    };
    let layer = Layer {
        name: name.to_owned(),
        file: file.clone(),
        ..files::read_toml(file)?
    };
    chain.push(name.to_owned());
    for required in &layer.requires {
        add_layer(known, required, chain, layers)?;
    }
    chain.pop();
    layers.push(layer);
    Ok(())
}
