// SPDX-License-Identifier: GPL-2.0
//! `cargo xtask clean`.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use walkdir::WalkDir;

use crate::kernel::tree::PROFILE_NAME;
use crate::project::Project;
use crate::{files, flags};

pub fn main(project: &Project, flags: &flags::Clean) -> Result<ExitCode> {
    let cache = &project.cache;
    println!("{}", cache.root.display());
    // Sources come first, so that the files that trees share with them count there.
    let mut entries = Vec::new();
    for folder in [
        cache.sources(),
        cache.trees(),
        cache.images(),
        cache.projects(),
    ] {
        let ours = files::list(&folder)?
            .into_iter()
            .filter(|entry| is_keyed(entry));
        entries.extend(ours.map(|entry| (entry, true)));
    }
    entries.extend([
        (cache.logs(), true),
        (cache.ccache(), flags.all),
        (cache.tools(), flags.all),
    ]);

    let mut counted = HashSet::new();
    let (mut held, mut freed) = (0, 0);
    for (entry, remove) in entries.into_iter().filter(|(entry, _)| entry.exists()) {
        let bytes = disk_usage(&entry, &mut counted);
        let profile = [PROFILE_NAME, "profile"]
            .iter()
            .find_map(|label| fs::read_to_string(entry.join(label)).ok());
        held += bytes;
        let fate = if flags.dry_run {
            ""
        } else if !remove {
            "kept; --all removes it"
        } else if cache.remove_unless_in_use(&entry)? {
            freed += bytes;
            "removed"
        } else {
            "in use"
        };
        let name = entry.strip_prefix(&cache.root)?.display();
        let row = format!(
            "{:>7} MiB  {name:<40}  {:<16}  {fate}",
            bytes >> 20,
            profile.unwrap_or_default()
        );
        println!("{}", row.trim_end());
    }
    println!("{} MiB held, {} MiB freed", held >> 20, freed >> 20);
    Ok(ExitCode::SUCCESS)
}

/// Whether xtask named `entry`. `IRONHEAP_CACHE` may be a folder that holds other things.
fn is_keyed(entry: &Path) -> bool {
    files::name(entry)
        .get(..16)
        .is_some_and(|key| key.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Leaves out the inodes in `counted`, and adds its own to them.
fn disk_usage(folder: &Path, counted: &mut HashSet<u64>) -> u64 {
    let inodes = WalkDir::new(folder)
        .into_iter()
        .filter_map(|entry| entry.ok()?.metadata().ok());
    inodes
        .filter(|inode| counted.insert(inode.ino()))
        .map(|inode| inode.blocks() * 512)
        .sum()
}
