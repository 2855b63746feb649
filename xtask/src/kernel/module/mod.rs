// SPDX-License-Identifier: GPL-2.0
//! Out-of-tree modules, built in a copy of their folder.

mod conditions;
mod copies;
mod diagnosis;
mod dkms;
mod messages;
mod package;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure, Context, Result};

pub use copies::place_in_source;
pub use package::Package;

use super::overlay::Overlay;
use super::tree::BuildTree;
use super::{ac_check, Kernel};
use crate::files;
use crate::host::toolchain::assignment;
use crate::project::Project;
use diagnosis::Diagnosis;
use messages::Messages;

/// The `.ko` files of a build, by the names that they are to have.
type Built = BTreeMap<String, PathBuf>;

impl Kernel {
    /// Builds `package` without writing to its folder, and returns its `.ko` files.
    /// Call it soon after [`super::build`].
    pub fn build_package(&self, project: &Project, package: &Package) -> Result<Vec<PathBuf>> {
        let mut results = self.module_results(package, &package.sources()?);
        if !results.exists() {
            results = self.build_in_tree(project, package)?;
        }
        files::list_with_extension(&results, "ko")
    }

    /// As [`Self::build_package`], for a folder that needs nothing more.
    pub fn build_module(&self, project: &Project, source: &Path) -> Result<Vec<PathBuf>> {
        self.build_package(project, &Package::in_folder(project, source)?)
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
        self.build_in_tree(project, &Package::in_folder(project, source)?)
    }

    /// Checks that `source` is a module's folder, and returns its full path.
    pub fn module_folder(source: &Path) -> Result<PathBuf> {
        package::build_file_in(source)?;
        Ok(source.canonicalize()?)
    }

    /// Where the module in `source` is compiled, if it has no `dkms.conf`.
    pub fn module_copy(&self, source: &Path) -> PathBuf {
        copies::for_kbuild(&self.tree, source)
    }

    fn module_results(&self, package: &Package, sources: &Overlay) -> PathBuf {
        self.folder.join("extra").join(package.key(sources))
    }

    fn build_in_tree(&self, project: &Project, package: &Package) -> Result<PathBuf> {
        let tree = self.lock_tree(project)?;
        let folder = package.folder_in(&package.root);
        let (name, profile) = (project.relative(&folder).display(), &self.profile.name);
        eprintln!("Building the module in {name} for {profile}");
        let (sources, config) = (package.sources()?, self.config()?);
        let diagnosis = Diagnosis::new(&tree.path, &config);
        let messages = Messages::new(&tree.path, &package.root)?;
        let built = if package.is_for_dkms() {
            let job = dkms::Job {
                tree: &tree,
                release: &self.release,
                dkms_tree: &copies::dkms_tree(&tree.path, &package.root),
                package,
            };
            job.run(&sources, &messages, &diagnosis)
        } else {
            let copy = self.module_copy(&package.root);
            sources.sync(&copy, None)?;
            run_kbuild(&tree, package, &copy, &messages, &diagnosis)
        };
        let built = built.with_context(|| format!("cannot build {name} for {profile}"))?;
        let results = self.module_results(package, &sources);
        if !results.exists() {
            if ac_check::is_needed(&config) {
                ac_check::check_out_of_tree(&Vec::from_iter(built.values().cloned()))?;
            }
            collect(&built, &results)?;
        }
        Ok(results)
    }
}

fn run_kbuild(
    tree: &BuildTree,
    package: &Package,
    copy: &Path,
    messages: &Messages,
    diagnosis: &Diagnosis,
) -> Result<Built> {
    let folder = package.folder_in(copy);
    let mut make = tree.make_for_modules();
    make.args(&package.variables);
    make.args([assignment("M", &folder), "modules".into()]);
    (tree.run("make", make, &|line| messages.show(line)))
        .map_err(|error| diagnosis.of_failure(error, &tree.last_output()))?;
    let mut built = Built::new();
    for module in tree.modules_in(&folder)? {
        let name = files::name(&module);
        let earlier = built.insert(name.clone(), module);
        ensure!(earlier.is_none(), "two modules are called {name}");
    }
    match built.is_empty() {
        true => Err(anyhow!(diagnosis.of_no_module(&folder))),
        false => Ok(built),
    }
}

/// Copies the modules to `results`, all or none.
fn collect(built: &Built, results: &Path) -> Result<()> {
    let partial = results.with_extension("partial");
    files::remove(&partial)?;
    for (name, module) in built {
        files::copy(module, &partial.join(name))?;
    }
    files::rename(&partial, results)
}
