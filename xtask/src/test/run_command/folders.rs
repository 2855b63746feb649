// SPDX-License-Identifier: GPL-2.0
//! What a guest sees of the host's files, and what it can change.

use std::os::unix::fs::PermissionsExt;

use anyhow::{ensure, Result};

use super::runner::{expect, Runner};
use crate::files;

const SCRIPT: &str = "
    printf guest >>../changed; rm ../removed; cp ../changed added; cat added
    cd out
    seq 100000 >numbers; chmod 6777 numbers
    ln -s ../../changed link; printf again >>link
    mknod device c 1 3
    mkdir folder; echo inner >folder/old; mv folder/old folder/new
    exit 3";

/// From a folder that the guest's own `/dev/shm` would hide.
pub fn host_files(runner: &Runner) -> Result<()> {
    let top = tempfile::Builder::new()
        .prefix("it's, ")
        .tempdir_in("/dev/shm")?;
    let [changed, removed, start] = ["changed", "removed", "start"].map(|it| top.path().join(it));
    files::write(&changed, "host ")?;
    files::write(&removed, "")?;
    files::create_dir(&start)?;
    let mut xtask = runner.xtask()?;
    xtask.args(["--out", "out", "--", "sh", "-ec", SCRIPT]);
    expect(&xtask.current_dir(&start).output()?, 3, "host guest", &[])?;
    ensure!(
        files::holds(&changed, "host "),
        "the guest changed a file of the host"
    );
    let out = start.join("out");
    ensure!(
        files::list(&start)? == [out.clone()]
            && files::list(top.path())? == [changed, removed, start],
        "the guest added or removed a file of the host"
    );

    let numbers: String = (1..=100_000).map(|number| format!("{number}\n")).collect();
    for (name, content) in [
        ("numbers", &*numbers),
        ("link", "../../changed"),
        ("device", ""),
        ("folder/new", "inner\n"),
    ] {
        let found = out.join(name).symlink_metadata()?;
        let mode = found.permissions().mode() & 0o7777;
        ensure!(found.is_file() && mode == 0o600, "{name} is {found:?}");
        ensure!(files::holds(&out.join(name), content), "{name} is wrong");
    }
    let found = [files::list(&out)?, files::list(&out.join("folder"))?].concat();
    ensure!(found.len() == 5, "--out holds {found:?}");
    Ok(())
}
