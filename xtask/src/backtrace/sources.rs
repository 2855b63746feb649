// SPDX-License-Identifier: GPL-2.0
//! Where in the source each frame is.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use super::binary::{Binary, Place};
use super::frame::Frame;
use super::names;
use super::owner::Owner;
use crate::files;
use crate::kernel::{layout, module, Kernel};
use crate::project::Project;

/// The files of a kernel that say so.
pub struct Sources {
    pub llvm_suffix: String,
    pub vmlinux: PathBuf,
    pub out_of_tree: Vec<PathBuf>,
    pub in_tree: Vec<PathBuf>,
    pub tree: PathBuf,
    /// Our files, by their places in the tree.
    pub originals: BTreeMap<PathBuf, PathBuf>,
}

impl Sources {
    pub fn of(project: &Project, kernel: &Kernel, out_of_tree: &[PathBuf]) -> Result<Self> {
        let installed = kernel.folder.join("lib/modules").join(&kernel.release);
        let originals = layout::placements(project)?.into_iter();
        Ok(Self {
            llvm_suffix: kernel.toolchain.llvm.suffix.clone(),
            vmlinux: kernel.folder.join("vmlinux"),
            out_of_tree: out_of_tree.to_vec(),
            in_tree: files::walk(&installed.join("kernel"))?,
            tree: kernel.tree.clone(),
            originals: originals
                .map(|(target, file)| (target, project.relative(&file).to_owned()))
                .collect(),
        })
    }

    fn open(&self, module: Option<&str>) -> Result<Option<Binary>> {
        let Some(name) = module else {
            return Binary::linked(&self.vmlinux, &self.llvm_suffix).map(Some);
        };
        let mut modules = self.out_of_tree.iter().chain(&self.in_tree);
        let file = modules.find(|file| module_name(file).as_deref() == Some(name));
        file.map(|file| Binary::module(file, &self.llvm_suffix))
            .transpose()
    }

    fn locate(&self, place: Place) -> Location {
        // By its name alone, as the cache may have been moved since the build.
        let tree = (place.file.ancestors()).find(|it| it.file_name() == self.tree.file_name());
        let in_tree = tree.and_then(|tree| place.file.strip_prefix(tree).ok());
        let in_tree = layout::without_dots(in_tree.unwrap_or(&place.file));
        let in_module = module::place_in_source(&in_tree);
        Location {
            function: names::shorten(&names::demangle(&place.function)),
            is_users: in_module.is_some(),
            file: in_module
                .unwrap_or_else(|| self.originals.get(&in_tree).unwrap_or(&in_tree).clone()),
            in_tree,
            line: place.line,
        }
    }
}

/// As the kernel prints it.
fn module_name(file: &Path) -> Option<String> {
    Some(files::name(file).strip_suffix(".ko")?.replace('-', "_"))
}

pub struct Location {
    pub function: String,
    /// Whether it is in the source of a module from outside the tree.
    pub is_users: bool,
    pub in_tree: PathBuf,
    /// As the user knows it.
    file: PathBuf,
    line: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            // The compiler has merged code from several lines.
            0 => write!(f, "in {}", self.file.display()),
            line => write!(f, "at {}:{line}", self.file.display()),
        }
    }
}

/// All that could be found out about the frames of some reports.
#[derive(Default)]
pub struct Atlas<'a> {
    locations: BTreeMap<Frame<'a>, Vec<Location>>,
    users_modules: Vec<String>,
    failure: Option<Error>,
}

impl<'a> Atlas<'a> {
    /// It never fails, as a report without lines is better than none.
    pub fn of(sources: Result<Sources>, texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut atlas = Self::default();
        let sources = match sources {
            Ok(sources) => sources,
            Err(error) => {
                atlas.failure = Some(error);
                return atlas;
            }
        };
        atlas.users_modules =
            Vec::from_iter(sources.out_of_tree.iter().filter_map(|it| module_name(it)));
        let mut by_module = BTreeMap::<_, BTreeSet<_>>::new();
        let lines = texts.into_iter().flat_map(str::lines);
        for frame in lines.filter_map(Frame::in_line) {
            by_module.entry(frame.module).or_default().insert(frame);
        }
        for (module, frames) in by_module {
            if let Err(error) = atlas.look_up(&sources, module, &frames) {
                atlas.failure.get_or_insert(error);
            }
        }
        atlas
    }

    fn look_up(
        &mut self,
        sources: &Sources,
        module: Option<&str>,
        frames: &BTreeSet<Frame<'a>>,
    ) -> Result<()> {
        if let Some(binary) = sources.open(module)? {
            for (frame, places) in binary.places_of(frames)? {
                let locations = places.into_iter().map(|place| sources.locate(place));
                self.locations.insert(frame, locations.collect());
            }
        }
        Ok(())
    }

    /// What was inlined there, innermost first, and then the function itself. Empty if not known.
    pub fn locations(&self, frame: &Frame<'a>) -> &[Location] {
        self.locations.get(frame).map_or(&[], Vec::as_slice)
    }

    pub fn owner(&self, frame: &Frame<'a>) -> Owner {
        let locations = self.locations(frame);
        let is_in_users_module = (self.users_modules.iter()).any(|it| Some(&**it) == frame.module);
        // Such a module also has generic code of the kernel's, compiled for its types.
        if locations.iter().any(|it| it.is_users) || locations.is_empty() && is_in_users_module {
            return Owner::User;
        }
        let file = locations.last().map(|it| &*it.in_tree);
        Owner::in_kernel(&names::demangle(frame.function), file)
    }

    /// A further line that says why some frames have no source, or nothing.
    pub fn apology(&self) -> String {
        let say = |error| format!("\n(Files and lines are missing: {error:#})");
        self.failure.as_ref().map(say).unwrap_or_default()
    }
}
