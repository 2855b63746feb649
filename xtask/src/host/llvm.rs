// SPDX-License-Identifier: GPL-2.0
//! Clang, the LLVM binary tools and libclang.

use std::path::{Path, PathBuf};

use super::{search_path, which, Cure, Distro, Missing, Probe, Version};
use crate::files;
use crate::process::env_path;

/// From Linux 6.12's `scripts/min-tool-version.sh`.
const MINIMUM: Version = Version(13, 0, 1);
const TOOLS: [&str; 7] = [
    "ld.lld",
    "llvm-ar",
    "llvm-nm",
    "llvm-objcopy",
    "llvm-objdump",
    "llvm-readelf",
    "llvm-strip",
];

pub struct Llvm {
    pub clang: PathBuf,
    /// What follows each tool's name: `-22`, or nothing.
    pub suffix: String,
    pub version: Version,
}

impl Llvm {
    /// The value of `LLVM=` that chooses these tools.
    pub fn for_kbuild(&self) -> &str {
        match self.suffix.as_str() {
            "" => "1",
            suffix => suffix,
        }
    }

    /// The newest complete set of tools.
    pub fn find() -> Probe<Self> {
        let mut sets: Vec<_> = suffixes()
            .into_iter()
            .filter_map(|suffix| {
                let clang = which(&format!("clang{suffix}"))?;
                Some(Self {
                    version: Version::of(&clang).ok()?,
                    clang,
                    suffix,
                })
            })
            .collect();
        sets.sort_by_key(|set| (set.absent_tool().is_none(), set.version));
        let problem = match sets.pop() {
            None => "clang is not installed".to_owned(),
            Some(set) if set.version < MINIMUM => {
                format!("clang {} is older than {MINIMUM}", set.version)
            }
            Some(set) => match set.absent_tool() {
                None => return Ok(set),
                Some(tool) => format!("{tool} is not installed"),
            },
        };
        let apt = match Distro::detect() {
            Distro::Debian12 => "clang-22 lld-22 llvm-22 libclang-22-dev",
            _ => "clang lld llvm libclang-dev",
        };
        Err(Missing::new(
            problem,
            Cure::packages(apt, "clang lld llvm clang-devel"),
        ))
    }

    fn absent_tool(&self) -> Option<String> {
        TOOLS
            .iter()
            .map(|tool| format!("{tool}{}", self.suffix))
            .find(|tool| which(tool).is_none())
    }

    /// The value of `LIBCLANG_PATH` for bindgen: the user's, or this clang's own.
    pub fn libclang(&self) -> Probe<PathBuf> {
        if let Some(chosen) = env_path("LIBCLANG_PATH") {
            if chosen.is_file() || has_libclang(&chosen) {
                return Ok(std::path::absolute(&chosen).unwrap_or(chosen));
            }
            return Err(Missing::advise(
                format!(
                    "LIBCLANG_PATH is {}, which holds no libclang.so",
                    chosen.display()
                ),
                "unset it, or point it at the folder that does",
            ));
        }
        let clang = self
            .clang
            .canonicalize()
            .unwrap_or_else(|_| self.clang.clone());
        let prefix = clang.ancestors().nth(2).unwrap_or(Path::new("/usr"));
        ["lib", "lib64"]
            .iter()
            .map(|lib| prefix.join(lib))
            .find(|folder| has_libclang(folder))
            .ok_or_else(|| {
                Missing::new(
                    format!("libclang {} is not installed", self.version.0),
                    Cure::packages(&format!("libclang-{}-dev", self.version.0), "clang-devel"),
                )
            })
    }
}

/// The `-N` of every `clang-N` on the path, and the empty suffix.
fn suffixes() -> Vec<String> {
    let programs = search_path()
        .into_iter()
        .flat_map(|folder| files::list(&folder).unwrap_or_default());
    let mut suffixes: Vec<_> = programs
        .filter_map(|path| {
            Some(format!(
                "-{}",
                files::name(&path)
                    .strip_prefix("clang-")?
                    .parse::<u32>()
                    .ok()?
            ))
        })
        .chain([String::new()])
        .collect();
    suffixes.sort();
    suffixes.dedup();
    suffixes
}

fn has_libclang(folder: &Path) -> bool {
    files::list(folder).unwrap_or_default().iter().any(|path| {
        let name = files::name(path);
        (name.starts_with("libclang.") || name.starts_with("libclang-"))
            && name.contains(".so")
            && !name.starts_with("libclang-cpp")
            && path.is_file()
    })
}
