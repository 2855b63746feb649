// SPDX-License-Identifier: GPL-2.0
//! The places in Linux that are known to load the flags.

use std::path::Path;

use anyhow::{ensure, Result};
use serde::Deserialize;

use super::decode::Setter;
use crate::files;

pub const FILE: &str = "kernel-glue/ac-sites.toml";

/// The file that an instruction is in.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin<'a> {
    Vmlinux,
    InTreeModule(&'a str),
    OutOfTreeModule,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sites {
    #[serde(default)]
    site: Vec<Site>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Site {
    symbols: Vec<String>,
    /// The module that has them, unless it is built in.
    module: Option<String>,
    instruction: Setter,
    reason: String,
}

impl Sites {
    pub fn read(checkout: &Path) -> Result<Self> {
        Self::parse(&files::read_text(&checkout.join(FILE))?)
    }

    pub fn parse(text: &str) -> Result<Self> {
        let sites: Self = files::parse_toml(text, Path::new(FILE))?;
        for site in &sites.site {
            ensure!(
                !site.reason.trim().is_empty(),
                "{FILE}: give the reason for {}",
                site.symbols.join(", ")
            );
        }
        Ok(sites)
    }

    pub fn allow(&self, origin: Origin, symbol: &str, setter: Setter) -> bool {
        // Compilers name their copies of a function `name.cold` or `name.llvm.1`.
        let function = symbol.split('.').next().unwrap_or(symbol);
        self.site.iter().any(|site| {
            let is_in_file = match origin {
                Origin::Vmlinux => true,
                Origin::InTreeModule(name) => site.module.as_deref() == Some(name),
                Origin::OutOfTreeModule => false,
            };
            is_in_file && site.instruction == setter && site.symbols.iter().any(|it| it == function)
        })
    }
}
