// SPDX-License-Identifier: GPL-2.0
//! `vmlinux` or a module, and what llvm-symbolizer says of the frames in it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{ensure, Context, Result};
use object::{Object, ObjectSymbol};
use serde::Deserialize;
use tempfile::TempDir;

use super::frame::Frame;
use crate::{files, process};

#[derive(Deserialize)]
pub struct Place {
    #[serde(rename = "FunctionName")]
    pub function: String,
    #[serde(rename = "FileName")]
    pub file: PathBuf,
    #[serde(rename = "Line")]
    pub line: u32,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(rename = "Symbol", default)]
    places: Vec<Place>,
}

pub struct Binary {
    file: PathBuf,
    symbolizer: String,
    /// By address.
    symbols: Vec<(u64, String)>,
    _scratch: Option<TempDir>,
}

impl Binary {
    pub fn linked(file: &Path, llvm_suffix: &str) -> Result<Self> {
        let bytes = files::read(file)?;
        let elf = object::File::parse(&*bytes)
            .with_context(|| format!("cannot read {}", file.display()))?;
        let defined = elf.symbols().filter(|it| it.section_index().is_some());
        let mut symbols: Vec<_> = defined
            .filter_map(|symbol| Some((symbol.address(), symbol.name().ok()?.to_owned())))
            .collect();
        symbols.sort();
        Ok(Self {
            file: file.to_owned(),
            symbolizer: format!("llvm-symbolizer{llvm_suffix}"),
            symbols,
            _scratch: None,
        })
    }

    /// Each section of a module begins at zero, so it is linked to give its code addresses.
    pub fn module(file: &Path, llvm_suffix: &str) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let linked = scratch.path().join("module");
        let mut linker = Command::new(format!("ld.lld{llvm_suffix}"));
        linker
            .args(["--unresolved-symbols=ignore-all", "--noinhibit-exec"])
            .args(["--entry=0", "-o"])
            .args([&linked, file]);
        output_of(linker)?;
        Ok(Self {
            _scratch: Some(scratch),
            ..Self::linked(&linked, llvm_suffix)?
        })
    }

    /// For each frame that is known, what was inlined there, innermost first, and then itself.
    pub fn places_of<'a>(
        &self,
        frames: &BTreeSet<Frame<'a>>,
    ) -> Result<Vec<(Frame<'a>, Vec<Place>)>> {
        let wanted: BTreeSet<_> = frames.iter().map(|frame| frame.function).collect();
        let mut symbols = Vec::from_iter(&self.symbols);
        symbols.retain(|(_, name)| wanted.contains(&**name));
        let (frames, addresses): (Vec<_>, Vec<_>) = frames
            .iter()
            .filter_map(|frame| Some((*frame, format!("{:#x}", self.address_of(frame, &symbols)?))))
            .unzip();
        // Without addresses it would read its standard input.
        if frames.is_empty() {
            return Ok(Vec::new());
        }
        let mut symbolizer = Command::new(&self.symbolizer);
        symbolizer
            .args(["--output-style=JSON", "--no-demangle", "--obj"])
            .arg(&self.file)
            .args(addresses)
            .env_remove("DEBUGINFOD_URLS");
        let answers: Vec<Answer> = serde_json::from_slice(&output_of(symbolizer)?)
            .with_context(|| format!("cannot understand {}", self.symbolizer))?;
        let known = answers.into_iter().map(|mut answer| {
            answer.places.retain(|place| place.file != Path::new(""));
            answer.places
        });
        Ok(frames.into_iter().zip(known).collect())
    }

    /// Static functions can share a name. No line is better than another function's.
    fn address_of(&self, frame: &Frame, symbols: &[&(u64, String)]) -> Option<u64> {
        let named = symbols.iter().filter(|it| it.1 == frame.function);
        let mut starts: Vec<_> = named.map(|(start, _)| *start).collect();
        if starts.len() > 1 {
            starts.retain(|&start| self.distance_to_next(start) == Some(frame.size));
        }
        match starts[..] {
            [start] => start.checked_add(frame.offset),
            _ => None,
        }
    }

    fn distance_to_next(&self, start: u64) -> Option<u64> {
        let next = self.symbols.partition_point(|it| it.0 <= start);
        Some(self.symbols.get(next)?.0 - start)
    }
}

fn output_of(mut command: Command) -> Result<Vec<u8>> {
    let name = command.get_program().display().to_string();
    let output = (command.output()).with_context(|| format!("cannot run {name}"))?;
    ensure!(
        output.status.success(),
        "{name} failed: {}",
        process::tail(&String::from_utf8_lossy(&output.stderr), 3)
    );
    Ok(output.stdout)
}
