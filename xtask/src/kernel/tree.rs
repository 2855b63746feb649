// SPDX-License-Identifier: GPL-2.0
//! A build tree, held by one xtask at a time.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{ensure, Result};
use regex_lite::Regex;

use super::recipe::Recipe;
use super::source::Source;
use crate::cache::Lock;
use crate::host::toolchain::{assignment, Toolchain};
use crate::progress::Progress;
use crate::project::Project;
use crate::{files, process};

/// The stamp of the inputs that the tree was last fully built from.
const BUILT: &str = ".xtask/built";
/// The hash of the Kconfig files that `.config` was made and verified with.
const CONFIGURED: &str = ".xtask/configured";
/// The name of the profile that the tree was made for.
pub const PROFILE_NAME: &str = ".xtask/profile";
/// The user's own configuration, as Kconfig makes it here without our changes.
pub const UNCHANGED: &str = ".xtask/config.unchanged";
const LOG: &str = ".xtask/make.log";

/// Files and lines for backtraces. Kconfig offers nothing this small. Objects do not name their
/// tree, so ccache can still share them.
pub const LINE_TABLES: [&str; 4] = [
    "KCFLAGS=-gline-tables-only -fdebug-compilation-dir=.",
    "KAFLAGS=-g -fdebug-compilation-dir=.",
    "KRUSTFLAGS=-Cdebuginfo=line-tables-only",
    "CCACHE_NOHASHDIR=1",
];

/// Kconfig drops that ABI under llvm-objcopy. GNU's converts the vDSO's objects, but LLD cannot
/// read what it makes of the note that IBT adds to them.
const X32: [&str; 2] = [
    "OBJCOPY=objcopy",
    "cmd_x32=$(OBJCOPY) -O elf32-x86-64 -R .note.gnu.property $< $@",
];

/// What to show for a line of make's that is no step.
type Show<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct BuildTree<'a> {
    pub path: PathBuf,
    pub toolchain: &'a Toolchain,
    lock: Lock,
}

impl<'a> BuildTree<'a> {
    pub fn lock(project: &Project, toolchain: &'a Toolchain, path: &Path) -> Result<Self> {
        let is_safe = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
        ensure!(
            path.to_string_lossy().chars().all(is_safe),
            "Kbuild cannot work in {}; set IRONHEAP_CACHE to a path without spaces or punctuation",
            project.cache.root.display()
        );
        Ok(Self {
            path: path.to_owned(),
            toolchain,
            lock: project.cache.lock(path)?,
        })
    }

    pub fn create_if_absent(&self, source: &Source, profile: &str) -> Result<()> {
        // The name is written last: without it, the tree is a partial copy.
        if self.path.join(PROFILE_NAME).exists() {
            return Ok(());
        }
        files::remove(&self.path)?;
        source.link_into(&self.path)?;
        files::write(&self.path.join(PROFILE_NAME), profile)
    }

    pub fn is_built_from(&self, stamp: &str) -> bool {
        files::holds(&self.path.join(BUILT), stamp)
    }

    pub fn mark_changing(&self) -> Result<()> {
        files::remove(&self.path.join(BUILT))
    }

    pub fn mark_built_from(&self, stamp: &str) -> Result<()> {
        files::write(&self.path.join(BUILT), stamp)
    }

    pub fn configure(&self, recipe: &Recipe, kconfig_hash: &str) -> Result<()> {
        let (config, marker) = (self.path.join(".config"), self.path.join(CONFIGURED));
        if files::holds(&marker, kconfig_hash) {
            return Ok(());
        }
        files::remove(&marker)?;
        let requests = &recipe.requests;
        if let Some(own) = &recipe.own {
            files::write(&config, own)?;
            self.run_make("configuring", ["-s", "olddefconfig"], Chatter::Hidden)?;
            files::copy(&config, &self.path.join(UNCHANGED))?;
            files::write(&config, recipe.text())?;
        } else {
            self.run_make("configuring", ["-s", "tinyconfig"], Chatter::Hidden)?;
            files::write(&config, requests.merge_onto(&files::read_text(&config)?))?;
        }
        self.run_make("configuring", ["-s", "olddefconfig"], Chatter::Hidden)?;
        let resolved = files::read_text(&config)?;
        if requests.fragment().contains("CONFIG_RUST=y\n")
            && !resolved.contains("CONFIG_RUST_IS_AVAILABLE=y")
        {
            // Fails with Kbuild's own account of what is wrong with the tools.
            self.make("checking the Rust tools", ["rustavailable"])?;
        }
        requests.verify(&resolved, &self.path)?;
        files::write(&marker, kconfig_hash)
    }

    /// Runs make, showing its steps as progress and all else, such as warnings, in full.
    pub fn make(
        &self,
        activity: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<()> {
        self.run_make(activity, arguments, Chatter::Shown)
    }

    /// Runs a make that is expected to fail, showing nothing.
    pub fn try_make(
        &self,
        activity: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<process::Finished> {
        let mut make = self.make_command(arguments);
        make.stdin(self.lock.as_stdin()?);
        process::watch(make, &mut Progress::new(activity), |_, _| {})
    }

    /// A make for out-of-tree modules. What [`LINE_TABLES`] asks for is a part of the compilers'
    /// names there, since `KCFLAGS` and its kin are the module's and the user's to set.
    pub fn make_for_modules(&self) -> Command {
        let mut make = self.plain_make();
        if self.needs_line_tables() {
            let Toolchain { llvm, rust, .. } = self.toolchain;
            let mut rustc = assignment("RUSTC", &rust.rustc);
            rustc.push(" -Cdebuginfo=line-tables-only");
            make.arg(rustc).arg("CCACHE_NOHASHDIR=1").arg(format!(
                "CC=ccache clang{} -gline-tables-only -fdebug-compilation-dir=.",
                llvm.suffix
            ));
        }
        make
    }

    /// As [`Self::make`], for a command that is or that runs make.
    pub fn run(&self, activity: &str, command: Command, show: Show) -> Result<()> {
        self.follow(activity, command, Chatter::Shown, show)
    }

    /// All that the last make printed.
    pub fn last_output(&self) -> String {
        String::from_utf8_lossy(&files::read(&self.path.join(LOG)).unwrap_or_default()).into()
    }

    /// The `.ko` files that make has built for `folder`.
    pub fn modules_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let order = files::read_text(&folder.join("modules.order"))?;
        let objects = order.lines().filter(|line| !line.trim().is_empty());
        Ok(objects
            .map(|object| self.path.join(object).with_extension("ko"))
            .collect())
    }

    fn config(&self) -> String {
        files::read_text(&self.path.join(".config")).unwrap_or_default()
    }

    /// Asking for them would cut down what a configuration with debug information gets.
    fn needs_line_tables(&self) -> bool {
        !self.config().contains("\nCONFIG_DEBUG_INFO=y")
    }

    fn plain_make(&self) -> Command {
        let mut make = self.toolchain.make(&self.path);
        if self.config().contains("CONFIG_X86_X32_ABI=y") {
            make.args(X32);
        }
        make
    }

    fn make_command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut make = self.plain_make();
        if self.needs_line_tables() {
            make.args(LINE_TABLES);
        }
        make.args(arguments);
        make
    }

    fn run_make(
        &self,
        activity: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
        chatter: Chatter,
    ) -> Result<()> {
        self.follow(activity, self.make_command(arguments), chatter, &|line| {
            Some(line.to_owned())
        })
    }

    fn follow(
        &self,
        activity: &str,
        mut make: Command,
        chatter: Chatter,
        show: Show,
    ) -> Result<()> {
        make.stdin(self.lock.as_stdin()?);
        let step = Regex::new(r"^  [A-Z][A-Z0-9_]+( |$)|^Kernel: .* is ready|^mkdir -p ")?;
        let mut steps = 0;
        let finished = process::watch(make, &mut Progress::new(activity), |progress, line| {
            if step.is_match(line) {
                steps += 1;
                let target = Path::new(line.split_whitespace().last().unwrap_or_default());
                // That of an out-of-tree module would fill the line.
                let target = match target.is_absolute() {
                    true => files::name(target),
                    false => target.display().to_string(),
                };
                progress.set_detail(format!("(step {steps}: {target})"));
            } else if chatter == Chatter::Shown {
                show(line).inspect(|line| progress.println(line));
            }
        })?;
        if !finished.status.success() && chatter == Chatter::Hidden {
            eprint!("{}", finished.output);
        }
        let log = self.path.join(LOG);
        files::write(&log, finished.output)?;
        ensure!(
            finished.status.success(),
            "{activity} failed; fix the first error above (the whole log is {})",
            log.display()
        );
        Ok(())
    }
}

/// What becomes of make's output other than its steps, when it succeeds.
#[derive(Clone, Copy, PartialEq)]
enum Chatter {
    Shown,
    Hidden,
}
