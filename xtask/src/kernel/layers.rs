// SPDX-License-Identifier: GPL-2.0
//! The parts of Ironheap in the kernel, each a folder of `kernel-glue`: the core, what joins the
//! layers, and the layers.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::kconfig;
use crate::files;
use crate::project::Project;

/// The allocator's folder.
pub const CORE: &str = "core";
/// The folder of what joins layers.
pub const COMPOSE: &str = "compose";
/// In a Linux tree.
pub const OUR_FOLDER: &str = "mm/ironheap/";

pub fn folder(project: &Project, part: &str) -> PathBuf {
    project.root.join("kernel-glue").join(part)
}

/// The other folders that have a Kconfig file, in the order of their names.
pub fn all(project: &Project) -> Result<Vec<String>> {
    let mut folders = files::list(&folder(project, ""))?;
    folders.retain(|it| it.join("mm/Kconfig").is_file());
    let names = folders.iter().map(|it| files::name(it));
    Ok(names.filter(|it| it != CORE && it != COMPOSE).collect())
}

/// Those whose option is on in `config`.
pub fn chosen(project: &Project, config: &str) -> Result<Vec<String>> {
    let values = kconfig::values(config);
    let mut layers = all(project)?;
    layers.retain(|name| values.get(&*format!("IRONHEAP_{}", name.to_uppercase())) == Some(&"y"));
    Ok(layers)
}

/// The parts of a kernel with these layers, in the order in which their patches apply.
pub fn parts(layers: &[String]) -> Vec<&str> {
    let mut parts = vec![CORE];
    parts.extend((!layers.is_empty()).then_some(COMPOSE));
    parts.extend(layers.iter().map(String::as_str));
    parts
}

/// The part that a path of the checkout belongs to, such as `rust/LAYER/src/lib.rs`.
pub fn owner<'a>(path: &Path, layers: &'a [String]) -> &'a str {
    let name = path.iter().nth(1).unwrap_or_default();
    let mut others = layers.iter().map(String::as_str).chain([COMPOSE]);
    others.find(|it| *it == name).unwrap_or(CORE)
}

/// In a Linux tree, the file that offers the part's option.
pub fn kconfig_of(part: &str) -> PathBuf {
    Path::new(OUR_FOLDER).join(part).join("Kconfig")
}
