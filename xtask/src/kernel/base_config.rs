// SPDX-License-Identifier: GPL-2.0
//! The file that `--base-config` names: a whole `.config`, or a fragment.

use anyhow::{ensure, Result};

use super::kconfig::{Requests, Values};
use crate::project::Project;

const HEADING: &str = "# Automatically generated file";

/// How the names begin of options that Kconfig works out, and that nobody has reason to type.
const DERIVED: [&str; 3] = ["HAVE_", "ARCH_HAS_", "ARCH_SUPPORTS_"];
/// Even `tinyconfig` has over twice as many.
const DERIVED_IN_A_WHOLE: usize = 50;

pub struct BaseConfig {
    pub lines: Requests,
    pub is_whole: bool,
}

impl BaseConfig {
    pub fn read(project: &Project) -> Result<Self> {
        let text = project.base_config_text()?;
        let path = project.relative(&project.base_config);
        // As a failed `zcat /proc/config.gz >FILE` leaves it.
        ensure!(!text.is_empty(), "{} is empty", path.display());
        let lines = Requests::parse(text, path, text)?;

        let has_heading = text.lines().any(|line| line.trim().starts_with(HEADING));
        let options = lines.values();
        let is_generated = has_derived_options(&options);
        ensure!(
            !is_generated || says_what_is_off(&options, has_heading),
            "{} is a whole configuration that has lost its `# CONFIG_NAME is not set` lines, as by \
             `grep -v '^#'`. Kconfig would turn many of those options on, and nothing tells them from \
             options that it never had.\n\
             Pass the file with its comments. If that is gone, this turns off all that the file lacks, \
             in the source that it was made for:\n  make KCONFIG_ALLCONFIG=FILE allnoconfig",
            path.display()
        );
        let is_whole = has_heading || is_generated || options.contains_key("CC_VERSION_TEXT");
        Ok(Self { lines, is_whole })
    }
}

fn has_derived_options(options: &Values) -> bool {
    let is_derived = |name: &&&str| DERIVED.iter().any(|start| name.starts_with(start));
    options.keys().filter(is_derived).count() >= DERIVED_IN_A_WHOLE
}

/// A few such lines may have been added after the loss. Debian has one option in four off, and
/// `allyesconfig`, which is believed for its heading, one in a hundred.
fn says_what_is_off(options: &Values, has_heading: bool) -> bool {
    let off = options.values().filter(|value| **value == "n").count();
    off * if has_heading { 250 } else { 25 } >= options.len()
}
