// SPDX-License-Identifier: GPL-2.0
//! `cargo xtask doc`.

use std::process::ExitCode;

use anyhow::Result;

use crate::profile::Profile;
use crate::project::Project;
use crate::{kernel, process};

pub fn main(project: &Project) -> Result<ExitCode> {
    let mut cargo = project.cargo();
    cargo.args([
        "doc",
        "--workspace",
        "--exclude=xtask",
        "--lib",
        "--no-deps",
    ]);
    cargo.env("RUSTDOCFLAGS", "-D warnings");
    process::succeed(cargo, "cargo doc")?;
    println!("{}", project.target().join("doc/mpk/index.html").display());

    // The typed APIs are part of the `kernel` crate, which needs a configured tree.
    let profile = Profile::resolve(project, "distro")?;
    let tree = kernel::make_in_tree(project, &profile, "rustdoc")?;
    let page = "Documentation/output/rust/rustdoc/kernel/ironheap/index.html";
    println!("{}", tree.join(page).display());
    Ok(ExitCode::SUCCESS)
}
