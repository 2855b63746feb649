// SPDX-License-Identifier: GPL-2.0
//! What `dist` makes besides the kernel: libmpk, and this program.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::deb::{self, Package};
use super::identity::VERSION;
use crate::host::toolchain::assignment;
use crate::project::Project;
use crate::{files, process};

const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
const SONAME: &str = "libmpk.so.1";

pub fn mpk_packages(project: &Project, out: &Path) -> Result<Vec<PathBuf>> {
    let source = project.root.join("rust/mpk");
    let scratch = tempfile::tempdir()?;
    let [runtime, development] = ["runtime", "development"].map(|it| scratch.path().join(it));
    for target in ["all", "install"] {
        let mut make = Command::new("make");
        make.current_dir(&source)
            .args([target, "PREFIX=/usr", &format!("LIBDIR=/{LIBRARIES}")])
            .arg(assignment("BUILD", &project.target().join("mpk/cargo")))
            .arg(assignment("DESTDIR", &development));
        process::succeed(make, "building libmpk")?;
    }
    let library = runtime.join(LIBRARIES).join(SONAME);
    files::create_dir(&runtime.join(LIBRARIES))?;
    files::rename(&development.join(LIBRARIES).join(SONAME), &library)?;
    files::write(
        &runtime.join("DEBIAN/triggers"),
        "activate-noawait ldconfig\n",
    )?;
    let shlibs = format!("libmpk 1 libmpk1 (>= {VERSION})\n");
    files::write(&runtime.join("DEBIAN/shlibs"), shlibs)?;

    let package = |name, section, description, depends| Package {
        name,
        version: VERSION,
        section,
        description,
        depends,
        licences: ["LICENSE-MIT", "LICENSE-APACHE"]
            .map(|it| source.join(it))
            .into(),
    };
    let description = "Any number of protection domains on x86 protection keys";
    let libraries = deb::libraries_of(&[library])?;
    let depends = vec![format!("libmpk1 (= {VERSION})"), "libc6-dev".into()];
    Ok(vec![
        package("libmpk1", "libs", description, libraries).build(&runtime, out)?,
        package(
            "libmpk-dev",
            "libdevel",
            "Headers and static library of libmpk",
            depends,
        )
        .build(&development, out)?,
    ])
}

pub fn tool_package(project: &Project, out: &Path) -> Result<PathBuf> {
    let root = tempfile::tempdir()?;
    let program = root.path().join("usr/bin/ironheap");
    install_tool(project, &program)?;
    let package = Package {
        name: "ironheap",
        version: VERSION,
        section: "devel",
        description: "Builds, boots, tests and measures Ironheap kernels",
        depends: deb::libraries_of(&[program])?,
        licences: vec![project.root.join("LICENSE")],
    };
    package.build(root.path(), out)
}

pub fn bundle(project: &Project, out: &Path) -> Result<PathBuf> {
    let scratch = tempfile::tempdir()?;
    let name = format!("ironheap-bench-{VERSION}");
    let folder = scratch.path().join(&name);
    install_tool(project, &folder.join("ironheap"))?;
    for (from, to) in [("docs/hardware.md", "README.md"), ("LICENSE", "LICENSE")] {
        files::copy(&project.root.join(from), &folder.join(to))?;
    }
    let tarball = out.join(format!("{name}.tar.gz"));
    let partial = tarball.with_extension("partial");
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "--force-local", "-czf"])
        .arg(&partial);
    tar.arg(&name).current_dir(scratch.path());
    process::succeed(tar, "packing the bundle")?;
    files::rename(&partial, &tarball)?;
    Ok(tarball)
}

/// A release build, since that carries the project's files.
fn install_tool(project: &Project, path: &Path) -> Result<()> {
    let mut cargo = project.cargo();
    cargo.args([
        "build",
        "--release",
        "--locked",
        "--package=xtask",
        "--target-dir",
    ]);
    cargo.arg(project.target());
    process::succeed(cargo, "building ironheap")?;
    let program = files::read(&project.target().join("release/ironheap"))?;
    files::write_with_mode(path, &program, 0o755)
}
