// SPDX-License-Identifier: GPL-2.0
//! `run --module`, and the reports that lead to a module's own lines.

use anyhow::{ensure, Result};

use super::runner::{expect, Runner};
use crate::files;
use crate::run::KERNEL_FAILED;

/// One folder for plain Kbuild, and one with a `dkms.conf` for two modules.
pub fn load_and_report(runner: &Runner) -> Result<()> {
    let folders = ["tests/core/guest/leak", "tests/system/modules/pair"];
    let folders = folders.map(|folder| runner.project.root.join(folder));
    let list = || -> Result<Vec<_>> {
        (folders.iter())
            .map(|folder| files::walk_where(folder, |_| true))
            .collect()
    };
    let before = list()?;
    let [leak, pair] = folders.each_ref().map(|it| it.to_string_lossy());
    let flag = "--make-var=KCFLAGS=-DANSWER=42";
    let script = "test ! -e /sys/module/leak; insmod /run/modules/leak.ko
        modprobe dummy; modprobe consumer
        cd /sys/module; cat leak/initstate provider/initstate consumer/parameters/answer
        modprobe -r consumer; test ! -e provider; modprobe consumer complain=1";
    expect(
        &runner.shell(&["--module", &leak, "--module", &pair, flag], script)?,
        KERNEL_FAILED,
        "live\nlive\n42\n",
        &["Report 1 of 1, in init_module at consumer/consumer.c:"],
    )?;
    ensure!(list()? == before, "the build wrote to a module's folder");
    Ok(())
}
