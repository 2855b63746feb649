// SPDX-License-Identifier: GPL-2.0
//! File operations whose errors name the file.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure, Context, Result};
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

/// Larger than any configuration; a file above it was named by mistake.
pub const MAX_TEXT_BYTES: u64 = 4 << 20;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Reads at most `limit` bytes, so that a huge or endless file is refused at once.
pub fn read_limited(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_from(fs::File::open(path), path, limit)
}

fn read_from(source: io::Result<impl Read>, path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    source
        .and_then(|source| source.take(limit + 1).read_to_end(&mut content))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        content.len() as u64 <= limit,
        "{} is over the limit of {} MiB; is it the right file?",
        path.display(),
        limit >> 20
    );
    Ok(content)
}

/// Reads a file that a person typed, dropping a byte-order mark; any line end will do.
pub fn read_text(path: &Path) -> Result<String> {
    text_of(read_limited(path, MAX_TEXT_BYTES)?, path)
}

/// As [`read_text`], but the file may be compressed. The limit is on what it unpacks to.
pub fn read_packed_text(path: &Path) -> Result<String> {
    let unpacked = fs::File::open(path).map(deko::read::AnyDecoder::new);
    text_of(read_from(unpacked, path, MAX_TEXT_BYTES)?, path)
}

fn text_of(content: Vec<u8>, path: &Path) -> Result<String> {
    let text = String::from_utf8(content).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        anyhow!(
            "{}:{line}: this is not UTF-8; save it as that",
            path.display()
        )
    })?;
    Ok(with_plain_line_ends(&text))
}

/// `text` with Unix's line ends, and without a byte-order mark.
pub fn with_plain_line_ends(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_toml(&read_text(path)?, path)
}

pub fn parse_toml<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = &text[..error.span().map_or(0, |span| span.start)];
        let line = before.split('\n').count();
        anyhow!(
            "{}:{line}: {}",
            path.display(),
            error.to_string().trim_end()
        )
    })
}

/// The number of the line that has `needle`, preferring one that is no comment.
pub fn line_of(text: &str, needle: &str) -> usize {
    let having = (1..)
        .zip(text.lines())
        .filter(|(_, line)| line.contains(needle));
    let first = having.min_by_key(|(_, line)| line.trim_start().starts_with('#'));
    first.map_or(1, |(number, _)| number)
}

/// Whether `path` exists and has exactly this content.
pub fn holds(path: &Path, content: impl AsRef<[u8]>) -> bool {
    fs::read(path).is_ok_and(|found| found == content.as_ref())
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path, content.as_ref(), 0o644)
}

pub fn write_with_mode(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    replace(path, content, mode, |_| Ok(()))
}

/// For what cannot be made again: it survives a crash of the host.
pub fn write_durably(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, content.as_ref(), 0o644, fs::File::sync_all)
}

/// Replaces `path` by renaming: never half-written, and never through a hard link.
fn replace(
    path: &Path,
    content: &[u8],
    mode: u32,
    settle: fn(&fs::File) -> io::Result<()>,
) -> Result<()> {
    let replace = || -> Result<()> {
        let folder = path.parent().context("it has no parent folder")?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file()
            .set_permissions(fs::Permissions::from_mode(mode))?;
        settle(file.as_file())?;
        file.persist(path)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    write(to, read(from)?)
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to)
        .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

/// Removes a file or a folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// What lies directly in `folder`, sorted; nothing if there is no such folder.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut paths = fs::read_dir(folder)
        .and_then(|entries| {
            entries
                .map(|entry| Ok(entry?.path()))
                .collect::<Result<Vec<_>, _>>()
        })
        .with_context(|| format!("cannot list {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

pub fn list_with_extension(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths = list(folder)?;
    paths.retain(|path| has_extension(path, &[extension]));
    Ok(paths)
}

/// The files below `folder`, sorted, but for hidden ones and editors' backups.
pub fn walk(folder: &Path) -> Result<Vec<PathBuf>> {
    walk_where(folder, |name| {
        !name.starts_with('.') && !name.ends_with('~')
    })
}

/// The files below `folder`, sorted, leaving out each file and folder whose name is not `wanted`.
pub fn walk_where(folder: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut paths = Vec::new();
    let entries = WalkDir::new(folder)
        .follow_links(true)
        .min_depth(1)
        .sort_by_file_name();
    for entry in (entries.into_iter()).filter_entry(|it| wanted(&it.file_name().to_string_lossy()))
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() => paths.push(entry.into_path()),
            Ok(_) => {}
            // Emacs marks an open file with a dangling link.
            Err(error) if error.path().is_some_and(|path| name(path).starts_with('.')) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(paths)
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
}

/// `text` in a form that is one harmless file name.
pub fn safe_name(text: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "_+-".contains(c);
    if text.len() <= 80 && text.chars().all(is_safe) {
        return text.to_owned();
    }
    let kept: String = text.chars().filter(|&c| is_safe(c)).take(60).collect();
    format!("{kept}_{}", Digest::default().add(text).finish())
}

/// The last component of `path`.
pub fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The last component of `path` without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// A short name for a sequence of byte strings.
#[derive(Default)]
pub struct Digest(blake3::Hasher);

impl Digest {
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        let part = part.as_ref();
        self.0.update(&part.len().to_le_bytes()).update(part);
        self
    }

    pub fn add_path(&mut self, path: &Path) -> &mut Self {
        self.add(path.as_os_str().as_encoded_bytes())
    }

    pub fn finish(&self) -> String {
        self.0.finalize().to_hex()[..16].to_owned()
    }
}
