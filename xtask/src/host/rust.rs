// SPDX-License-Identifier: GPL-2.0
//! The Rust compiler and the bindgen that Kbuild uses.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{which, which_all, Cure, Distro, Missing, Probe, Version};
use crate::process::env_path;
use crate::project::Project;
use crate::{files, process};

/// From Linux 6.12's `scripts/min-tool-version.sh`.
const MINIMUM_RUSTC: Version = Version(1, 78, 0);
const BINDGEN_TO_INSTALL: &str = "0.73.2";

/// From this bindgen on, a `const fn` takes `&mut self` whatever the target, which needs that rustc.
const CONST_MUT: (Version, Version) = (Version(0, 73, 0), Version(1, 83, 0));
const BINDGEN_FOR_OLD_RUSTC: &str = "0.72.1";

/// A compiler with the sources of its own `core`, which Kbuild compiles.
pub struct Rust {
    pub rustc: PathBuf,
    pub version: Version,
    pub library: PathBuf,
}

impl Rust {
    /// `$RUSTC` if set, else the first usable compiler on the path.
    pub fn find() -> Probe<Self> {
        let chosen = env_path("RUSTC");
        let mut candidates = which_all(chosen.as_deref().unwrap_or(Path::new("rustc")));
        if chosen.is_some() {
            candidates.truncate(1);
        }
        let mut problems = Vec::new();
        for candidate in candidates {
            match Self::examine(&candidate) {
                Ok(rust) => return Ok(rust),
                Err(problem) if problems.contains(&problem) => {}
                Err(problem) => problems.push(problem),
            }
        }
        let problem = if problems.is_empty() {
            "rustc was not found".to_owned()
        } else {
            problems.join("; ")
        };
        Err(if env_path("RUST_LIB_SRC").is_some() {
            Missing::advise(
                problem,
                "unset RUST_LIB_SRC, or point it at this compiler's library sources",
            )
        } else if chosen.is_some() {
            Missing::advise(problem, "unset RUSTC, or install that compiler's rust-src")
        } else {
            Missing::new(problem, rust_cure())
        })
    }

    fn examine(candidate: &Path) -> Result<Self, String> {
        let sysroot = process::stdout(Command::new(candidate).args(["--print", "sysroot"]))
            .map(PathBuf::from)
            .map_err(|error| format!("{error:#}"))?;
        // Outside the checkout, rustup's proxy would pick another toolchain.
        let rustc = Some(sysroot.join("bin/rustc"))
            .filter(|path| path.exists())
            .unwrap_or(candidate.into());
        let version = Version::of(&rustc).map_err(|error| format!("{error:#}"))?;
        let compiler = format!("rustc {version} ({})", rustc.display());
        if version < MINIMUM_RUSTC {
            return Err(format!("{compiler} is older than {MINIMUM_RUSTC}"));
        }
        let library = env_path("RUST_LIB_SRC")
            .unwrap_or_else(|| sysroot.join("lib/rustlib/src/rust/library"));
        if !library.join("core/src/lib.rs").exists() {
            return Err(format!(
                "{compiler} has no library sources in {}",
                library.display()
            ));
        }
        match library_version(&library) {
            Some(other) if other != version => Err(format!(
                "{compiler} does not match the library sources in {}, which are {other}",
                library.display()
            )),
            _ => Ok(Self {
                rustc,
                version,
                library: std::path::absolute(&library).unwrap_or(library),
            }),
        }
    }

    /// A tool of the same release, such as `rustdoc`.
    pub fn sibling(&self, name: &str) -> PathBuf {
        self.rustc.with_file_name(name)
    }

    pub fn find_sibling(&self, name: &str) -> Probe<PathBuf> {
        let path = self.sibling(name);
        if path.exists() {
            return Ok(path);
        }
        let cure = if self.rustc.starts_with("/usr") {
            rust_packages()
        } else {
            Cure::Advice("run `rustup component add clippy rustfmt`".into())
        };
        Err(Missing::new(
            format!("{} is not installed", path.display()),
            cure,
        ))
    }
}

/// Sources say their version only in a full checkout, or in Debian's folder name.
fn library_version(library: &Path) -> Option<Version> {
    let top = library.canonicalize().ok()?.parent()?.to_owned();
    match fs::read_to_string(top.join("src/version")) {
        Ok(text) => Version::find_in(&text),
        Err(_) => Version::find_in(files::name(&top).strip_prefix("rustc-")?),
    }
}

fn rust_cure() -> Cure {
    // Ubuntu's own compiler is too old in its long-term releases.
    if matches!(Distro::detect(), Distro::Ubuntu | Distro::Other) && which("rustup").is_some() {
        return Cure::Command(
            ["rustup", "component", "add", "rust-src"]
                .map(OsString::from)
                .into(),
        );
    }
    rust_packages()
}

fn rust_packages() -> Cure {
    let apt = match Distro::detect() {
        Distro::Debian12 => "rustc-web rust-web-src rust-web-clippy rustfmt-web",
        _ => "rustc rust-src rust-clippy rustfmt",
    };
    Cure::packages(apt, "rust rust-src clippy rustfmt")
}

pub struct Bindgen {
    pub path: PathBuf,
    pub version: Version,
}

impl Bindgen {
    /// `$BINDGEN` if set, else the cache's or the path's, if it suits both compilers.
    pub fn find(project: &Project, clang: Option<Version>, rustc: Option<Version>) -> Probe<Self> {
        // Older releases misread what newer libclangs tell them.
        let minimum = match clang {
            Some(clang) if clang < Version(19, 1, 0) => Version(0, 65, 1),
            Some(clang) if clang < Version(22, 0, 0) => Version(0, 69, 5),
            _ => Version(0, 72, 1),
        };
        let is_old = rustc.is_some_and(|rustc| rustc < CONST_MUT.1);
        let tools = project.cache.tools();
        let chosen = env_path("BINDGEN");
        let candidates = match &chosen {
            Some(chosen) => which_all(chosen),
            None => [vec![tools.join("bin/bindgen")], which_all("bindgen")].concat(),
        };
        let mut problem = "bindgen is not installed".to_owned();
        for path in candidates {
            match Version::of(&path) {
                Ok(version) if is_old && version >= CONST_MUT.0 => {
                    problem = format!(
                        "bindgen {version} is too new: it needs rustc {}",
                        CONST_MUT.1
                    )
                }
                Ok(version) if version >= minimum => return Ok(Self { path, version }),
                Ok(version) => {
                    problem = format!("bindgen {version} is too old: this clang needs {minimum}")
                }
                Err(_) => {}
            }
        }
        if chosen.is_some() {
            return Err(Missing::advise(
                problem,
                "unset BINDGEN, or point it at another",
            ));
        }
        let install = [
            "cargo",
            "install",
            "--locked",
            "bindgen-cli",
            "--version",
            match is_old {
                true => BINDGEN_FOR_OLD_RUSTC,
                false => BINDGEN_TO_INSTALL,
            },
            "--root",
        ];
        let words = install
            .into_iter()
            .map(OsString::from)
            .chain([tools.into()]);
        Err(Missing::new(problem, Cure::Command(words.collect())))
    }
}
