// SPDX-License-Identifier: GPL-2.0
//! Out-of-tree modules, built in a copy of their folder.

use std::path::{Path, PathBuf};

use anyhow::{ensure, Context, Result};

use super::overlay::Overlay;
use super::{ac_check, Kernel};
use crate::files::{self, Digest};
use crate::host::toolchain::assignment;
use crate::project::Project;

impl Kernel {
    /// The folder of the tree that has a copy of each out-of-tree module.
    pub const MODULE_COPIES: &str = ".xtask/modules";

    /// Builds the out-of-tree module in `source` without writing there, and
    /// returns its `.ko` files. Call it soon after [`super::build`].
    pub fn build_module(&self, project: &Project, source: &Path) -> Result<Vec<PathBuf>> {
        let source = Self::module_folder(source)?;
        let mut results = self.module_results(&sources_in(&source)?);
        if !results.exists() {
            results = self.build_module_in_tree(project, &source)?;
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

    /// Brings [`Self::module_copy`] up to date, and returns the folder of its `.ko` files.
    pub fn build_module_in_tree(&self, project: &Project, source: &Path) -> Result<PathBuf> {
        let tree = self.lock_tree(project)?;
        let name = project.relative(source).display();
        eprintln!("Building the module in {name} for {}", self.profile.name);
        let (sources, copy) = (sources_in(source)?, self.module_copy(source));
        sources.sync(&copy, None)?;
        tree.make(
            &format!("building {name}"),
            [assignment("M", &copy), "modules".into()],
        )?;
        let results = self.module_results(&sources);
        if !results.exists() {
            let modules = tree.modules_in(&copy)?;
            if ac_check::is_needed(&self.config()?) {
                ac_check::check_out_of_tree(&modules)?;
            }
            collect(&modules, &results).with_context(|| format!("cannot build {name}"))?;
        }
        Ok(results)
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

    /// Where the module in `source` is compiled.
    pub fn module_copy(&self, source: &Path) -> PathBuf {
        self.tree
            .join(Self::MODULE_COPIES)
            .join(Digest::default().add_path(source).finish())
    }

    fn module_results(&self, sources: &Overlay) -> PathBuf {
        self.folder.join("extra").join(sources.hash(|_| true))
    }
}

fn sources_in(folder: &Path) -> Result<Overlay> {
    let mut sources = Overlay::default();
    for (place, folder) in crate::test_folders::of_module(folder)? {
        for file in files::walk(&folder)?
            .iter()
            .filter(|file| !is_build_product(file))
        {
            sources.add(place.join(file.strip_prefix(&folder)?), file)?;
        }
    }
    Ok(sources)
}

/// Copies `modules` to `results`, all or none.
fn collect(modules: &[PathBuf], results: &Path) -> Result<()> {
    ensure!(
        !modules.is_empty(),
        "it names no module; add a line such as `obj-m := name.o`"
    );
    let partial = results.with_extension("partial");
    files::remove(&partial)?;
    for module in modules {
        files::copy(module, &partial.join(files::name(module)))?;
    }
    files::rename(&partial, results)
}

/// Whether `file` is left from a build for some other kernel.
fn is_build_product(file: &Path) -> bool {
    let name = files::name(file);
    files::has_extension(file, &["o", "ko", "mod", "rerand", "rmeta"])
        || name.ends_with(".mod.c")
        || name == "Module.symvers"
        || name == "modules.order"
}
