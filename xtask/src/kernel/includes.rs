// SPDX-License-Identifier: GPL-2.0
//! The files that C and assembly code includes.

use std::path::{Path, PathBuf};

use super::layout::without_dots;

/// The path in a Linux tree of what `line`, in the file `target` of that tree, includes.
pub fn included_by(target: &Path, line: &str) -> Option<PathBuf> {
    let directive = line.trim_start().strip_prefix(['#', '.'])?.trim_start();
    let operand = directive.strip_prefix("include")?.trim_start();
    let name = operand.strip_prefix(['<', '"'])?.split(['>', '"']).next()?;
    Some(match operand.starts_with('<') {
        true => Path::new("include").join(name),
        false => without_dots(&target.with_file_name(name)),
    })
}
