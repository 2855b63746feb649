// SPDX-License-Identifier: GPL-2.0
//! The rules of the layout that no compiler checks.

mod attributes;
mod circles;
mod imports;
mod names;
mod source;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::{ensure, Result};

use super::sources::sources;
use crate::files;
use crate::kernel::{layers, layout, patches};
use crate::project::Project;
use source::Source;

pub fn run(project: &Project) -> Result<()> {
    let layers = layers::all(project)?;
    let mut targets = BTreeMap::new();
    for file in sources(project, &["rust", "xtask"], &["rs"])? {
        targets.insert(file, None);
    }
    for patch in patches::read(project, &layers)? {
        targets.insert(project.root.join(patch.path), None);
    }
    for (target, file) in layout::placements(project)? {
        targets.insert(file, Some(target));
    }
    let mut sources = Vec::new();
    for (file, target) in targets {
        let text = String::from_utf8_lossy(&files::read(&file)?).into_owned();
        sources.push(Source::new(project.relative(&file), target, text)?);
    }
    let findings = findings(&sources, &layers)?;
    ensure!(findings.is_empty(), findings.join("\n"));
    Ok(())
}

fn findings(sources: &[Source], layers: &[String]) -> Result<Vec<String>> {
    Ok([
        imports::circles_in_rust(sources),
        imports::circles_in_c(sources),
        names::of_other_layers(sources, layers)?,
        attributes::unchecked_crossings(sources),
        attributes::unconfined_unsafe(sources),
    ]
    .concat())
}
