// SPDX-License-Identifier: GPL-2.0
//! Ironheap's layers in the kernel: the folders of `kernel-glue`, and those that a build chooses.

use std::path::PathBuf;

use anyhow::Result;

use super::kconfig;
use crate::files;
use crate::project::Project;

/// The allocator's folder.
pub const CORE: &str = "core";
/// The folder of what joins layers.
pub const COMPOSE: &str = "compose";

pub fn folder(project: &Project, name: &str) -> PathBuf {
    project.root.join("kernel-glue").join(name)
}

/// In the order of their names.
pub fn all(project: &Project) -> Result<Vec<String>> {
    let folders = files::list(&folder(project, ""))?.into_iter();
    let names = folders.filter(|it| it.is_dir()).map(|it| files::name(&it));
    Ok(names.filter(|it| it != CORE && it != COMPOSE).collect())
}

/// Those whose option is on in `config`.
pub fn chosen(project: &Project, config: &str) -> Result<Vec<String>> {
    let values = kconfig::values(config);
    let mut layers = all(project)?;
    layers.retain(|name| {
        values.get(format!("IRONHEAP_{}", name.to_uppercase()).as_str()) == Some(&"y")
    });
    Ok(layers)
}
