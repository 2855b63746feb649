// SPDX-License-Identifier: GPL-2.0
//! `dist series`.

use std::fs;
use std::process::Command;

use xtask::files;

use crate::sandbox::{succeeded, Sandbox};

const PLAN: &str = "checkout/kernel-glue/series.toml";
const STEPS: &str = "[[step]]\nmessage = 'core'\nfiles = ['mm/']\n\
    [[step]]\npatches = '0'\n\
    [[step]]\nmessage = 'layer'\nfiles = ['mm/ironheap/layer/']\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(PLAN, STEPS);
    sandbox.write(
        "checkout/glue/Makefile",
        "obj-y += ours.o\nobj-y += layer/\n",
    );
    sandbox.write("checkout/glue/layer/Makefile", "obj-y += more.o\n");
    sandbox
}

#[test]
fn a_commit_names_no_folder_of_a_later_one() {
    let sandbox = sandbox();
    succeeded(sandbox.start("dist series --check linux"));
    let patch = |name| fs::read_to_string(sandbox.path("dist/series").join(name)).unwrap();
    assert!(!patch("0001-core.patch").contains("layer/"));
    assert!(patch("0002-a.patch").contains("\n+patched\n"));
    assert!(patch("0003-layer.patch").contains("\n+obj-y += layer/\n"));
}

#[test]
fn a_source_that_it_does_not_fit_is_named() {
    let sandbox = sandbox();
    let mut copy = Command::new("cp");
    copy.args(["-r", "linux", "newer"])
        .current_dir(sandbox.path(""));
    assert!(copy.status().unwrap().success());
    sandbox.write("newer/mm/slub.c", "moved on\n");
    let phrases = ["does not apply to newer", "mm/slub.c"];
    sandbox.refuses("dist series --check newer", &phrases);
}

#[test]
fn a_patch_that_no_step_has_is_refused() {
    let sandbox = sandbox();
    sandbox.write(PLAN, &STEPS.replace("'0'", "'1'"));
    sandbox.refuses("dist series", &["no step", "0001-a.patch"]);
}

#[test]
fn it_replaces_an_earlier_series_and_nothing_else() {
    let sandbox = sandbox();
    succeeded(sandbox.start("dist series"));
    sandbox.write("dist/series/mine.patch", "mine");
    sandbox.write(PLAN, &STEPS.replace("'core'", "'base'"));
    succeeded(sandbox.start("dist series"));
    let found = files::list(&sandbox.path("dist/series")).unwrap();
    let names = [
        "0001-base.patch",
        "0002-a.patch",
        "0003-layer.patch",
        "mine.patch",
    ];
    assert!(found.iter().map(|it| files::name(it)).eq(names));
}
