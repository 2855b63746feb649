// SPDX-License-Identifier: GPL-2.0
//! The life of the QEMU process. The guest tests cover what happens inside it.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{kill_process, Pid, Signal};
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

#[test]
fn out_takes_only_a_folder_with_nothing_to_lose() {
    let sandbox = Sandbox::new();
    sandbox.write("results/.hidden", "mine");
    sandbox.refuses(
        "run --out results",
        &["overwrite results/.hidden", "new or empty"],
    );
    sandbox.refuses("run --out results/.hidden", &["takes a folder"]);
    assert!(files::holds(&sandbox.path("results/.hidden"), "mine"));
    assert_eq!(sandbox.take_compiled(), "");
}

#[test]
fn out_is_for_one_guest_and_is_tidied_when_a_signal_ends_it() {
    let sandbox = Sandbox::new();
    sandbox.write("host/qemu.hangs", "");
    let mut xtask = sandbox.start("run --out a,b");
    wait_until(|| qemu_is_running(&sandbox));
    sandbox.refuses("run --out a,b", &["another guest is writing to a,b"]);

    sandbox.write("a,b/dump", "");
    sandbox.write("a,b/.virtfs_metadata/dump", "");
    kill_process(Pid::from_child(&xtask), Signal::TERM).unwrap();
    assert_eq!(xtask.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    assert_eq!(
        files::list(&sandbox.path("a,b")).unwrap(),
        [sandbox.path("a,b/dump")]
    );
    wait_until(|| !qemu_is_running(&sandbox));
}
