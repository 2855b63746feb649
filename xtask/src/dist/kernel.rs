// SPDX-License-Identifier: GPL-2.0
//! Debian packages of a kernel. Linux's own `builddeb` lays them out, and we add what Rust needs.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{ensure, Result};

use super::deb::{self, Package};
use super::dkms;
use super::identity::VERSION;
use crate::kernel::tree::BuildTree;
use crate::kernel::{self, Kernel};
use crate::profile::Profile;
use crate::project::Project;
use crate::{files, host};

pub fn packages(project: &Project, profile: &Profile, out: &Path) -> Result<Vec<PathBuf>> {
    let kernel = kernel::build(project, profile)?;
    let release = &kernel.release;
    ensure!(
        (release.chars()).all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c)),
        "`{release}` cannot be part of a package's name; keep CONFIG_LOCALVERSION to a-z, 0-9 and +-."
    );
    let tree = kernel.lock_tree(project)?;
    let config = kernel.config()?;
    let linux = release.split(['-', '+']).next().unwrap_or(release);
    let version = format!("{linux}+ironheap{VERSION}");
    let pack = |name: &str, root: &Path, description: &str, depends| {
        let licences = ["COPYING", "LICENSES/preferred/GPL-2.0"].map(|it| tree.path.join(it));
        let package = Package {
            name,
            version: &version,
            section: "kernel",
            description,
            depends,
            licences: licences.into(),
        };
        let made = package.build(root, out);
        files::remove(root)?;
        made
    };

    let name = format!("linux-image-{release}");
    let root = lay_out(&tree, &name)?;
    let description = format!("Linux {release}, with Ironheap's profile {}", profile.name);
    let mut depends = vec!["kmod".into()];
    // Installed together with it, the image could otherwise be set up first, and get no initramfs.
    if config.contains("\nCONFIG_BLK_DEV_INITRD=y") {
        depends.push("initramfs-tools | linux-initramfs-tool".into());
    }
    let has_modules = config.contains("\nCONFIG_MODULES=y");
    if has_modules {
        dkms::amend_image(&root, release)?;
    }
    let mut made = vec![pack(&name, &root, &description, depends)?];
    if has_modules {
        let name = format!("linux-headers-{release}");
        let root = lay_out(&tree, &name)?;
        let headers = root.join("usr/src").join(&name);
        complete_headers(&kernel, &headers)?;
        dkms::add_to_headers(&root, release)?;
        let description = format!("What C and Rust modules need to build for Linux {release}");
        made.push(pack(&name, &root, &description, tools(&kernel, &headers)?)?);
    }
    Ok(made)
}

/// Returns the folder with the files of that package.
fn lay_out(tree: &BuildTree, package: &str) -> Result<PathBuf> {
    let root = tree.path.join("debian").join(package);
    files::remove(&root)?;
    // If the two compilers differ, as by ccache, it builds the host programs again.
    let command = format!("KBUILD_RUN_COMMAND=+HOSTCC=\"$$CC\" scripts/package/builddeb {package}");
    let arguments = ["run-command", "CROSS_COMPILE=", &command];
    tree.make(&format!("laying out {package}"), arguments)?;
    Ok(root)
}

fn complete_headers(kernel: &Kernel, headers: &Path) -> Result<()> {
    let mut crates = files::list(&kernel.tree.join("rust"))?;
    crates.retain(|file| files::has_extension(file, &["rmeta", "so"]));
    for file in crates.into_iter().chain([kernel.tree.join(".config")]) {
        files::copy(&file, &headers.join(file.strip_prefix(&kernel.tree)?))?;
    }
    let toolchain = &kernel.toolchain;
    let makefile = include_str!("headers.mk")
        .replace("@LLVM@", toolchain.llvm.for_kbuild())
        .replace("@RUSTC@", &toolchain.rust.rustc.to_string_lossy());
    files::write(&headers.join("GNUmakefile"), makefile)
}

/// The packages that a module's build needs.
fn tools(kernel: &Kernel, headers: &Path) -> Result<Vec<String>> {
    let is_program = |file: &PathBuf| {
        file.metadata()
            .is_ok_and(|it| it.permissions().mode() & 0o100 != 0)
            && files::read(file).is_ok_and(|content| content.starts_with(b"\x7fELF"))
    };
    let mut programs = files::walk(headers)?;
    programs.retain(is_program);
    let mut depends = deb::libraries_of(&programs)?;
    depends.push("make".into());

    let (llvm, rustc) = (&kernel.toolchain.llvm, &kernel.toolchain.rust.rustc);
    let names = ["clang", "ld.lld", "llvm-ar"].map(|tool| format!("{tool}{}", llvm.suffix));
    for tool in (names.iter().filter_map(|name| host::which(name))).chain([rustc.clone()]) {
        match deb::owner_of(&tool) {
            // No other version reads the crates' metadata.
            Some((name, version)) if tool == *rustc => {
                let upstream = version.rsplit_once('-').map_or(&*version, |it| it.0);
                depends.push(format!("{name} (>= {upstream}), {name} (<< {upstream}.0)"));
            }
            Some((name, _)) => depends.push(name),
            None => eprintln!(
                "warning: no package has {}, so whoever builds modules must install it by hand",
                tool.display()
            ),
        }
    }
    Ok(depends)
}
