// SPDX-License-Identifier: GPL-2.0
//! How a kernel's configuration is made: where it starts, and the lines that must hold.

use anyhow::{ensure, Result};

use super::base_config::BaseConfig;
use super::kconfig::Requests;
use super::prerequisites::{self, Rule};
use crate::host::Program;
use crate::profile::Profile;
use crate::project::Project;

/// What a build runs if the configuration has that line.
const TOOLS: [(&str, &str, &str, &str); 8] = [
    ("X86_X32_ABI=y", "objcopy", "binutils", "binutils"),
    ("DEBUG_INFO_BTF=y", "pahole", "pahole", "dwarves"),
    ("DEBUG_INFO_BTF=y", "python3", "python3", "python3"),
    (
        "DEBUG_INFO_BTF=y",
        "/usr/include/zlib.h",
        "zlib1g-dev",
        "zlib-devel",
    ),
    ("MODULE_SIG=y", "openssl", "openssl", "openssl"),
    ("IKHEADERS=", "cpio", "cpio", "cpio"),
    ("KERNEL_LZ4=y", "lz4", "lz4", "lz4"),
    ("KERNEL_LZO=y", "lzop", "lzop", "lzop"),
];

pub struct Recipe {
    /// The user's own `.config`. Without one, `tinyconfig` is the start.
    pub own: Option<String>,
    pub requests: Requests,
    /// The options that may go off, without `CONFIG_`.
    allowed: Vec<String>,
}

impl Recipe {
    pub fn of(project: &Project, profile: &Profile) -> Result<Self> {
        let BaseConfig {
            lines: base,
            is_whole,
        } = BaseConfig::read(project)?;
        let names = project
            .allow_off
            .iter()
            .map(|name| name.trim().to_uppercase());
        let mut recipe = Self {
            own: is_whole.then(|| base.fragment()),
            requests: if is_whole {
                Requests::default()
            } else {
                base.clone()
            },
            allowed: (names.map(|name| name.trim_start_matches("CONFIG_").to_owned())).collect(),
        };
        for layer in &profile.layers {
            recipe.requests.extend(&layer.requests);
            if !is_whole {
                recipe.requests.extend(&layer.test_requests);
            }
        }
        let mut needed = Vec::new();
        for rule in &prerequisites::RULES {
            if recipe
                .requests
                .value(rule.option)
                .or(base.value(rule.option))
                == Some("y")
            {
                needed.extend(recipe.follow(rule, &base));
            }
        }
        if is_whole && project.boots_guests {
            recipe.follow(&prerequisites::GUEST, &base);
        }
        let is_ours = recipe.requests.value("IRONHEAP") == Some("y");
        if is_whole && is_ours && base.value("LOCALVERSION").is_none_or(|it| it == "\"\"") {
            let why = "it must not replace an installed kernel of the same version";
            recipe.requests.set("LOCALVERSION", "\"-ironheap\"", why);
        }
        recipe.refuse_losses(needed)?;
        Ok(recipe)
    }

    /// Returns what it turned off, and why.
    fn follow(&mut self, rule: &Rule, base: &Requests) -> Vec<(String, String)> {
        let mut losses = Vec::new();
        for (name, wanted) in rule.settings() {
            let origin = self.requests.origin(name).or(base.origin(name));
            let why = format!("{} ({})", rule.why, origin.unwrap_or_default());
            let found = self.requests.value(name).or(base.value(name));
            // A fragment says what it wants, and Kconfig's verdict on that is checked.
            if found.unwrap_or("n") == wanted || wanted != "n" && self.own.is_none() {
                continue;
            }
            if wanted == "n" {
                losses.push((name.to_owned(), why));
            }
            self.requests.set(name, wanted, rule.why);
        }
        losses
    }

    /// Fails if one of these options, each with the reason for its going off, needs the user's consent.
    pub fn refuse_losses(&self, mut losses: Vec<(String, String)>) -> Result<()> {
        losses.retain(|(name, _)| prerequisites::is_guarded(name) && !self.allowed.contains(name));
        let lines = losses
            .iter()
            .map(|(name, why)| format!("\n  CONFIG_{name}=y: {why}"));
        let names = losses.iter().map(|(name, _)| name);
        let names: Vec<_> = self
            .allowed
            .iter()
            .chain(names)
            .map(String::as_str)
            .collect();
        ensure!(
            losses.is_empty(),
            "these security or ABI options would have to go off:{}\nTo accept that, pass --allow-off {}",
            lines.collect::<String>(),
            names.join(",")
        );
        Ok(())
    }

    /// Every line that goes into it.
    pub fn text(&self) -> String {
        (self.requests).merge_onto(self.own.as_deref().unwrap_or_default())
    }

    /// Kconfig would drop an option whose tool is missing, so these come first.
    pub fn tools(&self) -> Vec<Program<'static>> {
        let text = self.text();
        let needed = (TOOLS.iter()).filter(|(line, ..)| text.contains(&format!("CONFIG_{line}")));
        (needed.map(|&(_, name, apt, dnf)| Program { name, apt, dnf })).collect()
    }
}
