// SPDX-License-Identifier: GPL-2.0
//! All that a kernel build needs from the host, and how Kbuild is told of it.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::llvm::Llvm;
use super::rust::{Bindgen, Rust};
use super::{search_path, Cure, Distro, Missing, Probe, Program, Survey};
use crate::process::env_path;
use crate::project::Project;

const PROGRAMS: [Program; 10] = [
    Program::packaged_as_itself("make"),
    Program::packaged_as_itself("flex"),
    Program::packaged_as_itself("bison"),
    Program::packaged_as_itself("bc"),
    Program::packaged_as_itself("perl"),
    Program::packaged_as_itself("patch"),
    Program::packaged_as_itself("zstd"),
    Program::packaged_as_itself("ccache"),
    Program {
        name: "xz",
        apt: "xz-utils",
        dnf: "xz",
    },
    Program {
        name: "depmod",
        apt: "kmod",
        dnf: "kmod",
    },
];

/// Header, apt package and dnf package.
const HEADERS: [(&str, &str, &str); 2] = [
    ("gelf.h", "libelf-dev", "elfutils-libelf-devel"),
    ("openssl/evp.h", "libssl-dev", "openssl-devel"),
];

/// Kbuild obeys many variables, and the cache's keys know nothing of them. So
/// it sees only these, which say where things are rather than what to build.
const INHERITED: [&str; 7] = [
    "CPATH",
    "LIBRARY_PATH",
    "HOME",
    "TMPDIR",
    "LANG",
    "LC_ALL",
    "CCACHE_MAXSIZE",
];

pub struct Toolchain {
    pub llvm: Llvm,
    pub libclang: PathBuf,
    pub rust: Rust,
    pub bindgen: Bindgen,
    /// A Linux tree or tarball, not yet examined.
    pub source: PathBuf,
    ccache_dir: PathBuf,
}

impl Toolchain {
    pub fn survey(project: &Project, survey: &mut Survey) -> Option<Self> {
        let llvm = survey.record("clang", Llvm::find(), |llvm| {
            format!("{} {}", llvm.version, llvm.clang.display())
        });
        let libclang = llvm
            .as_ref()
            .and_then(|llvm| survey.path("libclang", llvm.libclang()));
        let rust = survey.record("rustc", Rust::find(), |rust| {
            format!("{} {}", rust.version, rust.rustc.display())
        });
        if let Some(rust) = &rust {
            survey.path("rust-src", Ok(rust.library.clone()));
            survey.path("rustdoc", rust.find_sibling("rustdoc"));
        }
        let clang = llvm.as_ref().map(|llvm| llvm.version);
        let bindgen = Bindgen::find(project, clang, rust.as_ref().map(|rust| rust.version));
        let bindgen = survey.record("bindgen", bindgen, |found| {
            format!("{} {}", found.version, found.path.display())
        });
        survey.programs(&PROGRAMS);
        for (header, apt, dnf) in HEADERS {
            survey.path(header, find_header(header, apt, dnf));
        }
        let source = survey.path("Linux", find_source(project));
        Some(Self {
            llvm: llvm?,
            libclang: libclang?,
            rust: rust?,
            bindgen: bindgen?,
            source: source?,
            ccache_dir: project.cache.ccache(),
        })
    }

    /// Changes when what the tools produce may.
    pub fn identity(&self) -> String {
        format!(
            "clang {}, rustc {}, bindgen {}",
            self.llvm.version, self.rust.version, self.bindgen.version
        )
    }

    /// `program`, to be run in `tree` with the environment of a build.
    pub fn command(&self, program: &str, tree: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(tree)
            .env_clear()
            .env("PATH", env::join_paths(search_path()).unwrap_or_default())
            .env("CCACHE_DIR", &self.ccache_dir)
            .env("CCACHE_MAXSIZE", "10G")
            .env("LIBCLANG_PATH", &self.libclang)
            .env("RUST_LIB_SRC", &self.rust.library)
            // Fixed, so that equal inputs give equal objects.
            .env("KBUILD_BUILD_TIMESTAMP", "1970-01-01")
            .env("KBUILD_BUILD_USER", "ironheap")
            .env("KBUILD_BUILD_HOST", "ironheap")
            .env("KBUILD_BUILD_VERSION", "1")
            .envs(
                INHERITED
                    .iter()
                    .filter_map(|name| Some((name, env::var_os(name)?))),
            );
        command
    }

    pub fn make(&self, tree: &Path) -> Command {
        let suffix = &self.llvm.suffix;
        let mut make = self.command("make", tree);
        make.arg(format!(
            "-j{}",
            std::thread::available_parallelism().map_or(1, usize::from)
        ))
        .arg(format!("LLVM={}", self.llvm.for_kbuild()))
        .arg(format!("CC=ccache clang{suffix}"))
        .arg(assignment("RUSTC", &self.rust.rustc))
        .arg(assignment("HOSTRUSTC", &self.rust.rustc))
        .arg(assignment("RUSTDOC", &self.rust.sibling("rustdoc")))
        .arg(assignment("RUSTFMT", &self.rust.sibling("rustfmt")))
        .arg(assignment("BINDGEN", &self.bindgen.path));
        make
    }
}

/// `NAME=path`, for make's command line.
pub fn assignment(name: &str, path: &Path) -> OsString {
    let mut text = OsString::from(format!("{name}="));
    text.push(path);
    text
}

fn find_header(header: &str, apt: &str, dnf: &str) -> Probe<PathBuf> {
    let chosen = env_path("CPATH")
        .into_iter()
        .flat_map(|list| env::split_paths(&list).collect::<Vec<_>>());
    chosen
        .chain(["/usr/include", "/usr/local/include"].map(PathBuf::from))
        .map(|folder| folder.join(header))
        .find(|path| path.exists())
        .ok_or_else(|| {
            Missing::new(
                format!("{header} is not installed"),
                Cure::packages(apt, dnf),
            )
        })
}

fn find_source(project: &Project) -> Probe<PathBuf> {
    const ADVICE: &str = "get linux-6.12.*.tar.xz from https://kernel.org and name it with \
                          --kernel-src or IRONHEAP_KERNEL_SRC";
    if let Some(chosen) = &project.kernel_src {
        return chosen.canonicalize().map_err(|error| {
            Missing::advise(
                format!("cannot open the Linux source {}: {error}", chosen.display()),
                ADVICE,
            )
        });
    }
    let packaged = PathBuf::from("/usr/src/linux-source-6.12.tar.xz");
    if packaged.exists() {
        return Ok(packaged);
    }
    let cure = match Distro::detect() {
        Distro::Debian12 | Distro::Debian => Cure::Packages(vec!["linux-source-6.12".into()]),
        _ => Cure::Advice(ADVICE.into()),
    };
    Err(Missing::new("there is no Linux 6.12 source", cure))
}
