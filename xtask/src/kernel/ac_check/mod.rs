// SPDX-License-Identifier: GPL-2.0
//! Fails a build that has an unknown way to set the AC flag, which opens ksmap's gate.
//!
//! This finds mistakes in code as it was compiled. It does not see instructions
//! that begin inside others, nor code that is generated or copied at run time.

mod alternatives;
mod binary;
mod decode;
mod shapes;
mod sites;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{ensure, Context, Result};

use crate::files;
use crate::project::Project;
use alternatives::Alternatives;
use binary::Binary;
use decode::{Found, Setter};
pub use sites::FILE as SITES_FILE;
use sites::{Origin, Sites};

/// One of these is in the name of each function that may hold the gate.
const GATE_NAMES: [&str; 2] = ["ironheap", "ilist_"];

/// Whether a kernel with this configuration depends on the check.
pub fn is_needed(config: &str) -> bool {
    config.lines().any(|line| line == "CONFIG_IRONHEAP_KSMAP=y")
}

/// Checks the `vmlinux` in `tree` and the modules that were built with it.
pub fn check_kernel(project: &Project, tree: &Path, modules: &[PathBuf]) -> Result<()> {
    let sites = Sites::read(&project.root)?;
    let mut faults = faults_in_file(&tree.join("vmlinux"), Origin::Vmlinux, &sites)?;
    for module in modules {
        let name = files::stem(module).replace('-', "_");
        faults.extend(faults_in_file(module, Origin::InTreeModule(&name), &sites)?);
    }
    refuse(&faults)
}

pub fn check_out_of_tree(modules: &[PathBuf]) -> Result<()> {
    let faults = (modules.iter())
        .map(|module| faults_in_file(module, Origin::OutOfTreeModule, &Sites::default()));
    refuse(&faults.collect::<Result<Vec<_>>>()?.concat())
}

fn refuse(faults: &[String]) -> Result<()> {
    ensure!(
        faults.is_empty(),
        "code outside ksmap's gate can set the AC flag, and so reach protected memory:\n  {}",
        faults.join("\n  ")
    );
    Ok(())
}

fn faults_in_file(file: &Path, origin: Origin, sites: &Sites) -> Result<Vec<String>> {
    let faults = faults_in(&files::read(file)?, origin, sites).with_context(|| {
        format!(
            "cannot check {} for instructions that set AC; if it is damaged, delete it and build again",
            file.display()
        )
    })?;
    let with_file = |fault| format!("{}: {fault}", file.display());
    Ok(faults.iter().map(with_file).collect())
}

fn faults_in(elf: &[u8], origin: Origin, sites: &Sites) -> Result<Vec<String>> {
    let binary = Binary::parse(elf)?;
    let judge = Judge {
        alternatives: Alternatives::of(&binary)?,
        binary: &binary,
        origin,
        sites,
    };
    let found = (binary.code.iter()).flat_map(|section| {
        let starts = (binary.label_addresses()).chain(judge.alternatives.boundaries());
        decode::setters_in(section, starts)
    });
    Ok(found.filter_map(|found| judge.fault(&found)).collect())
}

/// Decides which of one file's instructions are allowed.
struct Judge<'a> {
    binary: &'a Binary<'a>,
    alternatives: Alternatives,
    origin: Origin<'a>,
    sites: &'a Sites,
}

impl Judge<'_> {
    fn fault(&self, found: &Found) -> Option<String> {
        let address = found.instruction.ip();
        if shapes::restores_own_flags(found, self.binary)
            || (shapes::is_user_access(found) && self.alternatives.is_for_smap_only(address))
        {
            return None;
        }
        // A replacement runs in the function that it is patched into.
        let patched = self.alternatives.site_patched_with(address);
        let runs_at = patched.unwrap_or(address);
        let mut names = self.binary.names_at(runs_at);
        if names.any(|name| self.sites.allow(self.origin, name, found.setter)) {
            return None;
        }
        let cure = match found.setter {
            Setter::Stac if patched.is_none() && self.may_hold_gate(address) => {
                let flaw = self.flaw_in_gate(found)?;
                format!(
                    "{flaw}; make the gated write one short, straight block that ends in `clac`"
                )
            }
            Setter::Stac => "reach user memory with copy_from_user() or user_access_begin(), and \
                protected memory through Ironheap's functions, which alone hold the gate"
                .into(),
            _ if self.origin == Origin::OutOfTreeModule => {
                "remove it; local_irq_save() and local_irq_restore() need none".into()
            }
            _ => format!("remove it, or list it in {SITES_FILE} with the reason why it is safe"),
        };
        Some(format!(
            "{}: `{}`{}: {cure}",
            self.binary.describe(runs_at),
            decode::name(&found.instruction),
            patched.map_or("", |_| " in an alternative"),
        ))
    }

    fn may_hold_gate(&self, address: u64) -> bool {
        self.origin == Origin::Vmlinux
            && (self.binary.names_at(address))
                .any(|name| GATE_NAMES.iter().any(|part| name.contains(part)))
    }

    fn flaw_in_gate(&self, stac: &Found) -> Option<String> {
        let clac = match shapes::closing_clac(stac) {
            Ok(clac) => clac,
            Err(flaw) => return Some(flaw),
        };
        let opening = stac.instruction.ip()..clac.next_ip();
        if self.alternatives.patch(&opening) {
            return Some("an alternative rewrites the gated write".into());
        }
        (!self.may_hold_gate(clac.ip())).then(|| "the opening outlasts the function".into())
    }
}
