// SPDX-License-Identifier: GPL-2.0
//! What DKMS needs of the kernel packages' maintainer scripts, and Linux's `builddeb` leaves out.

use std::path::Path;

use anyhow::{Context, Result};

use crate::files;

pub fn amend_image(root: &Path, release: &str) -> Result<()> {
    // The package's `modules.dep` replaces one that lists what DKMS has installed already.
    begin_with(root, "postinst", &format!("depmod {release}"))?;
    // DKMS's hook would forget, for good, each module that it has for no other kernel.
    begin_with(root, "prerm", r#"[ "$1" = remove ] || exit 0"#)
}

pub fn add_to_headers(root: &Path, release: &str) -> Result<()> {
    let add = |name, script: &str| write(root, name, &script.replace("@RELEASE@", release));
    add("postinst", include_str!("headers-postinst.sh"))?;
    add("prerm", include_str!("headers-prerm.sh"))
}

fn begin_with(root: &Path, name: &str, line: &str) -> Result<()> {
    let script = files::read_text(&root.join("DEBIAN").join(name))?;
    let (head, rest) = (script.split_once("\nset -e\n"))
        .with_context(|| format!("Linux's builddeb wrote a {name} without `set -e`"))?;
    write(root, name, &format!("{head}\nset -e\n\n{line}\n{rest}"))
}

fn write(root: &Path, name: &str, script: &str) -> Result<()> {
    files::write_with_mode(&root.join("DEBIAN").join(name), script.as_bytes(), 0o755)
}
