// SPDX-License-Identifier: GPL-2.0
//! Out-of-tree modules, built in a copy of their folder.

use std::path::{Path, PathBuf};

use anyhow::{ensure, Context, Result};

use super::overlay::Overlay;
use super::Kernel;
use crate::files::{self, Digest};
use crate::host::toolchain::assignment;
use crate::project::Project;

impl Kernel {
    /// Builds the out-of-tree module in `source` without writing there, and
    /// returns its `.ko` files. Call it soon after [`super::build`].
    pub fn build_module(&self, project: &Project, source: &Path) -> Result<Vec<PathBuf>> {
        let source = Self::module_folder(source)?;
        let mut overlay = Overlay::default();
        for file in files::walk(&source)?
            .iter()
            .filter(|file| !is_build_product(file))
        {
            overlay.add(file.strip_prefix(&source)?.to_owned(), file)?;
        }
        let results = self.folder.join("extra").join(overlay.hash(|_| true));
        if !results.exists() {
            let tree = self.lock_tree(project)?;
            // Another xtask may have built it while this one waited.
            if !results.exists() {
                let name = project.relative(&source).display();
                eprintln!("Building the module in {name} for {}", self.profile.name);
                let copy = tree
                    .path
                    .join(".xtask/modules")
                    .join(Digest::default().add_path(&source).finish());
                overlay.sync(&copy, None)?;
                tree.make(
                    &format!("building {name}"),
                    [assignment("M", &copy), "modules".into()],
                )?;
                collect(&tree.path, &copy, &results)
                    .with_context(|| format!("cannot build {name}"))?;
            }
        }
        files::list_with_extension(&results, "ko")
    }

    /// As [`Self::build_module`], for each of `sources`.
    pub fn build_modules(&self, project: &Project, sources: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let built = sources
            .iter()
            .map(|source| self.build_module(project, source));
        Ok(built.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Checks that `source` is a module's folder, and returns its full path.
    pub fn module_folder(source: &Path) -> Result<PathBuf> {
        ensure!(
            source.join("Kbuild").is_file() || source.join("Makefile").is_file(),
            "{} is not a module's folder: it needs a Kbuild or Makefile with a line such as `obj-m := name.o`",
            source.display()
        );
        Ok(source.canonicalize()?)
    }
}

/// Copies the modules that make built in `copy` to `results`, all or none.
fn collect(tree: &Path, copy: &Path, results: &Path) -> Result<()> {
    let order = files::read_text(&copy.join("modules.order"))?;
    ensure!(
        !order.trim().is_empty(),
        "it names no module; add a line such as `obj-m := name.o`"
    );
    let partial = results.with_extension("partial");
    files::remove(&partial)?;
    for object in order.lines() {
        let module = tree.join(object).with_extension("ko");
        files::copy(&module, &partial.join(files::name(&module)))?;
    }
    files::rename(&partial, results)
}

/// Whether `file` is left from a build for some other kernel.
fn is_build_product(file: &Path) -> bool {
    let name = files::name(file);
    files::has_extension(file, &["o", "ko", "mod", "rmeta"])
        || name.ends_with(".mod.c")
        || name == "Module.symvers"
        || name == "modules.order"
}
