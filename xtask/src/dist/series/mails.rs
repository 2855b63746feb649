// SPDX-License-Identifier: GPL-2.0
//! The files that `git format-patch` writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{ensure, Result};
use regex_lite::Regex;

use crate::files;
use crate::kernel::patches;

/// Far more than a commit of ours.
const MAX_BYTES: u64 = 16 << 20;

pub struct Mail {
    pub name: String,
    pub content: Vec<u8>,
    /// The files of the tree that it changes.
    pub targets: BTreeSet<PathBuf>,
}

/// The series in `folder`, in order.
pub fn in_folder(folder: &Path) -> Result<Vec<Mail>> {
    let (shown, cure) = (
        folder.display(),
        "write the series with `git format-patch -o DIR BASE`",
    );
    ensure!(folder.is_dir(), "{shown} is not a folder; {cure}");
    let mails = read(&files::list_with_extension(folder, "patch")?)?;
    ensure!(!mails.is_empty(), "{shown} has no patches; {cure}");
    Ok(mails)
}

/// Leaves a cover letter out, and fails if the subjects' numbers show a gap or a stray file.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Mail>> {
    let numbered = Regex::new(r"^Subject: \[[^\]]*?(\d+)/(\d+)\]")?;
    let (mut mails, mut numbers) = (Vec::new(), Vec::new());
    for path in paths {
        let content = with_unix_line_ends(files::read_limited(path, MAX_BYTES)?);
        let text = String::from_utf8_lossy(&content);
        let subject = text.lines().find(|line| line.starts_with("Subject:"));
        let number = subject.and_then(|subject| {
            let found = numbered.captures(subject)?;
            Some((
                found[1].parse::<usize>().ok()?,
                found[2].parse::<usize>().ok()?,
            ))
        });
        if !matches!(number, Some((0, _))) {
            let (name, targets) = (files::name(path), patches::targets_of(path, &content)?);
            mails.push(Mail {
                name,
                content,
                targets,
            });
            numbers.push(number);
        }
    }
    let count = mails.len();
    for (place, (mail, number)) in (1..).zip(mails.iter().zip(numbers)) {
        let (number, of) = number.unwrap_or((place, count));
        ensure!(
            (number, of) == (place, count),
            "{} says that it is patch {number} of {of}, but is {place} of {count} in its folder; \
             a file is missing or left over, so write the series again, to an empty folder",
            mail.name
        );
    }
    Ok(mails)
}

/// Goes by the first line, as a patch may add a line that ends in CR on purpose.
fn with_unix_line_ends(content: Vec<u8>) -> Vec<u8> {
    let lines = || content.split_inclusive(|&byte| byte == b'\n');
    if !lines().next().is_some_and(|line| line.ends_with(b"\r\n")) {
        return content;
    }
    let pieces = lines().flat_map(|line| match line.strip_suffix(b"\r\n") {
        Some(start) => [start, b"\n"],
        None => [line, b""],
    });
    pieces.flatten().copied().collect()
}
