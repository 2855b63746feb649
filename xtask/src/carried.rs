// SPDX-License-Identifier: GPL-2.0
//! The project's files, as an installed program carries them.

use std::path::PathBuf;

use anyhow::Result;

use crate::cache::{Cache, Lock};
use crate::files::{self, Digest};

/// Its path, whether it is a program, and its content.
type File = (&'static str, bool, &'static [u8]);

include!(concat!(env!("OUT_DIR"), "/carried.rs"));

/// A copy of them in the cache, which stays while this lives.
pub struct Carried {
    pub root: PathBuf,
    pub commit: Option<&'static str>,
    _in_use: Lock,
}

impl Carried {
    /// `None` in a debug build, which carries nothing.
    pub fn unpack(cache: &Cache) -> Result<Option<Self>> {
        let Some(key) = key() else { return Ok(None) };
        let root = cache.projects().join(key);
        let in_use = cache.share(&root)?;
        let partial = root.with_extension("partial");
        let _unpacking = cache.lock(&partial)?;
        if !root.exists() {
            files::remove(&partial)?;
            for &(name, is_program, content) in FILES {
                let mode = if is_program { 0o755 } else { 0o644 };
                files::write_with_mode(&partial.join(name), content, mode)?;
            }
            files::rename(&partial, &root)?;
        }
        Ok(Some(Self {
            root,
            commit: Some(COMMIT).filter(|commit| !commit.is_empty()),
            _in_use: in_use,
        }))
    }
}

fn key() -> Option<String> {
    FILES.first()?;
    let mut digest = Digest::default();
    for (name, _, content) in FILES {
        digest.add(name).add(content);
    }
    Some(digest.finish())
}
