// SPDX-License-Identifier: GPL-2.0
//! Layer files. `docs/layers.md` has the keys.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{bail, Context, Result};
use serde::Deserialize;

use super::boot_args::{self, BootArg};
use crate::files;
use crate::kernel::kconfig::Requests;
use crate::project::Project;

/// Whether a kernel is built with our files and patches.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd)]
#[serde(rename_all = "lowercase")]
pub enum Tree {
    Pristine,
    /// A hardening layer's patches come with its Kconfig option.
    #[serde(alias = "layered")]
    Patched,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub file: PathBuf,
    /// `kconfig`, parsed.
    #[serde(skip)]
    pub requests: Requests,
    /// `test_kconfig`, parsed.
    #[serde(skip)]
    pub test_requests: Requests,
    pub description: String,
    /// Layers that are applied before this one.
    #[serde(default)]
    pub requires: Vec<String>,
    /// The layers that it cannot be combined with, and why.
    #[serde(default)]
    pub excludes: BTreeMap<String, String>,
    /// The tree that it needs; `None` if either will do.
    pub tree: Option<Tree>,
    #[serde(default)]
    kconfig: String,
    /// Lines that a user's own configuration does not get.
    #[serde(default)]
    test_kconfig: String,
    #[serde(default, deserialize_with = "boot_args::deserialize")]
    pub boot_args: Vec<BootArg>,
    /// These give way to any other layer that sets the same parameter.
    #[serde(default, deserialize_with = "boot_args::deserialize")]
    pub fallback_boot_args: Vec<BootArg>,
    /// A shell command that succeeds in the guest if the layer took effect, and
    /// otherwise prints why it did not.
    pub check: Option<String>,
    /// Much of its cost is hidden from an emulator.
    #[serde(default)]
    pub needs_kvm: bool,
}

impl Layer {
    pub fn load(project: &Project, file: &Path) -> Result<Self> {
        let shown = project.relative(file);
        let text = files::read_text(file)?;
        let mut layer = Self {
            name: files::stem(file),
            file: file.to_owned(),
            ..files::parse_toml(&text, shown)?
        };
        layer.requests = Requests::parse(&layer.kconfig, shown, &text)?;
        layer.test_requests = Requests::parse(&layer.test_kconfig, shown, &text)?;
        layer.needs_kvm |= layer.boot_args.iter().any(BootArg::is_mitigation);
        for argument in layer.all_boot_args() {
            let line = files::line_of(&text, &argument.0);
            (argument.validate()).with_context(|| format!("{}:{line}", shown.display()))?;
            if let Some(other) = layer.all_boot_args().find(|it| it.contradicts(argument)) {
                bail!(
                    "{}:{line}: `{argument}` contradicts `{other}`; remove one",
                    shown.display()
                );
            }
        }
        Ok(layer)
    }

    pub fn sets_anything(&self) -> bool {
        !self.requests.fragment().is_empty() || self.all_boot_args().next().is_some()
    }

    /// It is a name for other layers, whose checks stand for its own.
    pub fn only_combines(&self) -> bool {
        !self.requires.is_empty() && self.tree.is_none() && !self.sets_anything()
    }

    pub fn all_boot_args(&self) -> impl Iterator<Item = &BootArg> {
        self.boot_args.iter().chain(&self.fallback_boot_args)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_with_a_setting_of_its_own_does_more_than_combine() {
        let only_combines = |keys| {
            let layer: Layer = toml::from_str(&format!("description = ''\n{keys}")).unwrap();
            layer.only_combines()
        };
        assert!(only_combines("requires = ['a', 'b']"));
        assert!(!only_combines("requires = ['a']\nboot_args = 'quiet'"));
        assert!(!only_combines("requires = ['a']\ntree = 'patched'"));
        assert!(!only_combines(""));
    }
}
