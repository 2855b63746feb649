// SPDX-License-Identifier: GPL-2.0
//! The life of the QEMU process. The guest tests cover what happens inside it.

use std::fs;

use xtask::files;

use crate::sandbox::{succeeded, wait_until, Sandbox, OUR_FILE};

fn qemu_is_running(sandbox: &Sandbox) -> bool {
    let pid = fs::read_to_string(sandbox.path("host/qemu.pid")).unwrap_or_default();
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.trim())).unwrap_or_default();
    !pid.is_empty() && !stat.is_empty() && !stat.contains(") Z ")
}

#[test]
fn what_qemu_refuses_is_passed_on() {
    Sandbox::new().refuses(
        "run --cpu z80",
        &["QEMU failed", "unable to find CPU model"],
    );
}

#[test]
fn a_timeout_gives_125_and_ends_qemu() {
    let sandbox = Sandbox::new();
    sandbox.write("host/qemu.hangs", "");
    let output = sandbox.xtask("run --timeout 1").output().unwrap();
    assert_eq!(output.status.code(), Some(125));
    assert!(String::from_utf8_lossy(&output.stderr).contains("timed out after 1 s"));
    assert!(!qemu_is_running(&sandbox));
}

#[test]
fn a_guest_keeps_its_image_and_dies_with_xtask() {
    let sandbox = Sandbox::new();
    sandbox.write("host/qemu.hangs", "");
    let mut xtask = sandbox.start("run");
    wait_until(|| qemu_is_running(&sandbox));
    let image = files::list(&sandbox.path("cache/images")).unwrap()[0].join("bzImage");

    sandbox.write(OUR_FILE, "edited\n");
    assert_eq!(sandbox.image("ironheap"), "edited\npatched\n");
    succeeded(sandbox.start("clean"));
    assert_eq!(fs::read_to_string(image).unwrap(), "ours\npatched\n");

    xtask.kill().unwrap();
    xtask.wait().unwrap();
    wait_until(|| !qemu_is_running(&sandbox));
}
