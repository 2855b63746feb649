// SPDX-License-Identifier: GPL-2.0
//! Bad input and missing tools: each names its cause and its cure.

use std::fs::File;
use std::process::Command;

use crate::sandbox::{assert_refused, image_of, Sandbox, BASE_CONFIG, PATCH};

#[test]
fn missing_clang() {
    let sandbox = Sandbox::new();
    sandbox.remove("host/bin/clang");
    for command in ["build-kernel", "doctor"] {
        sandbox.refuses(command, &["clang is not installed", "lld"]);
    }
}

#[test]
fn missing_qemu_is_found_before_the_build() {
    let sandbox = Sandbox::new();
    sandbox.remove("host/bin/qemu-system-x86_64");
    sandbox.refuses(
        "run",
        &["qemu-system-x86_64 is not installed", " qemu-system-x86"],
    );
    assert_eq!(sandbox.take_compiled(), "");
}

#[test]
fn libclang_path_without_libclang() {
    let sandbox = Sandbox::new();
    sandbox.remove("host/lib/libclang.so");
    sandbox.refuses(
        "build-kernel",
        &["LIBCLANG_PATH", "holds no libclang", "unset it"],
    );
}

#[test]
fn rustc_without_library_sources() {
    let sandbox = Sandbox::new();
    sandbox.remove("host/lib/rustlib");
    sandbox.refuses(
        "build-kernel",
        &["rustc 1.90.0", "has no library sources", "-src"],
    );
}

#[test]
fn rustc_with_the_sources_of_another_release() {
    let sandbox = Sandbox::new();
    sandbox.write("rustc-1.80.0/library/core/src/lib.rs", "");
    let mut xtask = sandbox.xtask("build-kernel");
    xtask.env("RUST_LIB_SRC", sandbox.path("rustc-1.80.0/library"));
    assert_refused(
        &mut xtask,
        &["does not match", "1.80.0", "unset RUST_LIB_SRC"],
    );
}

#[test]
fn a_source_that_is_absent_incomplete_or_not_6_12() {
    let sandbox = Sandbox::new();
    sandbox.refuses(
        "build-kernel --kernel-src nowhere",
        &["nowhere", "kernel.org"],
    );
    sandbox.remove("linux/virt");
    sandbox.refuses("build-kernel", &["cut short", "virt/Makefile"]);
    sandbox.write("linux/Makefile", "VERSION = 6\nPATCHLEVEL = 1\n");
    sandbox.refuses(
        "build-kernel",
        &["it is Linux 6.1, not 6.12", "--kernel-src"],
    );
}

#[test]
fn a_tarball_that_is_cut_short() {
    let sandbox = Sandbox::new();
    let tar = Command::new("tar")
        .args(["-cf", "linux.tar", "linux"])
        .current_dir(sandbox.path(""))
        .status();
    assert!(tar.unwrap().success());
    assert_eq!(
        image_of(sandbox.start("build-kernel --profile stock --kernel-src linux.tar")),
        "slub\n"
    );
    File::options()
        .write(true)
        .open(sandbox.path("linux.tar"))
        .unwrap()
        .set_len(3000)
        .unwrap();
    for _ in 0..2 {
        sandbox.refuses(
            "build-kernel --kernel-src linux.tar",
            &["linux.tar is not a usable Linux source"],
        );
    }
}

#[test]
fn a_patch_that_does_not_apply() {
    let sandbox = Sandbox::new();
    sandbox.write("linux/mm/slub.c", "moved on\n");
    sandbox.refuses(
        "build-kernel",
        &["0001-a.patch does not apply", "mm/slub.c", "rebase"],
    );
    sandbox.write(PATCH, "no diff here\n");
    sandbox.refuses("build-kernel", &["0001-a.patch changes no file"]);
}

#[test]
fn an_unknown_or_impossible_profile() {
    let sandbox = Sandbox::new();
    sandbox.refuses(
        "run --profile stock+nope",
        &["unknown layer `nope`", "ironheap, stock"],
    );
    sandbox.refuses(
        "run --profile stock+ironheap",
        &["layer `stock`", "layer `ironheap`"],
    );
    sandbox.layer("a", "requires = ['b']");
    sandbox.layer("b", "requires = ['a']");
    sandbox.refuses("run --profile a", &["a -> b -> a"]);
}

#[test]
fn a_mistake_in_a_layer_gives_file_and_line() {
    let sandbox = Sandbox::new();
    sandbox.layer("typo", "bootargs = []");
    sandbox.refuses(
        "build-kernel --profile typo",
        &["typo.toml", "line 2", "boot_args"],
    );
    sandbox.layer("typo", "kconfig = '''\nCONFIG_A=y\nSMP\n'''");
    sandbox.refuses("build-kernel --profile typo", &["typo.toml:4: `SMP`"]);
}

#[test]
fn an_option_that_kconfig_drops() {
    let sandbox = Sandbox::new();
    sandbox.write(
        BASE_CONFIG,
        "CONFIG_RUST=y\nCONFIG_SMP=y\nCONFIG_UNKNOWN=y\nCONFIG_NEEDY=y\n",
    );
    for _ in 0..2 {
        sandbox.refuses(
            "build-kernel",
            &[
                "base.config:3: CONFIG_UNKNOWN=y: this source has no such option",
                "base.config:4: CONFIG_NEEDY=y: it depends on OTHER",
            ],
        );
    }
    assert_eq!(sandbox.take_compiled(), "");
}
