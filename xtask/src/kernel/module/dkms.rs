// SPDX-License-Identifier: GPL-2.0
//! Building a package by its `dkms.conf`. `dkms.sh` does what dkms would, and this sets its stage.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{anyhow, bail, ensure, Context, Result};

use super::diagnosis::Diagnosis;
use super::messages::Messages;
use super::package::Package;
use crate::kernel::overlay::Overlay;
use crate::kernel::tree::BuildTree;
use crate::process::quote;
use crate::{files, host};

/// In the dkms tree: the scripts, their settings and their answers.
const STAGE: &str = ".xtask";

pub struct Job<'a> {
    pub tree: &'a BuildTree<'a>,
    pub release: &'a str,
    /// Stands in for `/var/lib/dkms`.
    pub dkms_tree: &'a Path,
    pub package: &'a Package,
}

impl Job<'_> {
    /// Returns the `.ko` files, by the names that they are to be installed under.
    pub fn run(
        &self,
        sources: &Overlay,
        messages: &Messages,
        diagnosis: &Diagnosis,
    ) -> Result<BTreeMap<String, PathBuf>> {
        let stage = self.dkms_tree.join(STAGE);
        // Patches and scripts change the copy, so each build starts afresh.
        files::remove(self.dkms_tree)?;
        self.copy(sources, &stage.join("source"))?;
        files::write(&stage.join("settings"), self.settings()?)?;
        files::write(&stage.join("dkms.sh"), include_bytes!("dkms.sh"))?;
        files::write_with_mode(&stage.join("bin/make"), include_bytes!("make.sh"), 0o755)?;

        let path = [vec![stage.join("bin")], host::search_path()].concat();
        let mut bash = self.tree.toolchain.command("bash", &stage);
        bash.arg("dkms.sh").env("PATH", env::join_paths(path)?);
        let ended = self.tree.run("make", bash, &|line| messages.show(line));
        if let Ok(refusal) = files::read_text(&stage.join("refusal")) {
            bail!("{}", refusal.trim_end());
        }
        let explain = |error| diagnosis.of_failure(error, &self.tree.last_output());
        ended.map_err(explain)?;

        let mut built = BTreeMap::new();
        let answer = files::read_text(&stage.join("modules"))?;
        let mut lines = answer.lines();
        let copy = Path::new(lines.next().unwrap_or_default());
        for (name, file) in lines.filter_map(|line| line.split_once('\t')) {
            // A command such as `make; mv` succeeds even if make does not.
            if !copy.join(file).is_file() {
                let why = diagnosis.of_missing_module(copy, Path::new(file));
                return Err(explain(anyhow!(why)));
            }
            let earlier = built.insert(format!("{name}.ko"), copy.join(file));
            ensure!(
                earlier.is_none_or(|earlier| earlier == copy.join(file)),
                "its dkms.conf calls two modules {name}"
            );
        }
        Ok(built)
    }

    fn copy(&self, sources: &Overlay, copy: &Path) -> Result<()> {
        sources.sync(copy, None)?;
        let conf = copy.join(&self.package.build_file);
        files::write(&conf, self.package.dkms_conf()?)?;
        // Or make would take a generated file, such as `configure`, for older than its source.
        let now = SystemTime::now();
        for file in files::walk_where(copy, |_| true)? {
            File::open(file)?.set_modified(now)?;
        }
        Ok(())
    }

    /// For both scripts.
    fn settings(&self) -> Result<Vec<u8>> {
        let make = self.tree.make_for_modules();
        let (jobs, tools): (Vec<_>, Vec<_>) =
            (make.get_args()).partition(|word| word.as_encoded_bytes().starts_with(b"-j"));
        let real_make = host::which("make").context("make is not installed")?;
        Ok([
            array("kernelver", [self.release]),
            array("kernel_source_dir", [&self.tree.path]),
            array("dkms_tree", [self.dkms_tree]),
            array("xtask_conf", [&self.package.build_file]),
            array("xtask_jobs", jobs),
            array("xtask_make", [real_make]),
            array("xtask_tools", tools),
            array("xtask_variables", &self.package.variables),
        ]
        .concat())
    }
}

/// An assignment for bash, in which an array of one word also serves as that word.
fn array(name: &str, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Vec<u8> {
    let words: Vec<_> = words.into_iter().map(quote).collect();
    [name.as_bytes(), b"=(", &words.join(&b' '), b")\n"].concat()
}
