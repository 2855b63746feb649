// SPDX-License-Identifier: GPL-2.0
//! What is rebuilt, and what is not.

use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::process::{kill_process_group, Pid, Signal};
use xtask::files;

use crate::sandbox::{
    image_of, one_line_patch, succeeded, wait_until, Sandbox, BASE_CONFIG, OUR_FILE, PATCH,
};

#[test]
fn only_the_patched_tree_gets_our_files_and_patches() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.image("ironheap"), "ours\npatched\n");
    assert_eq!(sandbox.image("stock"), "slub\n");
}

fn with_two_layers() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.kernel_layer("blue");
    sandbox.kernel_layer("red");
    sandbox
}

#[test]
fn a_layer_is_patched_in_and_offered_only_when_chosen() {
    let sandbox = with_two_layers();
    let is_offered = |profile: &str| {
        let output =
            succeeded(sandbox.start(&format!("build-kernel --dry-run --profile {profile}")));
        let config = String::from_utf8(output.stdout).unwrap();
        let kconfig = Path::new(config.trim()).with_file_name("mm/ironheap/red/Kconfig");
        !files::read_text(&kconfig).unwrap().starts_with("if n\n")
    };
    for (profile, blue, red) in [
        ("ironheap", "plain", "plain"),
        ("red", "plain", "red"),
        ("red+blue", "blue", "red"),
        ("blue", "blue", "plain"),
        ("ironheap", "plain", "plain"),
        ("red", "plain", "red"),
    ] {
        assert_eq!(
            sandbox.image(profile),
            format!("{blue}\nours\n{red}\npatched\n")
        );
        assert_eq!(is_offered(profile), red == "red");
    }
}

#[test]
fn the_base_configuration_can_choose_a_layer_and_a_layer_file_can_drop_it() {
    let sandbox = with_two_layers();
    sandbox.write(BASE_CONFIG, "CONFIG_RUST=y\nCONFIG_IRONHEAP_RED=y\n");
    sandbox.layer("no_red", "kconfig = '# CONFIG_IRONHEAP_RED is not set'");
    assert!(sandbox.image("ironheap").contains("red\n"));
    assert!(!sandbox.image("ironheap+no_red").contains("red\n"));
}

#[test]
fn a_broken_patch_blocks_only_the_kernels_that_need_it() {
    let sandbox = with_two_layers();
    let broken = one_line_patch("b", "mm/slub.c", "absent", "new");
    sandbox.write("checkout/kernel-glue/red/patches/0002-b.patch", &broken);
    sandbox.refuses(
        "build-kernel --profile red",
        &["kernel-glue/red/patches/0002-b.patch does not apply"],
    );
    sandbox.image("blue");
    sandbox.write("checkout/kernel-glue/compose/patches/0001-b.patch", &broken);
    sandbox.refuses(
        "build-kernel --profile blue",
        &["compose/patches/0001-b.patch"],
    );
    sandbox.image("ironheap");
}

#[test]
fn lint_finds_a_patch_that_leans_on_another_layer() {
    let sandbox = with_two_layers();
    succeeded(sandbox.start("lint patches-apply"));
    sandbox.write("linux/mm/blue.c", "plain\n1\n2\n");
    let needs_fuzz = "--- a/mm/blue.c\n+++ b/mm/blue.c\n@@ -1,3 +1,3 @@\n blue\n-1\n+one\n 2\n";
    sandbox.write("checkout/kernel-glue/red/patches/0002-b.patch", needs_fuzz);
    sandbox.image("red");
    let output = sandbox.xtask("lint patches-apply").output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!output.status.success());
    assert!(
        said.contains("patches of core, compose, red") && said.contains("0002-b.patch"),
        "{said}"
    );
}

#[test]
fn a_layered_tree_is_a_patched_one() {
    let sandbox = Sandbox::new();
    sandbox.layer("stored", "tree = 'layered'");
    let path =
        |profile| succeeded(sandbox.start(&format!("build-kernel --profile {profile}"))).stdout;
    assert_eq!(path("stored"), path("ironheap"));
}

#[test]
fn check_compiles_only_our_folder() {
    let sandbox = Sandbox::new();
    succeeded(sandbox.start("build-kernel --check"));
    assert_eq!(sandbox.take_compiled(), "mm/ironheap/ours.c");
    sandbox.refuses(
        "build-kernel --check --profile stock",
        &["`stock` has none"],
    );
}

#[test]
fn unchanged_content_skips_make() {
    let sandbox = Sandbox::new();
    sandbox.image("ironheap");
    sandbox.take_compiled();
    sandbox.write(OUR_FILE, "ours\n");
    sandbox.write("linux/mm/slub.c", "slub\n");
    sandbox.image("ironheap");
    assert_eq!(sandbox.take_compiled(), "");
}

#[test]
fn an_edit_rebuilds_one_file_and_shows_its_warning() {
    let sandbox = Sandbox::new();
    sandbox.image("ironheap");
    sandbox.take_compiled();
    sandbox.write(OUR_FILE, "warning: unused\n");
    let output = succeeded(sandbox.start("build-kernel"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("warning: unused"));
    assert_eq!(sandbox.take_compiled(), "mm/ironheap/ours.c make");
}

#[test]
fn what_we_no_longer_supply_is_removed_or_restored() {
    let sandbox = Sandbox::new();
    sandbox.image("ironheap");
    sandbox.remove(OUR_FILE);
    sandbox.remove(PATCH);
    assert_eq!(sandbox.image("ironheap"), "slub\n");
}

#[test]
fn an_edit_to_the_source_is_noticed() {
    let sandbox = Sandbox::new();
    sandbox.image("stock");
    sandbox.write("linux/mm/slub.c", "newer\n");
    assert_eq!(sandbox.image("stock"), "newer\n");
}

#[test]
fn a_source_that_was_built_in_is_cleaned_only_in_the_copy() {
    let sandbox = Sandbox::new();
    sandbox.write("linux/.config", "");
    sandbox.write("linux/mm/slub.o", "stale\n");
    assert_eq!(sandbox.image("stock"), "slub\n");
    assert!(sandbox.path("linux/mm/slub.o").exists());
}

#[test]
fn boot_arguments_share_an_image_and_kconfig_lines_do_not() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "checkout/configs/layers/pti.toml",
        "\u{feff}description = ''\r\nboot_args = ['pti=on']\r\n",
    );
    sandbox.layer("smp", "kconfig = '''\r\nCONFIG_SMP=y\r\n'''");
    let path =
        |profile| succeeded(sandbox.start(&format!("build-kernel --profile {profile}"))).stdout;
    assert_eq!(path("stock"), path("stock+pti"));
    assert_ne!(path("stock"), path("stock+smp"));
}

#[test]
fn a_failed_build_is_not_remembered_as_done() {
    let sandbox = Sandbox::new();
    sandbox.image("ironheap");
    sandbox.write(OUR_FILE, "error: no semicolon\n");
    for _ in 0..2 {
        sandbox.refuses("build-kernel", &["error: no semicolon", "make.log"]);
    }
    sandbox.write(OUR_FILE, "ours\n");
    assert_eq!(sandbox.image("ironheap"), "ours\npatched\n");
}

#[test]
fn two_xtasks_at_once_build_once() {
    let sandbox = Sandbox::new();
    for xtask in [(); 2].map(|()| sandbox.start("build-kernel --profile stock")) {
        assert_eq!(image_of(xtask), "slub\n");
    }
    assert_eq!(sandbox.take_compiled(), "mm/slub.c make");
}

#[test]
fn a_build_goes_on_after_ctrl_c() {
    let sandbox = Sandbox::new();
    sandbox.write("stall", "");
    let mut xtask = sandbox
        .xtask("build-kernel")
        .process_group(0)
        .spawn()
        .unwrap();
    wait_until(|| sandbox.path("compiled").exists());
    kill_process_group(Pid::from_child(&xtask), Signal::INT).unwrap();
    sandbox.remove("stall");
    xtask.wait().unwrap();
    assert_eq!(sandbox.image("ironheap"), "ours\npatched\n");
}

#[test]
fn clean_frees_only_what_xtask_made() {
    let sandbox = Sandbox::new();
    sandbox.image("stock");
    sandbox.write("cache/images/holiday.jpg", "");
    let count = |folder| {
        files::list(&sandbox.path("cache").join(folder))
            .unwrap()
            .len()
    };
    let listing = succeeded(sandbox.start("clean --dry-run")).stdout;
    assert!(String::from_utf8_lossy(&listing).contains("stock"));
    assert_eq!(["sources", "trees", "images"].map(count), [1, 1, 2]);
    succeeded(sandbox.start("clean"));
    assert_eq!(["sources", "trees", "images"].map(count), [0, 0, 1]);
    assert_eq!(sandbox.image("stock"), "slub\n");
}
