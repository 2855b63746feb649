// SPDX-License-Identifier: GPL-2.0
//! The files that we add to a tree or change in it, synced by content.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files::{self, Digest};

/// In a tree: the paths that earlier overlays may have written.
const RECORD: &str = ".xtask/supplied";

#[derive(Clone, PartialEq)]
pub struct File {
    pub content: Vec<u8>,
    pub executable: bool,
}

impl File {
    /// `None` if there is none.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Ok(metadata) = fs::metadata(path) else {
            return Ok(None);
        };
        Ok(Some(Self {
            content: files::read(path)?,
            executable: metadata.permissions().mode() & 0o100 != 0,
        }))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let mode = if self.executable { 0o755 } else { 0o644 };
        files::write_with_mode(path, &self.content, mode)
    }
}

/// By path in the tree; `None` for a file that must not be there.
#[derive(Default)]
pub struct Overlay(BTreeMap<PathBuf, Option<File>>);

impl Overlay {
    /// Makes `target` what `source` is now: that content, or absent.
    pub fn add(&mut self, target: PathBuf, source: &Path) -> Result<()> {
        self.0.insert(target, File::read(source)?);
        Ok(())
    }

    /// Makes the options of the Kconfig file `target` impossible to choose. They stay defined, so
    /// that a line which asks for one is not taken for a misspelling.
    pub fn disable_options(&mut self, target: &Path) {
        if let Some(Some(file)) = self.0.get_mut(target) {
            file.content = [b"if n\n", &*file.content, b"\nendif\n"].concat();
        }
    }

    pub fn supplies(&self, target: &Path) -> bool {
        self.0.contains_key(target)
    }

    /// A hash of the files whose path is `wanted`.
    pub fn hash(&self, wanted: impl Fn(&Path) -> bool) -> String {
        let mut digest = Digest::default();
        for (path, file) in self.0.iter().filter(|(path, _)| wanted(path)) {
            digest.add_path(path).add([file
                .as_ref()
                .map_or(0, |file| 1 + u8::from(file.executable))]);
            digest.add(file.as_ref().map_or(&[][..], |file| &file.content));
        }
        digest.finish()
    }

    /// Writes only the files that differ, so that make rebuilds no more than it
    /// must. What an earlier overlay supplied and this one does not goes back to
    /// how `pristine` has it.
    pub fn sync(&self, tree: &Path, pristine: Option<&Path>) -> Result<()> {
        let record = tree.join(RECORD);
        let earlier = fs::read_to_string(&record).unwrap_or_default();
        let paths: BTreeSet<&Path> = earlier
            .lines()
            .map(Path::new)
            .chain(self.0.keys().map(AsRef::as_ref))
            .collect();
        // Recorded first, in case this is interrupted.
        files::write(&record, lines(paths.iter().copied()))?;
        for path in paths {
            let wanted = match (self.0.get(path), pristine) {
                (Some(ours), _) => ours.clone(),
                (None, Some(pristine)) => File::read(&pristine.join(path))?,
                (None, None) => None,
            };
            put(&tree.join(path), wanted)?;
        }
        files::write(&record, lines(self.0.keys().map(AsRef::as_ref)))
    }
}

fn lines<'a>(paths: impl Iterator<Item = &'a Path>) -> String {
    paths.map(|path| format!("{}\n", path.display())).collect()
}

fn put(path: &Path, wanted: Option<File>) -> Result<()> {
    let Some(wanted) = wanted else {
        // Make would go on linking an object whose source is gone.
        if path.exists() && files::has_extension(path, &["c", "rs", "S"]) {
            files::remove(&path.with_extension("o"))?;
        }
        return files::remove(path);
    };
    if File::read(path)?.as_ref() == Some(&wanted) {
        return Ok(());
    }
    wanted.write(path)
}
