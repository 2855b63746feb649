// SPDX-License-Identifier: GPL-2.0
//! Files and lines for the backtraces in a kernel's report.
//!
//! It goes by the names and offsets that the kernel prints, so KASLR does not matter.

mod binary;
mod frame;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files;
use crate::kernel::{layout, module, Kernel};
use crate::project::Project;
use binary::{Binary, Place};
use frame::Frame;

/// `report` with the source of each frame, or else with the reason why that cannot be had.
/// `modules` are the `.ko` files that were built out of the tree.
pub fn with_sources(
    project: &Project,
    kernel: &Kernel,
    modules: &[PathBuf],
    report: &str,
) -> String {
    Sources::of(project, kernel, modules)
        .and_then(|sources| sources.annotate(report))
        .unwrap_or_else(|error| format!("{report}\n(No files and lines: {error:#})"))
}

struct Sources {
    llvm_suffix: String,
    vmlinux: PathBuf,
    modules: Vec<PathBuf>,
    tree: PathBuf,
    /// Our files, by their places in the tree.
    originals: BTreeMap<PathBuf, PathBuf>,
}

impl Sources {
    fn of(project: &Project, kernel: &Kernel, out_of_tree: &[PathBuf]) -> Result<Self> {
        let mut modules = out_of_tree.to_vec();
        let installed = kernel.folder.join("lib/modules").join(&kernel.release);
        if installed.join("kernel").is_dir() {
            modules.extend(files::walk(&installed.join("kernel"))?);
        }
        let originals = layout::placements(project)?.into_iter();
        Ok(Self {
            llvm_suffix: kernel.toolchain.llvm.suffix.clone(),
            vmlinux: kernel.folder.join("vmlinux"),
            modules,
            tree: kernel.tree.clone(),
            originals: originals
                .map(|(target, file)| (target, project.relative(&file).to_owned()))
                .collect(),
        })
    }

    fn annotate(&self, report: &str) -> Result<String> {
        let mut by_module = BTreeMap::<_, Vec<_>>::new();
        for frame in report.lines().filter_map(Frame::in_line) {
            by_module.entry(frame.module).or_default().push(frame);
        }
        let mut places = BTreeMap::new();
        for (module, frames) in by_module {
            if let Some(binary) = self.open(module)? {
                places.extend(binary.places_of(&frames)?);
            }
        }

        let mut lines = Vec::new();
        for line in report.lines() {
            let found = Frame::in_line(line).and_then(|frame| {
                let (own, inlined) = places.get(&frame)?.split_last()?;
                Some((frame, own, inlined))
            });
            let Some((frame, own, inlined)) = found else {
                lines.push(line.to_owned());
                continue;
            };
            // Above their caller, like any other frame.
            if let Some(margin) = frame.margin {
                lines.extend(inlined.iter().map(|place| {
                    format!(
                        "{margin}{} (inlined) {}",
                        place.function(),
                        self.show(place)
                    )
                }));
            }
            lines.push(format!("{line} {}", self.show(own)));
        }
        Ok(lines.join("\n"))
    }

    fn open(&self, module: Option<&str>) -> Result<Option<Binary>> {
        let Some(name) = module else {
            return Binary::linked(&self.vmlinux, &self.llvm_suffix).map(Some);
        };
        let is_named =
            |file: &&PathBuf| files::name(file).replace('-', "_") == format!("{name}.ko");
        let file = self.modules.iter().find(is_named);
        file.map(|file| Binary::module(file, &self.llvm_suffix))
            .transpose()
    }

    fn show(&self, place: &Place) -> String {
        let in_tree = place.file.strip_prefix(&self.tree).unwrap_or(&place.file);
        let in_tree = &layout::without_dots(in_tree);
        let in_module = module::place_in_source(in_tree);
        let file: &Path = match &in_module {
            Some(file) => file,
            None => self.originals.get(in_tree).map_or(in_tree, |file| file),
        };
        match place.line {
            // The compiler has merged code from several lines.
            0 => format!("in {}", file.display()),
            line => format!("at {}:{line}", file.display()),
        }
    }
}
